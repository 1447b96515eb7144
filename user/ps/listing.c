/* SPDX-License-Identifier: MIT */
#include "ps/listing.h"

#include <pwd.h>
#include <stdio.h>

#include "proc/files.h"
#include "proc/hangs.h"
#include "proc/procfs.h"
#include "python/catalog.h"
#include "python/command_line.h"
#include "symbolize/binary.h"
#include "util/descriptor.h"
#include "util/message.h"
#include "util/text.h"

#define ROW "%-10s %-17s %-23s %s\n"

static char *label_of(pid_t pid)
{
	pid_t thread = procfs__live_thread(pid);
	size_t size = 0;
	g_autofree char *executable = procfs__executable_name(thread);
	g_autofree char *exec_path = procfs__exec_path(thread);
	g_autofree char *arguments = procfs__read(thread, "cmdline", &size);
	struct command_line line = command_line__parse(executable, exec_path, arguments, size);
	char *label = g_steal_pointer(&line.label);

	command_line__clear(&line);
	return label;
}

static char *user_of(pid_t pid)
{
	long uid = procfs__status(pid, "Uid");
	const struct passwd *user = uid < 0 ? NULL : getpwuid(uid);

	return user ? text__from_string(user->pw_name) : g_strdup_printf("%ld", uid);
}

static void print_process(pid_t pid, const struct interpreter *interpreter)
{
	g_autofree char *label = label_of(pid);
	g_autofree char *user = user_of(pid);
	const char *gives = "qualified names, lines";
	const char *why_not_more = NULL;

	if (!interpreter__is_supported(interpreter)) {
		gives = "nothing";
		why_not_more = interpreter->unsupported;
	} else if (!interpreter->has_qualified_names) {
		gives = "names, lines";
		why_not_more = "before 3.11, a function's code does not know its class";
	}
	printf("%7d " ROW, pid, user, interpreter->name, gives, label);
	if (why_not_more)
		printf("%7s (%s)\n", "", why_not_more);
}

/* Returns what is wrong with the file, or NULL. `checked` holds that for each file so far, by its identity. */
static const char *check_file(pid_t thread, const struct code_mapping *mapping, GHashTable *checked)
{
	uint64_t hangs = hangs__count();
	auto_close int fd = files__open_mapped(thread, mapping->start, mapping->end);
	g_autofree char *identity = fd < 0 ? NULL : files__identity(fd);
	const char *problem = NULL;

	if (identity && !g_hash_table_lookup_extended(checked, identity, NULL, (void **)&problem)) {
		struct binary_source source = binary_source__open(thread, mapping->start, mapping->end, "?");
		struct binary *binary = source.fd < 0 ? NULL : binary__open(&source, 0);

		problem = binary ? binary__check(binary) : NULL;
		if (binary && hangs__count() == hangs)
			g_hash_table_insert(checked, g_steal_pointer(&identity), (char *)problem);
		binary__close(binary);
		binary_source__close(&source);
	}
	return hangs__count() == hangs ? problem : "a file system does not answer";
}

static void print_damaged_files(pid_t pid, GHashTable *checked)
{
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping));
	pid_t thread = procfs__live_thread(pid);

	files__code_mappings(thread, mappings);
	for (unsigned i = 0; i < mappings->len; i++) {
		const struct code_mapping *mapping = &g_array_index(mappings, struct code_mapping, i);
		const char *problem = check_file(thread, mapping, checked);
		g_autofree char *raw = problem ? files__mapped_path(thread, mapping->start, mapping->end) : NULL;
		g_autofree char *path = text__from_string(raw ?: "?");

		if (problem)
			printf("%7s (%s: %s)\n", "", path, problem);
	}
}

void listing__print(const GArray *pids)
{
	g_autoptr(GHashTable) checked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct catalog *catalog = catalog__new();
	unsigned found = 0, closed = 0;

	for (unsigned i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		const struct interpreter *interpreter, *second;
		uint64_t text;
		auto_close int fd = catalog__find_in_process(catalog, pid, &interpreter, &text);

		closed += fd == -EPERM || fd == -EACCES;
		if (fd < 0)
			continue;
		if (!found++)
			printf("%7s " ROW, "PID", "USER", "PYTHON", "KRAIT GIVES", "PROCESS");
		print_process(pid, interpreter);
		second = catalog__find_second(catalog, pid, text, NULL);
		if (second && !g_str_equal(second->name, interpreter->name))
			printf("%7s (it has also loaded %s, which is %s)\n", "", second->name,
			       interpreter__is_supported(interpreter) && interpreter__is_supported(second)
				       ? "sampled too"
				       : "not sampled");
		if (interpreter__is_supported(interpreter))
			print_damaged_files(pid, checked);
	}
	fflush(stdout);
	hangs__report();
	if (!found)
		message("no Python process was found");
	if (closed)
		message("%u process%s could not be looked into; run with sudo to see all", closed,
			closed == 1 ? "" : "es");
	catalog__free(catalog);
}
