/* SPDX-License-Identifier: MIT */
#include "push/queue.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>

#include "format/format.h"
#include "format/gzip.h"
#include "import/input.h"
#include "os/atomic_file.h"
#include "os/directory.h"
#include "os/disk.h"
#include "util/descriptor.h"

/* The version of the stored format. Change it if the names or the content change. */
#define ENDING ".v1"
#define UNFINISHED "unfinished" ENDING
#define NUMBERS_IN_NAME 4

static char *file_name(uint64_t sequence, const struct queue_progress *progress)
{
	return g_strdup_printf("%012" PRIu64 "-%" PRIu64 "-%" PRIu32 "-%" PRIu32 ENDING, sequence,
			       progress->samples_left, progress->stacks_done, progress->requests_done);
}

/* Accepts only names that file_name() makes, so that the queue never deletes another program's file. */
static bool parse_name(const char *name, struct queue_entry *entry)
{
	g_auto(GStrv) parts = g_strsplit_set(name, "-.", NUMBERS_IN_NAME + 1);
	guint64 numbers[NUMBERS_IN_NAME];
	g_autofree char *remade = NULL;

	for (unsigned i = 0; i < NUMBERS_IN_NAME; i++) {
		if (!parts[i] || !g_ascii_string_to_unsigned(parts[i], 10, 0, INT64_MAX, &numbers[i], NULL))
			return false;
	}
	*entry = (struct queue_entry){.sequence = numbers[0], .progress = {numbers[1], numbers[2], numbers[3]}};
	remade = file_name(entry->sequence, &entry->progress);
	return strcmp(name, remade) == 0;
}

static struct queue_entry *append(struct queue *queue, const struct queue_entry *entry)
{
	g_queue_push_tail(&queue->entries, g_memdup2(entry, sizeof(*entry)));
	queue->samples += entry->progress.samples_left;
	queue->bytes += disk__bytes(entry->size);
	queue->next_sequence = MAX(queue->next_sequence, entry->sequence + 1);
	return g_queue_peek_tail(&queue->entries);
}

static bool recover(struct queue *queue)
{
	g_auto(GStrv) names = disk__list(queue->directory);

	/* Sequence numbers have a fixed width, so the order of the names is the order of arrival. */
	for (char **name = names; name && *name; name++) {
		struct stat status = {.st_mode = S_IFREG};
		struct queue_entry entry;

		if (!parse_name(*name, &entry))
			continue;
		/* A file is kept if this fails, since it may be readable when its turn comes. */
		fstatat(queue->directory, *name, &status, AT_SYMLINK_NOFOLLOW);
		entry.size = status.st_size;
		if (S_ISREG(status.st_mode))
			append(queue, &entry)->file = g_strdup(*name);
	}
	return names;
}

