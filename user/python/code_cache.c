/* SPDX-License-Identifier: MIT */
#include "python/code_cache.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "bounds.h"
#include "util/seed.h"

#define SLOTS (CODE_SETS * CODE_WAYS)

/* Longer ones may fill only half of the memory, so that a few of them cannot crowd out all other line tables. */
#define USUAL_LINE_TABLE_BYTES 16384
#define USUAL_TEXT_BYTES 512

/* An entry is a single allocation, because many small ones would fragment the heap of an agent that runs for months. */
struct entry {
	uint64_t id;
	uint32_t slot;
	uint32_t counted_bytes;
	struct code code;
	GQueue *owner;
	GList link;
	char lines_and_name[];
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
	g_ref_string_release(entry->code.file);
	g_clear_pointer(&entry->code.path, g_ref_string_release);
	g_free(entry);
}

void code_cache__free(struct code_cache *cache)
{
	g_free(cache);
}

static bool take_room(struct code_cache *cache, size_t size, size_t usual_size)
{
	if (cache->counted_bytes + size > MAX_CACHED_BYTES / (size > usual_size ? 2 : 1))
		return false;
	cache->counted_bytes += size;
	return true;
}

static size_t size_of_text(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static struct entry *new_entry(struct code_cache *cache, struct code *code)
{
	size_t text_bytes = size_of_text(code->name) + size_of_text(code->path ?: code->file), name_bytes;
	size_t line_bytes = code->lines ? line_table__size(code->lines) : 0;
	size_t counted_before = cache->counted_bytes;
	const char *path;
	struct entry *entry;

	if (text_bytes > USUAL_TEXT_BYTES && !take_room(cache, text_bytes, USUAL_TEXT_BYTES))
		code__cut_texts(code, USUAL_TEXT_BYTES / 2);
	if (!take_room(cache, line_bytes, USUAL_LINE_TABLE_BYTES))
		line_bytes = 0;
	name_bytes = size_of_text(code->name);
	entry = g_malloc(sizeof(*entry) + line_bytes + name_bytes);
	*entry = (struct entry){.counted_bytes = cache->counted_bytes - counted_before, .link.data = entry};
	if (line_bytes)
		entry->code.lines = memcpy(entry->lines_and_name, code->lines, line_bytes);
	if (name_bytes)
		entry->code.name = memcpy(entry->lines_and_name + line_bytes, code->name, name_bytes);
	entry->code.file = g_ref_string_new_intern(code->file);
	entry->code.path = code->path ? g_ref_string_new_intern(code->path) : NULL;
	path = code->path ?: code->file;
	entry->code.texts_hash =
		XXH3_64bits_withSeed(code->name, name_bytes, XXH3_64bits_withSeed(path, strlen(path), cache->seed));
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
