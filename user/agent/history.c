/* SPDX-License-Identifier: MIT */
#include "agent/history.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "import/window_name.h"
#include "os/directories.h"
#include "profile/file_names.h"
#include "util/clock.h"
#include "util/descriptor.h"

/* Between batches, a reader sees whether anyone still wants the result. */
#define BATCH_WINDOWS 64

/* No label is a line break, so this selects no stack. */
#define NO_SERVICE "\n"

struct history {
	const char *path;

	GMutex recent_lock;
	GQueue recent;
	size_t recent_bytes;

	GHashTable *summaries; /* struct archive_window by an entry's name */
};

struct entry {
	uint64_t start_ms;
	char *name;
	struct window *window; /* NULL for a file */
};

static void free_summary(void *value)
{
	struct archive_window *summary = value;

	for (unsigned i = 0; i < summary->count; i++)
		g_ref_string_release((char *)summary->services[i].service);
	g_free((void *)summary->services);
	g_free(summary);
}

static GHashTable *new_summaries(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_summary);
}

struct history *history__new(const char *path)
{
	struct history *history = g_new(struct history, 1);

	*history = (struct history){.path = path, .summaries = new_summaries()};
	g_mutex_init(&history->recent_lock);
	return history;
}

void history__free(struct history *history)
{
	if (!history)
		return;
	g_queue_clear_full(&history->recent, (GDestroyNotify)window__unref);
	g_hash_table_unref(history->summaries);
	g_mutex_clear(&history->recent_lock);
	g_free(history);
}

void history__add(struct history *history, struct window *window)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&history->recent_lock);

	if (history->path)
		return;
	while (history->recent.length >= MAX_RECENT_WINDOWS ||
	       (history->recent.length && history->recent_bytes + g_bytes_get_size(window->pprof) > MAX_RECENT_BYTES)) {
		struct window *oldest = g_queue_pop_head(&history->recent);

		history->recent_bytes -= g_bytes_get_size(oldest->pprof);
		window__unref(oldest);
	}
	g_queue_push_tail(&history->recent, window__ref(window));
	history->recent_bytes += g_bytes_get_size(window->pprof);
}

static void list_recent(struct history *history, GArray *entries)
{
	g_mutex_lock(&history->recent_lock);
	for (GList *link = history->recent.head; link; link = link->next) {
		struct window *window = link->data;
		struct entry entry = {.start_ms = window->start_ns / NS_PER_MS, .window = window__ref(window)};

		g_array_append_val(entries, entry);
	}
	g_mutex_unlock(&history->recent_lock);
	for (unsigned i = 0; i < entries->len; i++) {
		struct entry *entry = &g_array_index(entries, struct entry, i);

		entry->name = g_strdup_printf("%" G_GINT64_FORMAT, entry->window->start_uptime_ns);
	}
}

static bool list_files(const char *path, GArray *entries, GError **error)
{
	auto_close int found = directories__open(path);
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", found);
	g_autoptr(GDir) directory = found < 0 ? NULL : g_dir_open(link, 0, NULL);
	uint64_t start_ns;

	if (!directory) {
		int cause = found < 0 ? -found : errno;

		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot read %s: %s", path,
			    directories__error(cause));
	}
	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		if (window_name__parse(name, &start_ns))
			g_array_append_vals(entries, &(struct entry){start_ns / NS_PER_MS, g_strdup(name), NULL}, 1);
	}
	return directory;
}

static void clear_entry(void *entry)
{
	g_free(((struct entry *)entry)->name);
	g_clear_pointer(&((struct entry *)entry)->window, window__unref);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->start_ms > b->start_ms) - (a->start_ms < b->start_ms);
}

static GArray *list(struct history *history, GError **error)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));

	g_array_set_clear_func(entries, clear_entry);
	if (!history->path)
		list_recent(history, entries);
	else if (!list_files(history->path, entries, error))
		return NULL;
	g_array_sort(entries, compare_entries);
	return g_steal_pointer(&entries);
}

/* These two return a negative errno on failure. A link counts as deleted: the page shows nothing from elsewhere. */
static int open_file(int directory, const char *name)
{
	int fd = directory < 0 ? -1 : openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0)
		return directory < 0 ? directory : -errno;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		return fd;
	close(fd);
	return -ENOENT;
}

static int open_in_memory(const struct window *window)
{
	int fd = memfd_create("window", MFD_CLOEXEC);
	size_t size;
	const void *bytes = g_bytes_get_data(window->pprof, &size);
	int result = fd < 0 ? -errno : write(fd, bytes, size) == (ssize_t)size ? 0 : -ENOSPC;

	if (result)
		close_if_open(&fd);
	return result ? result : fd;
}

