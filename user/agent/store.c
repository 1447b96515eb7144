/* SPDX-License-Identifier: MIT */
/*
 * The wall clock may be wrong, so ages are measured on the store's own clock, which advances with CLOCK_BOOTTIME while
 * an agent runs. Each window's gzip header is stamped with it, and the next run continues from the latest stamp. So the
 * clock never runs ahead of real time, and falls behind by the time during which no agent ran.
 */
#include "agent/store.h"

#include <fcntl.h>
#include <string.h>

#include "agent/directory_lock.h"
#include "agent/stats.h"
#include "import/window_name.h"
#include "os/atomic_file.h"
#include "os/directory.h"
#include "os/disk.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/message.h"

#define MAX_WINDOWS_WITH_ONE_START 1000

#define GZIP_HAS_COMMENT 0x10
#define GZIP_UNIX 3

/* RFC 1952. A comment follows it. */
struct __attribute__((packed)) gzip_header {
	uint8_t magic_and_method[3];
	uint8_t flags;
	uint32_t stamp; /* MTIME: the window's end on the store's clock, in seconds, little-endian */
	uint8_t extra_flags;
	uint8_t system; /* GZIP_UNIX if the stamp is valid */
};

struct stored_window {
	int64_t time_ns; /* on the store's clock */
	uint64_t bytes;
	char name[];
};

struct store {
	struct store_options options;
	struct directory_lock lock;
	bool is_scanned;
	int64_t clock_offset_ns; /* from CLOCK_BOOTTIME to the store's clock */
	GQueue windows;          /* oldest first */
	uint64_t bytes;
};

struct store *store__open(const struct store_options *options, GError **error)
{
	g_autofree char *id = g_uuid_string_random();
	struct store *store = g_new(struct store, 1);
	const char *path = options->path;

	*store = (struct store){.options = *options, .lock = {.path = g_strdup(path), .directory = -1, .file = -1}};
	g_strlcpy(store->lock.id, id, sizeof(store->lock.id));
	if (directory_lock__take(&store->lock))
		return store;
	if (errno == EWOULDBLOCK)
		error__set(error, "stop that agent, or give this one a directory of its own",
			   "another agent is writing to %s", path);
	else if (errno == EBADMSG)
		error__set(error, "remove it; the windows that are there will then be left alone",
			   "%s/" LOCK_FILE " is not the file that an agent made", path);
	else
		error__set(error,
			   errno == ENOENT   ? "create its parent first"
			   : errno == ENOSPC ? "free some space, or name a directory on another disk"
					     : "name a directory that the agent can write to",
			   "cannot keep windows in %s: %s", path, directory__strerror(errno));
	store__close(store);
	return NULL;
}

void store__close(struct store *store)
{
	g_queue_clear_full(&store->windows, g_free);
	directory_lock__release(&store->lock);
	g_free(store->lock.path);
	g_free(store);
}

const char *store__path(const struct store *store)
{
	return store->lock.path;
}

/* The gzip comment that marks a window as this store's. It includes the name, so a renamed copy is never deleted. */
static char *mark_of(const struct store *store, const char *name)
{
	return g_strdup_printf("krait-agent %s %s", store->lock.id, name);
}

/* Returns the file's size and sets `stamp_ns` if it has the mark. Returns 0 for any other file, and -1 on failure. */
static int64_t size_if_marked(const struct store *store, const char *name, int64_t *stamp_ns)
{
	g_autofree char *mark = mark_of(store, name);
	size_t mark_bytes = strlen(mark) + 1;
	g_autofree struct gzip_header *header = g_malloc0(sizeof(*header) + mark_bytes);
	struct stat status;
	auto_close int fd = disk__open_regular(store->lock.directory, name, O_RDONLY, &status);

	if (fd < 0 || read(fd, header, sizeof(*header) + mark_bytes) < 0)
		return errno == ENOENT || errno == DISK_NOT_REGULAR ? 0 : -1;
	if (memcmp(header + 1, mark, mark_bytes) != 0)
		return 0;
	*stamp_ns = header->system == GZIP_UNIX ? (int64_t)(GUINT32_FROM_LE(header->stamp) * NS_PER_SECOND) : 0;
	return status.st_size;
}

static void add_to_list(struct store *store, const char *name, int64_t time_ns, uint64_t bytes)
{
	struct stored_window *stored = g_malloc(sizeof(*stored) + strlen(name) + 1);

	*stored = (struct stored_window){.time_ns = time_ns, .bytes = disk__bytes(bytes)};
	memcpy(stored->name, name, strlen(name) + 1);
	g_queue_push_tail(&store->windows, stored);
	store->bytes += stored->bytes;
}

static int compare_ages(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
	const struct stored_window *a = left, *b = right;

	return a->time_ns == b->time_ns ? strcmp(a->name, b->name) : a->time_ns < b->time_ns ? -1 : 1;
}

