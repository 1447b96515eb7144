/* SPDX-License-Identifier: MIT */
#include "source/bpf/uprobes.h"

#include <bpf/bpf.h>
#include <glib.h>
#include <sys/syscall.h>

#include "util/descriptor.h"

/* BPF_TRACE_UPROBE_MULTI and its part of union bpf_attr, which Debian 12's headers and libbpf do not have yet. */
#define ATTACH_UPROBE_MULTI 48

struct link_request {
	uint32_t program;
	uint32_t target;
	uint32_t attach_type;
	uint32_t link_flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t reference_counters;
	uint64_t cookies;
	uint32_t count;
	uint32_t flags;
	uint32_t pid;
	uint32_t padding;
};

/* They mostly wait for RCU, all for the same grace period. Until then a link slows every other one on its file. */
#define DETACHING_THREADS 64

struct uprobes {
	int link;
	GPtrArray *events; /* of struct bpf_link */
};

static int create_link(int program, pid_t pid, const char *path, const uint64_t *offsets, const uint64_t *cookies,
		       unsigned count)
{
	struct link_request request = {.program = program,
				       .attach_type = ATTACH_UPROBE_MULTI,
				       .path = (uint64_t)path,
				       .offsets = (uint64_t)offsets,
				       .cookies = (uint64_t)cookies,
				       .count = count,
				       .pid = pid};
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));

	return link < 0 ? -errno : link;
}

/*
 * Such links first matched only a process's first thread. The change that mended that also made a negative pid
 * invalid, which is found out before the path is: a directory, so that nothing is attached either way.
 */
static bool has_sound_links(void)
{
	static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
	auto_close int program =
		bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, G_N_ELEMENTS(nothing), &options);
	const uint64_t offset = 0;

	return program >= 0 && create_link(program, getpid(), "/", &offset, NULL, 1) == -EBADF &&
	       create_link(program, -1, "/", &offset, NULL, 1) == -EINVAL;
}

void uprobes__prepare(struct bpf_program *program)
{
	if (has_sound_links())
		bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

bool uprobes__are_links(const struct bpf_program *program)
{
	return (int)bpf_program__expected_attach_type(program) == ATTACH_UPROBE_MULTI;
}

static void destroy_event(void *event)
{
	bpf_link__destroy(event);
}

void uprobes__detach_now(struct uprobes *uprobes)
{
	close_if_open(&uprobes->link);
	g_ptr_array_unref(uprobes->events);
	g_free(uprobes);
}

struct uprobes *uprobes__attach(const struct bpf_program *program, pid_t pid, int file, const uint64_t *offsets,
				const uint64_t *cookies, unsigned count)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
	bool uses_link = uprobes__are_links(program);
	struct uprobes *uprobes = g_new(struct uprobes, 1);
	int error;

	/* To the kernel, 0 and -1 mean every process. */
	g_assert(pid > 0);
	uprobes->events = g_ptr_array_new_with_free_func(destroy_event);
	uprobes->link = uses_link ? create_link(bpf_program__fd(program), pid, path, offsets, cookies, count) : -1;
	error = uses_link && uprobes->link < 0 ? -uprobes->link : 0;
	for (unsigned i = 0; !uses_link && !error && i < count; i++) {
		LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookies[i]);
		struct bpf_link *event = bpf_program__attach_uprobe_opts(program, pid, path, offsets[i], &options);

		if (event)
			g_ptr_array_add(uprobes->events, event);
		else
			error = errno;
	}
	if (!error)
		return uprobes;
	uprobes__detach_now(uprobes);
	errno = error;
	return NULL;
}

static void close_all(void *uprobes, G_GNUC_UNUSED void *context)
{
	uprobes__detach_now(uprobes);
}

void uprobes__detach(struct uprobes *uprobes)
{
	static GThreadPool *pool;

	if (!pool)
		pool = g_thread_pool_new(close_all, NULL, DETACHING_THREADS, FALSE, NULL);
	g_thread_pool_push(pool, uprobes, NULL);
}