/* Only a window that has been deleted since is passed over: without any other, the result would be too small. */
static struct profile *read_batch(const struct history *history, const struct entry *entries, unsigned count,
				  const struct archive_query *query, GError **error)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	auto_close int directory = history->path ? directories__open(history->path) : -1;
	struct profile *profile = NULL;
	struct archive_counts counts = {0};
	int fds[BATCH_WINDOWS], cause = 0;

	for (unsigned i = 0; i < count; i++) {
		fds[i] = entries[i].window ? open_in_memory(entries[i].window) : open_file(directory, entries[i].name);
		if (fds[i] >= 0)
			g_ptr_array_add(paths, g_strdup_printf("/proc/self/fd/%d", fds[i]));
		else if (fds[i] != -ENOENT)
			cause = -fds[i];
	}
	g_ptr_array_add(paths, NULL);
	if (cause)
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause), "cannot open a window: %s",
			    directories__error(cause));
	else
		profile = archive__read((const char *const *)paths->pdata, query, &counts, error);
	if (profile && counts.read_errors) {
		g_set_error(
			error, G_FILE_ERROR, G_FILE_ERROR_IO,
			"the disk failed to read a window of this range; `krait report` names it and leaves it out");
		g_clear_pointer(&profile, profile__free);
	}
	for (unsigned i = 0; i < count; i++)
		close_if_open(&fds[i]);
	return profile;
}

static bool is_wanted(const struct history_query *query, GError **error)
{
	if (!query->is_abandoned(query->context))
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INTR, "the request was given up");
	return false;
}

/* How many entries start before that time. */
static unsigned count_before(const GArray *entries, uint64_t ms)
{
	unsigned count = 0;

	while (count < entries->len && g_array_index(entries, struct entry, count).start_ms < ms)
		count++;
	return count;
}

/* Frees the batch. The duration stays the time that windows cover, without the gaps. */
static bool add_batch(struct profile *merged, struct profile *batch, GError **error)
{
	uint64_t duration_ns = merged->duration_ns + batch->duration_ns;
	bool is_merged = !batch->start_ns || profile__merge(merged, batch) == MERGED;

	merged->duration_ns = duration_ns;
	profile__free(batch);
	if (!is_merged)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "the windows in this range cannot be added up");
	else if (merged->nodes->len > MAX_HISTORY_NODES)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM,
			    "this range has too many distinct stacks: choose a shorter one or a service, or use "
			    "`krait report`");
	return !*error;
}

struct profile *history__merge(struct history *history, const struct history_query *query, GError **error)
{
	struct archive_query stacks = {.selection = {.service = query->service, .drop_labels = true},
				       .only_measure = &query->measure};
	g_autoptr(GArray) entries = list(history, error);
	struct profile *merged;
	unsigned end;

	if (!entries)
		return NULL;
	merged = profile__new();
	end = count_before(entries, query->until_ms);
	for (unsigned at = count_before(entries, query->since_ms); at < end && merged; at += BATCH_WINDOWS) {
		struct profile *batch = NULL;

		if (is_wanted(query, error))
			batch = read_batch(history, &g_array_index(entries, struct entry, at),
					   MIN(end - at, BATCH_WINDOWS), &stacks, error);
		if (!batch || !add_batch(merged, batch, error))
			g_clear_pointer(&merged, profile__free);
	}
	if (merged)
		file_names__assign(merged);
	return merged;
}

static void copy_summary(void *context, const struct archive_window *window)
{
	struct service_time *services = g_memdup2(window->services, window->count * sizeof(*services));
	struct archive_window summary = *window;

	for (unsigned i = 0; i < window->count; i++)
		services[i].service = g_ref_string_new_intern(services[i].service);
	summary.services = services;
	*(struct archive_window **)context = g_memdup2(&summary, sizeof(summary));
}

/* A failure is not remembered, since its cause may pass. */
static const struct archive_window *summary_of(struct history *history, const struct entry *entry)
{
	struct archive_window *summary = g_hash_table_lookup(history->summaries, entry->name);
	struct archive_query query = {.selection.service = NO_SERVICE, .context = &summary, .on_window = copy_summary};

	if (summary)
		return summary;
	profile__free(read_batch(history, entry, 1, &query, NULL));
	if (summary)
		g_hash_table_insert(history->summaries, g_strdup(entry->name), summary);
	return summary;
}

static void forget_all_but(struct history *history, const GArray *entries)
{
	g_autoptr(GHashTable) old = history->summaries;
	void *name, *summary;

	history->summaries = new_summaries();
	for (unsigned i = 0; i < entries->len; i++) {
		if (g_hash_table_steal_extended(old, g_array_index(entries, struct entry, i).name, &name, &summary))
			g_hash_table_insert(history->summaries, name, summary);
	}
}

bool history__visit(struct history *history, const struct history_query *query, history_visitor *visit, void *context,
		    GError **error)
{
	g_autoptr(GArray) entries = list(history, error);
	unsigned end;

	if (!entries)
		return false;
	forget_all_but(history, entries);
	end = count_before(entries, query->until_ms);
	for (unsigned at = count_before(entries, query->since_ms); at < end; at++) {
		if (at % BATCH_WINDOWS == 0 && !is_wanted(query, error))
			return false;
		visit(context, summary_of(history, &g_array_index(entries, struct entry, at)));
	}
	return true;
}
