/* SPDX-License-Identifier: MIT */
#include "proc/dpkg.h"

#include <fcntl.h>
#include <string.h>

#include "os/disk.h"
#include "proc/files.h"
#include "proc/helpers.h"
#include "util/clock.h"
#include "util/descriptor.h"

/* It has a file PACKAGE.list or PACKAGE:ARCHITECTURE.list for each package, with a path on each line. */
#define DATABASE "/var/lib/dpkg/info"
#define LIST_SUFFIX ".list"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_DIGITS "+-."
#define MAX_LIST_BYTES (4u << 20)
#define MAX_SEARCH_NS (500 * NS_PER_MS)

static bool has_line(int directory, const char *list, const char *line, const char *other_line)
{
	auto_close int located = openat(directory, list, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	auto_close int fd = located < 0 ? -1 : files__reopen(located);
	g_autofree char *text = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || status.st_size > MAX_LIST_BYTES)
		return false;
	text = g_malloc(status.st_size + 1);
	text[status.st_size] = '\0';
	return files__read(fd, text, status.st_size, 0) && (strstr(text, line) || strstr(text, other_line));
}

/* Reading all lists takes a tenth of a second on a desktop, so those of libraries and of Python come first. */
static bool is_likely(const char *list)
{
	return strchr(list, ':') || g_str_has_prefix(list, "python3");
}

static int search(struct helper_call *call)
{
	const char *path = call->request;
	auto_close int directory = files__locate_in(call->fds[0], DATABASE);
	g_auto(GStrv) lists = directory < 0 ? NULL : disk__list(directory);
	g_autofree char *line = g_strdup_printf("\n%s\n", path);
	/* Where /lib is a link to /usr/lib, a package may list its file under either. */
	g_autofree char *unmerged =
		g_strdup_printf("\n%s\n", path + (g_str_has_prefix(path, "/usr/") ? strlen("/usr") : 0));

	for (int likely = true; lists && likely >= false; likely--) {
		for (char **list = lists; *list; list++) {
			if (g_str_has_suffix(*list, LIST_SUFFIX) && is_likely(*list) == likely &&
			    has_line(directory, *list, line, unmerged)) {
				call->reply =
					g_strndup(*list, MIN(strcspn(*list, ":"), strlen(*list) - strlen(LIST_SUFFIX)));
				call->reply_size = strlen(call->reply) + 1;
				return 0;
			}
		}
	}
	return set_errno(ENOENT);
}

char *dpkg__owner(int root, const char *path)
{
	struct helper_call call = {.on = files__path_dependency(root, DATABASE),
				   .fds = {root},
				   .fd_count = 1,
				   .request = path,
				   .cpu_ns = MAX_SEARCH_NS};
	bool is_found = helpers__run(search, &call) == 0;
	g_autofree char *name = call.reply;

	/* The user may paste the name into a shell. */
	return is_found && g_ascii_isalnum(*name) && !name[strspn(name, NAME_CHARACTERS)] ? g_steal_pointer(&name)
											  : NULL;
}
