/* SPDX-License-Identifier: MIT */
#include "push/queue.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "format/format.h"
#include "format/gzip.h"
#include "import/input.h"
#include "os/atomic_file.h"
#include "os/directories.h"
#include "os/disk.h"
#include "util/descriptor.h"
#include "util/message.h"

/* Another layout of names or of content gets another ending. */
#define ENDING ".v1"
#define UNFINISHED "unfinished" ENDING
#define NUMBERS_IN_NAME 4

static char *file_name(uint64_t sequence, const struct progress *progress)
{
	return g_strdup_printf("%012" PRIu64 "-%" PRIu64 "-%" PRIu32 "-%" PRIu32 ENDING, sequence,
			       progress->samples_left, progress->shares_done, progress->requests_done);
}

/* Accepts only what file_name() makes, so that nobody else's file is ever deleted. */
static bool parse_name(const char *name, struct entry *entry)
{
	g_auto(GStrv) parts = g_strsplit_set(name, "-.", NUMBERS_IN_NAME + 1);
	guint64 numbers[NUMBERS_IN_NAME];
	g_autofree char *remade = NULL;

	for (unsigned i = 0; i < NUMBERS_IN_NAME; i++) {
		if (!parts[i] || !g_ascii_string_to_unsigned(parts[i], 10, 0, INT64_MAX, &numbers[i], NULL))
			return false;
	}
	*entry = (struct entry){.sequence = numbers[0], .progress = {numbers[1], numbers[2], numbers[3]}};
	remade = file_name(entry->sequence, &entry->progress);
	return strcmp(name, remade) == 0;
}

static struct entry *append(struct queue *queue, const struct entry *entry)
{
	g_queue_push_tail(&queue->entries, g_memdup2(entry, sizeof(*entry)));
	queue->samples += entry->progress.samples_left;
	queue->bytes += disk__bytes(entry->size);
	queue->next_sequence = MAX(queue->next_sequence, entry->sequence + 1);
	return g_queue_peek_tail(&queue->entries);
}

