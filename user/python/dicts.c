/* SPDX-License-Identifier: MIT */
#include "python/dicts.h"

#include <glib.h>
#include <string.h>

#define MAX_LOG2_SLOTS 28
#define MAX_PROBES 128
/* CPython's order of probing. */
#define PERTURB_SHIFT 5
#define PROBE_FACTOR 5
#define SLOT_EMPTY (-1)
#define NO_ENTRY (-1)

/* A dict's hash table of indexes, and the entries that those lead to. */
struct keys {
	uint64_t address;
	uint64_t slots, slot_bytes;
	uint64_t entries, count;
	bool has_hashes;
	unsigned entry_bytes, entry_key, entry_value;
};

static bool read_keys(const struct objects *objects, uint64_t address, struct keys *keys)
{
	const struct object_layout *more = objects->more;
	struct object_copy header;
	uint64_t slots;

	if (!address || !objects__read(objects, address, header.bytes, more->keys_table))
		return false;
	slots = more->keys_slots != ABSENT
			? object__u64(&header, more->keys_slots)
			: UINT64_C(1) << MIN(header.bytes[more->keys_log2_slots], MAX_LOG2_SLOTS + 1);
	*keys = (struct keys){
		.address = address,
		.slots = slots,
		.slot_bytes = slots <= UINT8_MAX    ? sizeof(int8_t)
			      : slots <= UINT16_MAX ? sizeof(int16_t)
						    : sizeof(int32_t),
		.count = object__u64(&header, more->keys_entry_count),
		.has_hashes = more->keys_kind == ABSENT || !header.bytes[more->keys_kind],
	};
	keys->entries = address + more->keys_table + slots * keys->slot_bytes;
	keys->entry_bytes = keys->has_hashes ? more->entry_bytes : more->short_entry_bytes;
	keys->entry_key = keys->has_hashes ? more->entry_key : more->short_entry_key;
	keys->entry_value = keys->has_hashes ? more->entry_value : more->short_entry_value;
	return slots && slots <= UINT64_C(1) << MAX_LOG2_SLOTS && keys->count <= slots;
}

/* `values` is 0 unless they are apart from the keys. */
static bool read_dict(struct objects *objects, uint64_t dict, struct keys *keys, uint64_t *values)
{
	const struct object_layout *more = objects->more;
	struct object_copy copy;

	if (!objects__copy(objects, dict, OBJECT_DICT, &copy,
			   MAX(more->dict_keys, more->dict_values) + sizeof(uint64_t)))
		return false;
	*values = object__u64(&copy, more->dict_values);
	return read_keys(objects, object__u64(&copy, more->dict_keys), keys);
}

static uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* The hash of a string differs from process to process, so this goes through the entries. */
static int64_t find_string(struct objects *objects, const struct keys *keys, const uint8_t *entries, size_t count,
			   struct dict_key *key)
{
	const uint8_t *first = entries + keys->entry_key;
	uint64_t newest = word_at(first + (count - 1) * keys->entry_bytes);

	for (size_t i = 0; key->string && i < count; i++) {
		if (word_at(first + i * keys->entry_bytes) == key->string &&
		    objects__string_equals(objects, key->string, key->ascii))
			return (int64_t)i;
	}
	if (key->missed.keys == keys->address && key->missed.count == count && key->missed.newest == newest)
		return NO_ENTRY;
	for (size_t i = 0; i < count; i++) {
		uint64_t string = word_at(first + i * keys->entry_bytes);

		if (objects__string_equals(objects, string, key->ascii)) {
			key->string = string;
			return (int64_t)i;
		}
	}
	/* It says nothing of the table if the thread through which it was read has exited meanwhile. */
	if (objects__word(objects, keys->address))
		key->missed = (typeof(key->missed)){keys->address, count, newest};
	return NO_ENTRY;
}