/* Lists the windows of earlier runs, and sets the clock. A window without a stamp has the date in its name instead. */
static bool scan(struct store *store, const struct window *next)
{
	g_auto(GStrv) names = disk__list(store->lock.directory);
	int64_t latest_stamp_ns = 0, now_ns;
	uint64_t latest_date_ns = 0;
	unsigned foreign = 0;

	if (!names)
		return false;
	g_queue_clear_full(&store->windows, g_free);
	store->bytes = 0;
	for (char **name = names; *name; name++) {
		int64_t size, stamp_ns = 0;
		uint64_t date_ns;

		if (!window_name__parse(*name, &date_ns))
			continue;
		size = size_if_marked(store, *name, &stamp_ns);
		foreign += !size;
		if (!size)
			continue;
		/* An unreadable file is listed too, since the mark is checked again before a file is deleted. */
		add_to_list(store, *name, stamp_ns ?: (int64_t)date_ns, MAX(size, 0));
		latest_stamp_ns = MAX(latest_stamp_ns, stamp_ns);
		latest_date_ns = MAX(latest_date_ns, date_ns);
	}
	/* The store's clock is set to this at the start of `next`. Any stored window that seems later is moved back. */
	now_ns = latest_stamp_ns ?: (int64_t)MIN(latest_date_ns ?: UINT64_MAX, next->start_ns);
	store->clock_offset_ns = now_ns - next->start_uptime_ns;
	for (GList *link = store->windows.head; link; link = link->next) {
		struct stored_window *stored = link->data;

		stored->time_ns = MIN(stored->time_ns, now_ns);
	}
	g_queue_sort(&store->windows, compare_ages, NULL);
	if (foreign)
		message("%s has %u file%s named like a window that the agent did not write, and will not delete",
			store->lock.path, foreign, foreign == 1 ? "" : "s");
	store->is_scanned = true;
	return true;
}

/* Deletes the windows that are too old, and as many more as it takes to make room for `room` bytes. */
static void prune(struct store *store, uint64_t room)
{
	int64_t now_ns = (int64_t)clock_ns(CLOCK_BOOTTIME) + store->clock_offset_ns;

	for (GList *link = store->windows.head, *next; link; link = next) {
		struct stored_window *stored = link->data;
		int64_t size, stamp_ns;

		next = link->next;
		if (now_ns - stored->time_ns <= (int64_t)store->options.keep_ns &&
		    store->bytes + room <= store->options.max_bytes)
			break;
		size = size_if_marked(store, stored->name, &stamp_ns);
		if (size < 0 || (size && unlinkat(store->lock.directory, stored->name, 0))) {
			agent_stats.store_delete_errors++;
			continue;
		}
		agent_stats.store_windows_deleted += size > 0;
		store->bytes -= stored->bytes;
		g_queue_delete_link(&store->windows, link);
		g_free(stored);
	}
}

/* Fails with EEXIST if the name is taken. */
static bool write_window(struct store *store, const struct window *window, const char *name)
{
	g_autofree char *mark = mark_of(store, name);
	size_t size, mark_bytes = strlen(mark) + 1;
	const struct gzip_header *original = g_bytes_get_data(window->pprof, &size);
	struct gzip_header header = *original;
	int64_t start_ns = window->start_uptime_ns + store->clock_offset_ns;
	struct atomic_file file;

	if (faccessat(store->lock.directory, name, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0) {
		errno = EEXIST;
		return false;
	}
	prune(store, disk__bytes(size + mark_bytes));
	if (!atomic_file__open(&file, store->lock.directory, LOCK_FILE ".tmp", 0640))
		return false;
	header.flags |= GZIP_HAS_COMMENT;
	header.stamp = GUINT32_TO_LE((start_ns + window->duration_ns) / NS_PER_SECOND);
	header.system = GZIP_UNIX;
	fwrite(&header, sizeof(header), 1, file.stream);
	fwrite(mark, 1, mark_bytes, file.stream);
	fwrite(original + 1, 1, size - sizeof(header), file.stream);
	if (!atomic_file__commit(&file, name, ATOMIC_NO_REPLACE))
		return false;
	add_to_list(store, name, start_ns, size + mark_bytes);
	return true;
}

bool store__put(struct store *store, const struct window *window)
{
	bool is_held = directory_lock__is_held(&store->lock), is_written;
	unsigned number = 0;

	store->is_scanned &= is_held;
	if ((!is_held && !directory_lock__take(&store->lock)) || (!store->is_scanned && !scan(store, window)))
		return false;
	do {
		g_autofree char *name = window_name__make(window->start_ns, ++number);

		is_written = write_window(store, window, name);
	} while (!is_written && errno == EEXIST && number < MAX_WINDOWS_WITH_ONE_START);
	agent_stats.store_windows = store->windows.length;
	agent_stats.store_bytes = store->bytes;
	return is_written;
}
