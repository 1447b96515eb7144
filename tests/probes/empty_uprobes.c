/* SPDX-License-Identifier: MIT */
/*
 * usage: empty_uprobes BPF_OBJECT PID
 * The least that tracing could cost: attaches a program that does nothing where krait would attach its own, in a
 * process whose executable is the interpreter. Prints the first byte of each probed instruction, and stays until stdin
 * ends.
 */
#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>

#include "cython/events.h"
#include "source/bpf/uprobes.h"
#include "util/descriptor.h"

int main(int argc, char **argv)
{
	struct bpf_object *object = argc == 3 ? bpf_object__open(argv[1]) : NULL;
	struct bpf_program *program = object ? bpf_object__next_program(object, NULL) : NULL;
	g_autofree char *path = program ? g_strdup_printf("/proc/%s/exe", argv[2]) : NULL;
	auto_close int fd = path ? open(path, O_RDONLY) : -1;
	struct elf_file *file = fd >= 0 ? elf_file__open(fd) : NULL;
	const union probe_cookie cookies[EVENT_KINDS] = {0};
	struct event_sites sites;

	if (!file || !events__find_sites(file, false, &sites))
		return EXIT_FAILURE;
	uprobes__prepare(program);
	if (bpf_object__load(object) ||
	    !uprobes__attach(program, (pid_t)strtol(argv[2], NULL, 10), fd, sites.offsets, cookies, EVENT_KINDS))
		return EXIT_FAILURE;
	for (int event = 0; event < EVENT_KINDS; event++) {
		uint8_t first = 0;

		if (pread(fd, &first, 1, (off_t)sites.offsets[event]) == 1)
			printf("%02x%c", first, event + 1 < EVENT_KINDS ? ' ' : '\n');
	}
	fflush(stdout);
	while (getchar() != EOF)
		continue;
	return EXIT_SUCCESS;
}