/* Opens and locks the directory unless that is done. It may have been deleted, or not have fitted on a full disk. */
static bool open_directory(struct queue *queue)
{
	g_autofree char *name = NULL;
	auto_close int above = -1, parent = -1;
	struct stat status;

	if (queue->directory >= 0 && fstat(queue->directory, &status) == 0 && status.st_nlink)
		return true;
	close_if_open(&queue->directory);
	above = directory__open_parent(queue->parent, &name);
	parent = above < 0 ? -1 : disk__open_or_create_directory(above, name, 0700);
	queue->directory = parent < 0 ? -1 : disk__open_or_create_directory(parent, queue->name, 0700);
	if (queue->directory >= 0 && flock(queue->directory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		close_if_open(&queue->directory);
	return queue->directory >= 0;
}

bool queue__open(struct queue *queue, const char *parent, const char *name, GError **error)
{
	*queue = (struct queue){.next_sequence = 1, .parent = g_strdup(parent), .name = name, .directory = -1};
	if (!parent || (open_directory(queue) && recover(queue)) || errno == ENOSPC || errno == EDQUOT)
		return true;
	return error__set(error, "give each agent a --dir of its own, that it can write to",
			  "cannot keep a queue in %s/%s: %s", parent, name,
			  errno == EWOULDBLOCK ? "another agent uses it" : directory__strerror(errno));
}

static void free_entry(void *data)
{
	struct queue_entry *entry = data;

	g_free(entry->file);
	g_bytes_unref(entry->content);
	g_free(entry);
}

void queue__close(struct queue *queue)
{
	g_queue_clear_full(&queue->entries, free_entry);
	close_if_open(&queue->directory);
	g_free(queue->parent);
}

/* Only this syncs the directory. If a power cut undoes a later rename or removal, a part is merely sent again. */
bool queue__save(struct queue *queue, struct queue_entry *entry)
{
	g_autofree char *name = file_name(entry->sequence, &entry->progress);
	struct atomic_file file;

	if (entry->file || !queue->parent)
		return true;
	if (!open_directory(queue) || !atomic_file__open(&file, queue->directory, UNFINISHED, 0600))
		return false;
	fwrite(g_bytes_get_data(entry->content, NULL), 1, entry->size, file.stream);
	if (!atomic_file__commit(&file, name, ATOMIC_REPLACE))
		return false;
	entry->file = g_steal_pointer(&name);
	g_clear_pointer(&entry->content, g_bytes_unref);
	return true;
}

struct queue_entry *queue__add(struct queue *queue, const struct profile *window)
{
	GBytes *content = pprof__encode(window);

	return append(queue, &(struct queue_entry){.sequence = queue->next_sequence,
						   .progress.samples_left = window->total,
						   .size = g_bytes_get_size(content),
						   .content = content});
}

GBytes *queue__read(const struct queue *queue, const struct queue_entry *entry)
{
	auto_close int fd = -1;
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	uint8_t chunk[BUFSIZ];
	ssize_t size = -1;

	if (!entry->file)
		return g_bytes_ref(entry->content);
	fd = openat(queue->directory, entry->file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	/* A read that meets an error halfway is merely short, and the next one reports the error. */
	while (fd >= 0 && bytes->len < MAX_INPUT_MIB * MIB && (size = read(fd, chunk, sizeof(chunk))) > 0)
		g_byte_array_append(bytes, chunk, size);
	return size < 0 ? NULL : g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}

bool queue__parse(const struct queue_entry *entry, GBytes *content, struct profile *window, GError **error)
{
	g_autoptr(GBytes) plain = gzip__expand(content, MAX_INPUT_MIB * MIB);
	uint64_t left = 0;

	if (!plain)
		return error__set(error, NULL, "it is cut short or damaged");
	if (!pprof__read(window, g_bytes_get_data(plain, NULL), g_bytes_get_size(plain), error))
		return false;
	for (uint32_t i = entry->progress.stacks_done; i < window->samples->len; i++)
		left += g_array_index(window->samples, struct labelled_sample, i).value;
	return (left && left == entry->progress.samples_left) ||
	       error__set(error, NULL, "its samples are not those that its name promises");
}

void queue__note_progress(struct queue *queue, struct queue_entry *entry, const struct queue_progress *progress)
{
	g_autofree char *name = file_name(entry->sequence, progress);

	queue->samples -= entry->progress.samples_left - progress->samples_left;
	entry->progress = *progress;
	/* The name records the progress. If the rename fails, a restart merely sends a part again. */
	if (entry->file && renameat(queue->directory, entry->file, queue->directory, name) == 0) {
		g_free(entry->file);
		entry->file = g_steal_pointer(&name);
	}
}

void queue__remove(struct queue *queue, struct queue_entry *entry)
{
	if (entry->file)
		unlinkat(queue->directory, entry->file, 0);
	queue->samples -= entry->progress.samples_left;
	queue->bytes -= disk__bytes(entry->size);
	g_queue_remove(&queue->entries, entry);
	free_entry(entry);
}