static int compare_entries(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
	const struct entry *a = left, *b = right;

	return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static int recover(struct queue *queue)
{
	int fd = openat(queue->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	struct dirent *item;

	if (!listing) {
		close_if_open(&fd);
		return -errno;
	}
	while ((item = readdir(listing))) {
		struct entry entry;
		struct stat status;

		if (!parse_name(item->d_name, &entry))
			continue;
		/* A file that cannot be looked at now may be readable when its turn comes. */
		if (fstatat(queue->directory, item->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
			if (!S_ISREG(status.st_mode))
				continue;
			entry.size = status.st_size;
		}
		append(queue, &entry)->file = g_strdup(item->d_name);
	}
	closedir(listing);
	g_queue_sort(&queue->entries, compare_entries, NULL);
	return 0;
}

/* A symbolic link is not followed: someone else may have put it there. */
static int enter(int parent, const char *name)
{
	int fd = disk__open_or_create_directory(parent, name, 0700);

	return fd < 0 ? -errno : fd;
}

/* Also after someone has deleted the directory, or a full disk had no room for it. */
static int open_directory(struct queue *queue)
{
	g_autofree char *name = NULL;
	auto_close int above = -1, parent = -1;
	struct stat status;

	if (queue->directory >= 0 && fstat(queue->directory, &status) == 0 && status.st_nlink)
		return 0;
	close_if_open(&queue->directory);
	above = directories__open_parent(queue->parent, &name);
	parent = above < 0 ? above : enter(above, name);
	queue->directory = parent < 0 ? parent : enter(parent, queue->name);
	if (queue->directory < 0)
		return queue->directory;
	if (flock(queue->directory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		close_if_open(&queue->directory);
		return -EWOULDBLOCK;
	}
	return 0;
}

struct queue *queue__open(const char *parent, const char *name)
{
	struct queue *queue = g_new(struct queue, 1);
	int result;

	*queue =
		(struct queue){.next_sequence = 1, .parent = g_strdup(parent), .name = g_strdup(name), .directory = -1};
	if (!parent)
		return queue;
	result = open_directory(queue);
	if (!result)
		result = recover(queue);
	if (result && result != -ENOSPC && result != -EDQUOT) {
		fail("give each agent a --dir of its own, that it can write to", "cannot keep a queue in %s/%s: %s",
		     parent, name, result == -EWOULDBLOCK ? "another agent uses it" : directories__error(-result));
		g_clear_pointer(&queue, queue__free);
	}
	return queue;
}

static void free_entry(void *data)
{
	struct entry *entry = data;

	g_free(entry->file);
	g_bytes_unref(entry->content);
	g_free(entry);
}

void queue__free(struct queue *queue)
{
	if (!queue)
		return;
	g_queue_clear_full(&queue->entries, free_entry);
	close_if_open(&queue->directory);
	g_free(queue->parent);
	g_free(queue->name);
	g_free(queue);
}

/* Progress and removals are synced only with the next window. If a power cut undoes one, a part is sent again. */
static int move_to_disk(struct queue *queue, struct entry *entry)
{
	g_autofree char *name = file_name(entry->sequence, &entry->progress);
	int result = open_directory(queue);
	struct atomic_file file;

	if (result)
		return result;
	if (!atomic_file__open(&file, queue->directory, UNFINISHED, 0600))
		return -errno;
	fwrite(g_bytes_get_data(entry->content, NULL), 1, entry->size, file.stream);
	if (!atomic_file__commit(&file, name, ATOMIC_REPLACE))
		return -errno;
	entry->file = g_steal_pointer(&name);
	g_clear_pointer(&entry->content, g_bytes_unref);
	return 0;
}

int queue__add(struct queue *queue, const struct profile *window)
{
	GBytes *content = pprof__encode(window);
	struct entry *entry = append(queue, &(struct entry){.sequence = queue->next_sequence,
							    .progress.samples_left = window->total,
							    .size = g_bytes_get_size(content),
							    .content = content});

	return queue->parent ? move_to_disk(queue, entry) : 0;
}

static GBytes *read_file(const struct queue *queue, const struct entry *entry, GError **error)
{
	auto_close int fd = openat(queue->directory, entry->file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint8_t chunk[BUFSIZ];
	ssize_t size = -1;

	/* A read that meets an error halfway is merely short, and the next one reports the error. */
	while (fd >= 0 && bytes->len < MAX_INPUT_MIB * MIB && (size = read(fd, chunk, sizeof(chunk))) > 0)
		g_byte_array_append(bytes, chunk, size);
	if (size >= 0)
		return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
	g_set_error_literal(error, G_FILE_ERROR, g_file_error_from_errno(errno), g_strerror(errno));
	return NULL;
}

static bool fits(const struct profile *window, const struct progress *progress)
{
	uint64_t left = 0;

	for (uint32_t i = progress->shares_done; i < window->shares->len; i++)
		left += g_array_index(window->shares, struct share, i).value;
	return left && left == progress->samples_left;
}

static bool parse(struct profile *window, GBytes *content, const struct progress *progress, GError **error)
{
	g_autoptr(GBytes) plain = gzip__expand(content, MAX_INPUT_MIB * MIB);

	if (!plain)
		return input__refuse(error, "it is cut short or damaged");
	return pprof__read(window, g_bytes_get_data(plain, NULL), g_bytes_get_size(plain), error) &&
	       (fits(window, progress) || input__refuse(error, "its samples are not those that its name promises"));
}

struct profile *queue__read(const struct queue *queue, const struct entry *entry, GError **error)
{
	g_autoptr(GBytes) content = entry->file ? read_file(queue, entry, error) : g_bytes_ref(entry->content);
	struct profile *window = profile__new();

	if (!content || !parse(window, content, &entry->progress, error))
		g_clear_pointer(&window, profile__free);
	return window;
}

bool queue__error_may_pass(const GError *error)
{
	return error->domain == G_FILE_ERROR && error->code != G_FILE_ERROR_NOENT && error->code != G_FILE_ERROR_LOOP &&
	       error->code != G_FILE_ERROR_ISDIR;
}

void queue__note_progress(struct queue *queue, struct entry *entry, const struct progress *progress)
{
	g_autofree char *name = file_name(entry->sequence, progress);

	queue->samples -= entry->progress.samples_left - progress->samples_left;
	entry->progress = *progress;
	/* If this fails, all that follows is that a restart would send a part again. */
	if (entry->file && renameat(queue->directory, entry->file, queue->directory, name) == 0) {
		g_free(entry->file);
		entry->file = g_steal_pointer(&name);
	}
}

void queue__remove(struct queue *queue, struct entry *entry)
{
	if (entry->file)
		unlinkat(queue->directory, entry->file, 0);
	queue->samples -= entry->progress.samples_left;
	queue->bytes -= disk__bytes(entry->size);
	g_queue_remove(&queue->entries, entry);
	free_entry(entry);
}

void queue__save(struct queue *queue)
{
	for (GList *link = queue->entries.head; link && queue->parent; link = link->next) {
		if (((struct entry *)link->data)->content)
			move_to_disk(queue, link->data);
	}
}
