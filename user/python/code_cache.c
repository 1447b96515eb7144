/* SPDX-License-Identifier: MIT */
#include "python/code_cache.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "bounds.h"
#include "util/hash.h"

#define SLOTS (CODE_SETS * CODE_WAYS)

/* Longer ones may fill only half of the memory, so that a few of them cannot crowd out all other line tables. */
#define USUAL_LINE_TABLE_BYTES 16384
#define USUAL_TEXT_BYTES 512
#define MAX_BYTES_FOR_LARGE (MAX_CACHED_BYTES / 2)

/* An entry is a single allocation, because many small ones would fragment the heap of an agent that runs for months. */
struct entry {
	uint64_t id;
	uint32_t slot;
	uint32_t counted_bytes;
	struct code code;
	GQueue *owner;
	GList link;
	char lines_and_texts[];
};

struct slot {
	struct entry *current;
	struct entry *previous;
};

struct code_cache {
	size_t counted_bytes; /* of line tables and long texts */
	uint64_t seed;
	struct slot slots[SLOTS];
};

struct code_cache *code_cache__new(void)
{
	struct code_cache *cache = g_new0(struct code_cache, 1);

	cache->seed = random_seed();
	return cache;
}

static void remove_entry(struct code_cache *cache, struct entry *entry)
{
	struct slot *slot;

	if (!entry)
		return;
	slot = &cache->slots[entry->slot];
	*(slot->current == entry ? &slot->current : &slot->previous) = NULL;
	cache->counted_bytes -= entry->counted_bytes;
	g_queue_unlink(entry->owner, &entry->link);
	g_free(entry);
}

static bool take_room(struct code_cache *cache, size_t size, size_t usual_size)
{
	if (cache->counted_bytes + size > (size > usual_size ? MAX_BYTES_FOR_LARGE : MAX_CACHED_BYTES))
		return false;
	cache->counted_bytes += size;
	return true;
}

static size_t size_of_text(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

/* Copies the bytes to `*next`, and advances that. Returns the copy, or NULL if there are no bytes. */
static void *append(char **next, const void *bytes, size_t size)
{
	*next += size;
	return size ? memcpy(*next - size, bytes, size) : NULL;
}

static struct entry *new_entry(struct code_cache *cache, struct code *code)
{
	size_t text_bytes = size_of_text(code->name) + size_of_text(code->path ?: code->file), name_bytes, path_bytes;
	size_t line_bytes = code->lines ? line_table__size(code->lines) : 0;
	size_t counted_before = cache->counted_bytes;
	struct entry *entry;
	bool file_ends_path;
	char *next;

	if (text_bytes > USUAL_TEXT_BYTES && !take_room(cache, text_bytes, USUAL_TEXT_BYTES))
		code__cut_texts(code, USUAL_TEXT_BYTES / 2);
	if (!take_room(cache, line_bytes, USUAL_LINE_TABLE_BYTES))
		line_bytes = 0;
	name_bytes = size_of_text(code->name);
	path_bytes = size_of_text(code->path);
	file_ends_path = code->path && g_str_has_suffix(code->path, code->file);
	entry = g_malloc(sizeof(*entry) + line_bytes + name_bytes + path_bytes + size_of_text(code->module) +
			 (file_ends_path ? 0 : size_of_text(code->file)));
	*entry = (struct entry){.counted_bytes = cache->counted_bytes - counted_before, .link.data = entry};
	next = entry->lines_and_texts;
	entry->code.lines = append(&next, code->lines, line_bytes);
	entry->code.name = append(&next, code->name, name_bytes);
	entry->code.path = append(&next, code->path, path_bytes);
	entry->code.file =
		file_ends_path ? next - size_of_text(code->file) : append(&next, code->file, size_of_text(code->file));
	entry->code.module = append(&next, code->module, size_of_text(code->module));
	/* The path follows the name, or the file does if there is no path. */
	entry->code.texts_hash = XXH3_64bits_withSeed(entry->lines_and_texts + line_bytes,
						      name_bytes + size_of_text(code->path ?: code->file), cache->seed);
	return entry;
}

const struct code *code_cache__put(struct code_cache *cache, uint32_t slot_number, uint64_t id, struct code *code,
				   GQueue *owner)
{
	struct slot *slot = &cache->slots[slot_number % SLOTS];
	struct entry *entry;

	if (slot->current) {
		remove_entry(cache, slot->previous);
		slot->previous = slot->current;
	}
	entry = slot->current = new_entry(cache, code);
	code__clear(code);
	entry->id = id;
	entry->slot = slot_number % SLOTS;
	entry->owner = owner;
	g_queue_push_tail_link(owner, &entry->link);
	return &entry->code;
}

const struct code *code_cache__get(const struct code_cache *cache, uint64_t id)
{
	const struct slot *set = &cache->slots[id % CODE_SETS * CODE_WAYS];

	for (const struct slot *slot = set; slot < set + CODE_WAYS; slot++) {
		if (slot->current && slot->current->id == id)
			return &slot->current->code;
		if (slot->previous && slot->previous->id == id)
			return &slot->previous->code;
	}
	return NULL;
}

void code_cache__drop(struct code_cache *cache, GQueue *owner)
{
	while (!g_queue_is_empty(owner))
		remove_entry(cache, g_queue_peek_head(owner));
}
