/* SPDX-License-Identifier: MIT */
/*
 * Ages go by the store's own clock, since the wall clock may be wrong. It advances with the uptime while an agent runs.
 * Each window is stamped with it, and the next run goes on from the latest stamp. So it is never ahead of the time that
 * has passed, and falls behind by the time in which no agent ran.
 */
#include "agent/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/claim.h"
#include "import/window_name.h"
#include "os/atomic_file.h"
#include "os/disk.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/message.h"

#define TEMPORARY_FILE CLAIM_FILE ".tmp"
#define MAX_CLASHES 1000

#define GZIP_HEADER_BYTES 10
#define GZIP_FLAGS_AT 3
#define GZIP_HAS_COMMENT 0x10
#define GZIP_TIME_AT 4
#define GZIP_SYSTEM_AT 9
#define GZIP_UNIX 3 /* Windows without a stamp have 255 there, for an unknown system. */

struct kept {
	int64_t time_ns; /* by the store's clock */
	uint64_t bytes;
	char name[];
};

struct store {
	struct store_options options;
	struct agent_stats *stats;
	struct claim *claim;
	bool is_scanned;
	int64_t clock_offset_ns; /* from CLOCK_BOOTTIME to the store's clock */
	GQueue kept;             /* oldest first */
	uint64_t bytes;
};

struct store *store__open(const struct store_options *options, struct agent_stats *stats)
{
	struct claim *claim = claim__take(options->path);
	struct store store = {.options = *options, .stats = stats, .claim = claim};

	return claim ? g_memdup2(&store, sizeof(store)) : NULL;
}

void store__close(struct store *store)
{
	if (!store)
		return;
	g_queue_clear_full(&store->kept, g_free);
	claim__free(store->claim);
	g_free(store);
}

/* The comment in a window's gzip header. With the name in it, a copy under another name is not the agent's. */
static char *mark_of(const struct store *store, const char *name)
{
	return g_strdup_printf("krait-agent %s %s", store->claim->id, name);
}

/* Returns 0 if the window has none. */
static int64_t stamp_in(const char *head)
{
	uint32_t seconds;

	memcpy(&seconds, head + GZIP_TIME_AT, sizeof(seconds));
	return head[GZIP_SYSTEM_AT] == GZIP_UNIX ? (int64_t)(GUINT32_FROM_LE(seconds) * NS_PER_SECOND) : 0;
}

/*
 * Returns the size if it is a window that was written for this directory, and then sets `stamp_ns` unless that is NULL.
 * Returns 0 for any other file, or a negative errno.
 */