static uint64_t look_up(struct objects *objects, const struct keys *keys, uint64_t values, struct dict_key *key)
{
	size_t count = MIN(keys->count, MAX_SEARCHED_ENTRIES);
	g_autofree uint8_t *entries = g_malloc(count * keys->entry_bytes);
	int64_t index;

	if (!count || !objects__read(objects, keys->entries, entries, count * keys->entry_bytes))
		return 0;
	index = find_string(objects, keys, entries, count, key);
	if (index == NO_ENTRY)
		return 0;
	return values ? objects__word(objects, values + objects->more->values_items + index * sizeof(uint64_t))
		      : word_at(entries + index * keys->entry_bytes + keys->entry_value);
}

uint64_t dicts__item(struct objects *objects, uint64_t dict, struct dict_key *key)
{
	struct keys keys;
	uint64_t values;

	return read_dict(objects, dict, &keys, &values) ? look_up(objects, &keys, values, key) : 0;
}

static int32_t index_in_slot(const struct objects *objects, const struct keys *keys, uint64_t slot)
{
	union {
		int8_t small;
		int16_t medium;
		int32_t large;
	} index;

	if (!objects__read(objects, keys->address + objects->more->keys_table + slot * keys->slot_bytes, &index,
			   keys->slot_bytes))
		return SLOT_EMPTY;
	return keys->slot_bytes == sizeof(index.small)    ? index.small
	       : keys->slot_bytes == sizeof(index.medium) ? index.medium
							  : index.large;
}

/* An int below 2**61 - 1 is its own hash. */
uint64_t dicts__item_by_int(struct objects *objects, uint64_t dict, uint64_t key)
{
	uint64_t values, slot = key, perturb = key;
	struct object_copy entry;
	struct keys keys;

	if (!key || !read_dict(objects, dict, &keys, &values) || !keys.has_hashes)
		return 0;
	for (int probes = 0; probes < MAX_PROBES; probes++) {
		int32_t index = index_in_slot(objects, &keys, slot & (keys.slots - 1));

		if (index == SLOT_EMPTY)
			break;
		if (index >= 0 &&
		    objects__read(objects, keys.entries + (uint64_t)index * keys.entry_bytes, entry.bytes,
				  keys.entry_bytes) &&
		    object__u64(&entry, objects->more->entry_hash) == key &&
		    objects__int(objects, object__u64(&entry, keys.entry_key)) == key)
			return object__u64(&entry, keys.entry_value);
		perturb >>= PERTURB_SHIFT;
		slot = slot * PROBE_FACTOR + perturb + 1;
	}
	return 0;
}

static bool has_flag(const struct objects *objects, const struct object_copy *type, unsigned bit)
{
	return bit != ABSENT && object__u64(type, objects->more->type_flags) >> bit & 1;
}

/* Of an instance with a managed dict. Returns 0 if its attributes are in that dict. */
static uint64_t values_of(const struct objects *objects, uint64_t object, const struct object_copy *type)
{
	const struct object_layout *more = objects->more;
	uint8_t are_valid;
	uint64_t values;

	if (has_flag(objects, type, more->inline_values_bit)) {
		values = object + object__u64(type, more->type_instance_size);
		return objects__read(objects, values + more->values_are_valid, &are_valid, 1) && are_valid ? values : 0;
	}
	if (more->managed_values == ABSENT)
		return 0;
	values = objects__word(objects, object - more->managed_values);
	if (more->managed_values != more->managed_dict)
		return values;
	return values & 1 ? values + 1 : 0;
}

uint64_t dicts__attribute(struct objects *objects, uint64_t object, struct dict_key *name)
{
	const struct object_layout *more = objects->more;
	uint64_t type_address = object ? objects__word(objects, object + objects->layout->object_type) : 0, values;
	struct object_copy type;
	struct keys keys;

	if (!type_address || !objects__read(objects, type_address, type.bytes, more->type_bytes))
		return 0;
	if (!has_flag(objects, &type, more->managed_dict_bit)) {
		int64_t offset = (int64_t)object__u64(&type, more->type_dict_offset);

		return offset > 0 ? dicts__item(objects, objects__word(objects, object + offset), name) : 0;
	}
	values = values_of(objects, object, &type);
	if (!values)
		return dicts__item(objects, objects__word(objects, object - more->managed_dict), name);
	return read_keys(objects, objects__word(objects, type_address + more->type_shared_keys), &keys)
		       ? look_up(objects, &keys, values, name)
		       : 0;
}
