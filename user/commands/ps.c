/* SPDX-License-Identifier: MIT */
#include <pwd.h>
#include <stdio.h>

#include "commands/commands.h"
#include "os/privileges.h"
#include "proc/files.h"
#include "proc/hangs.h"
#include "proc/helpers.h"
#include "proc/maps.h"
#include "proc/procfs.h"
#include "python/catalog.h"
#include "python/command_line.h"
#include "symbolize/binary.h"
#include "util/descriptor.h"
#include "util/text.h"

#define ROW "%-10s %-17s %-23s %s\n"

static char *process_label(pid_t pid)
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

static char *user_name(pid_t pid)
{
	long uid = procfs__status(pid, "Uid");
	const struct passwd *user = uid < 0 ? NULL : getpwuid(uid);

	return user ? text__from_string(user->pw_name) : g_strdup_printf("%ld", uid);
}

static void print_process(pid_t pid, const struct interpreter *interpreter)
{
	g_autofree char *label = process_label(pid);
	g_autofree char *user = user_name(pid);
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

/*
 * Returns why a mapped file's frames would lack names or unwinding, or NULL. Processes share most of their files, so
 * `checked` caches the answers by file identity.
 */
static const char *check_file(pid_t thread, const struct code_mapping *mapping, GHashTable *checked)
{
	uint64_t hangs = hangs__count();
	auto_close int fd = maps__open_file(thread, mapping->start, mapping->end);
	g_autofree char *identity = fd < 0 ? NULL : files__identity(fd);
	const char *problem = NULL;

	if (identity && !g_hash_table_lookup_extended(checked, identity, NULL, (void **)&problem)) {
		struct binary_source source = binary_source__open(thread, mapping->start, mapping->end, "?");
		struct binary *binary = source.fd < 0 ? NULL : binary__open(&source, 0);
		const GError *damage = binary ? binary__check(binary) : NULL;

		if (binary && hangs__count() == hangs) {
			problem = damage ? g_strdup(damage->message) : NULL;
			g_hash_table_insert(checked, g_steal_pointer(&identity), (char *)problem);
		}
		binary__close(binary);
		binary_source__close(&source);
	}
	return hangs__count() == hangs ? problem : "a file system does not answer";
}

static void print_damaged_files(pid_t pid, GHashTable *checked)
{
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping));
	pid_t thread = procfs__live_thread(pid);

	maps__list_code_files(thread, mappings);
	for (unsigned i = 0; i < mappings->len; i++) {
		const struct code_mapping *mapping = &g_array_index(mappings, struct code_mapping, i);
		const char *problem = check_file(thread, mapping, checked);
		g_autofree char *raw = problem ? maps__file_path(thread, mapping->start, mapping->end) : NULL;
		g_autofree char *path = text__from_string(raw ?: "?");

		if (problem)
			printf("%7s (%s: %s)\n", "", path, problem);
	}
}

static void print_processes(const GArray *pids)
{
	g_autoptr(GHashTable) checked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	struct catalog *catalog = catalog__new();
	unsigned found = 0, denied = 0;

	for (unsigned i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		const struct interpreter *interpreter, *second;
		uint64_t text;
		auto_close int fd = catalog__open_interpreter(catalog, pid, &interpreter, &text);

		denied += fd < 0 && (errno == EPERM || errno == EACCES);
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
	if (denied)
		message("%u process%s could not be looked into; run with sudo to see all", denied,
			denied == 1 ? "" : "es");
	catalog__free(catalog);
}

static int run(const struct request *request, GError **error)
{
	const GArray *roots = request->target.pids;
	g_autoptr(GArray) pids = NULL;

	for (unsigned i = 0; i < roots->len; i++) {
		pid_t pid = g_array_index(roots, pid_t, i);

		if (procfs__status(pid, "Tgid") < 0) {
			error__set(error, "leave out -p to list all", "no such process: pid %d", pid);
			return EXIT_FAILED;
		}
	}
	privileges__keep_for(0);
	if (!helpers__init(error))
		return EXIT_FAILED;
	pids = roots->len ? procfs__family((const pid_t *)roots->data, roots->len) : procfs__pids();
	print_processes(pids);
	return EXIT_OK;
}

const struct command ps_command = {
	.name = "ps",
	.id = FOR_PS,
	.summary = "list the Python processes, and what krait can give for each",
	.synopsis = "[-p PID]...",
	.description =
		"Lists the Python processes: each one's version, what krait can give for it, and why not more.\n"
		"Names each library that would cost its own names or unwinding. Without sudo it sees only your own.\n",
	.examples = "  sudo krait ps\n"
		    "  krait ps -p 1234\n",
	.run = run,
};