static int64_t size_if_own(const struct store *store, const char *name, int64_t *stamp_ns)
{
	g_autofree char *mark = mark_of(store, name);
	size_t size = GZIP_HEADER_BYTES + strlen(mark) + 1;
	g_autofree char *head = g_malloc0(size);
	auto_close int fd = -1;
	struct stat status;

	if (fstatat(store->claim->directory, name, &status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? 0 : -errno;
	if (!S_ISREG(status.st_mode))
		return 0;
	fd = openat(store->claim->directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || read(fd, head, size) < 0)
		return -errno;
	if (memcmp(head + GZIP_HEADER_BYTES, mark, size - GZIP_HEADER_BYTES) != 0)
		return 0;
	if (stamp_ns)
		*stamp_ns = stamp_in(head);
	return status.st_size;
}

static void remember(struct store *store, const char *name, int64_t time_ns, uint64_t bytes)
{
	struct kept *kept = g_malloc(sizeof(*kept) + strlen(name) + 1);

	*kept = (struct kept){.time_ns = time_ns, .bytes = disk__bytes(bytes)};
	memcpy(kept->name, name, strlen(name) + 1);
	g_queue_push_tail(&store->kept, kept);
	store->bytes += kept->bytes;
}

static int compare_ages(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
	const struct kept *a = left, *b = right;

	return a->time_ns == b->time_ns ? strcmp(a->name, b->name) : a->time_ns < b->time_ns ? -1 : 1;
}

/* Makes the store's clock read `now_ns` at the start of the next window. No earlier window may be later than that. */
static void set_clock(struct store *store, int64_t now_ns, const struct window *next)
{
	store->clock_offset_ns = now_ns - next->start_uptime_ns;
	for (GList *link = store->kept.head; link; link = link->next) {
		struct kept *kept = link->data;

		kept->time_ns = MIN(kept->time_ns, now_ns);
	}
	g_queue_sort(&store->kept, compare_ages, NULL);
}

/* A window without a stamp goes by the date in its name. */
static int scan(struct store *store, const struct window *next)
{
	int64_t latest_stamp_ns = 0;
	uint64_t latest_date_ns = 0;
	struct dirent **entries;
	int count = scandirat(store->claim->directory, ".", &entries, NULL, NULL);
	unsigned foreign = 0;

	if (count < 0)
		return -errno;
	g_queue_clear_full(&store->kept, g_free);
	store->bytes = 0;
	for (int i = 0; i < count; i++) {
		g_autofree struct dirent *entry = entries[i];
		int64_t size, stamp_ns = 0;
		uint64_t date_ns;

		if (!window_name__parse(entry->d_name, &date_ns))
			continue;
		size = size_if_own(store, entry->d_name, &stamp_ns);
		foreign += !size;
		if (!size)
			continue;
		/* One that cannot be read now is checked again before it is deleted. */
		remember(store, entry->d_name, stamp_ns ? stamp_ns : (int64_t)date_ns, MAX(size, 0));
		latest_stamp_ns = MAX(latest_stamp_ns, stamp_ns);
		latest_date_ns = MAX(latest_date_ns, date_ns);
	}
	g_free(entries);
	if (!latest_date_ns || latest_date_ns > next->start_ns)
		latest_date_ns = next->start_ns;
	set_clock(store, latest_stamp_ns ? latest_stamp_ns : (int64_t)latest_date_ns, next);
	if (foreign)
		message("%s has %u file%s named like a window that the agent did not write, and will not delete",
			store->claim->path, foreign, foreign == 1 ? "" : "s");
	store->is_scanned = true;
	return 0;
}

/* Returns false if it is still there and still the agent's. */
static bool delete_window(struct store *store, const char *name)
{
	int64_t size = size_if_own(store, name, NULL);

	if (size < 0 || (size && unlinkat(store->claim->directory, name, 0))) {
		store->stats->store_delete_errors++;
		return false;
	}
	store->stats->store_windows_deleted += size > 0;
	return true;
}

static void prune(struct store *store, uint64_t room)
{
	int64_t oldest_ns =
		(int64_t)clock_ns(CLOCK_BOOTTIME) + store->clock_offset_ns - (int64_t)store->options.keep_ns;

	for (GList *link = store->kept.head, *next; link; link = next) {
		struct kept *kept = link->data;

		next = link->next;
		if (kept->time_ns >= oldest_ns && store->bytes + room <= store->options.max_bytes)
			break;
		if (!delete_window(store, kept->name))
			continue;
		store->bytes -= kept->bytes;
		g_queue_delete_link(&store->kept, link);
		g_free(kept);
	}
}

static GByteArray *marked(const struct store *store, const struct window *window, const char *name)
{
	g_autofree char *mark = mark_of(store, name);
	size_t size;
	const uint8_t *plain = g_bytes_get_data(window->pprof, &size);
	uint64_t end_ns = window->start_uptime_ns + store->clock_offset_ns + window->duration_ns;
	uint32_t stamp = GUINT32_TO_LE(end_ns / NS_PER_SECOND);
	GByteArray *bytes = g_byte_array_new();

	g_byte_array_append(bytes, plain, GZIP_HEADER_BYTES);
	bytes->data[GZIP_FLAGS_AT] |= GZIP_HAS_COMMENT;
	memcpy(bytes->data + GZIP_TIME_AT, &stamp, sizeof(stamp));
	bytes->data[GZIP_SYSTEM_AT] = GZIP_UNIX;
	g_byte_array_append(bytes, (const uint8_t *)mark, strlen(mark) + 1);
	return g_byte_array_append(bytes, plain + GZIP_HEADER_BYTES, size - GZIP_HEADER_BYTES);
}

static int write_as(struct store *store, const struct window *window, const char *name)
{
	g_autoptr(GByteArray) bytes = marked(store, window, name);
	int directory = store->claim->directory;
	struct atomic_file file;

	if (faccessat(directory, name, F_OK, AT_SYMLINK_NOFOLLOW | AT_EACCESS) == 0)
		return -EEXIST;
	prune(store, disk__bytes(bytes->len));
	if (!atomic_file__open(&file, directory, TEMPORARY_FILE, 0640))
		return -errno;
	fwrite(bytes->data, 1, bytes->len, file.stream);
	if (!atomic_file__commit(&file, name, ATOMIC_NO_REPLACE))
		return -errno;
	remember(store, name, window->start_uptime_ns + store->clock_offset_ns, bytes->len);
	return 0;
}

int store__put(struct store *store, const struct window *window)
{
	int result = claim__renew(store->claim);

	if (result)
		store->is_scanned = false;
	if (result < 0 || (!store->is_scanned && (result = scan(store, window))))
		return result;
	result = -EEXIST;
	for (unsigned number = 1; result == -EEXIST && number <= MAX_CLASHES; number++) {
		g_autofree char *name = window_name__make(window->start_ns, number);

		result = write_as(store, window, name);
	}
	store->stats->store_windows = store->kept.length;
	store->stats->store_bytes = store->bytes;
	return result;
}
