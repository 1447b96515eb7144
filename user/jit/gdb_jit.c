/* SPDX-License-Identifier: MIT */
#include "jit/gdb_jit.h"

#include <errno.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "bounds.h"
#include "native/symbols.h"
#include "proc/maps.h"
#include "proc/procfs.h"
#include "util/descriptor.h"
#include "util/hash.h"

#define DESCRIPTOR_SYMBOL "__jit_debug_descriptor"
#define INTERFACE_VERSION 1

#define MAX_DESCRIPTORS 8
#define MAX_OBJECTS 16384 /* in one list */
#define MAX_OBJECT_BYTES (32u << 20)

/* An object ends with its symbols and its section headers, which hold the addresses of its code. */
#define FINGERPRINT_BYTES 16384

/* These two are laid out as GDB's manual gives them. */
struct descriptor {
	uint32_t version;
	uint32_t action;
	uint64_t relevant_entry;
	uint64_t first_entry;
};

struct entry {
	uint64_t next;
	uint64_t previous;
	uint64_t address;
	uint64_t size;
};

/* An object whose functions are in the table. */
struct object {
	uint64_t address;
	uint64_t size;
	uint64_t fingerprint;
	uint64_t group;
	uint64_t seen_in; /* the last update that found it in its list */
};

struct list {
	uint64_t descriptor;
	GHashTable *objects; /* by address */
};

struct gdb_jit {
	struct jit_table *table;
	struct list lists[MAX_DESCRIPTORS];
	unsigned count;
	uint64_t serial; /* numbers the updates and the groups */
};

struct gdb_jit *gdb_jit__new(struct jit_table *table)
{
	return g_memdup2(&(struct gdb_jit){.table = table}, sizeof(struct gdb_jit));
}

void gdb_jit__free(struct gdb_jit *jit)
{
	for (unsigned i = 0; i < jit->count; i++)
		g_hash_table_unref(jit->lists[i].objects);
	g_free(jit);
}

/* Sets `distance` to that of the file's descriptor from the mapping, or 0. Returns false if it cannot tell. */
static bool search_file(pid_t thread, const struct code_mapping *mapping, uint64_t *distance)
{
	auto_close int fd = maps__open_file(thread, mapping->start, mapping->end);
	auto_free(elf_file) *file = elf_file__open(fd);
	uint64_t symbol = file ? elf_file__symbol(file, DESCRIPTOR_SYMBOL) : 0, offset, address;

	*distance = symbol && elf_file__text(file, &offset, &address) && offset == mapping->file_offset
			    ? symbol - address
			    : 0;
	return fd >= 0;
}

static bool add_list(struct gdb_jit *jit, uint64_t descriptor)
{
	for (unsigned i = 0; i < jit->count; i++) {
		if (jit->lists[i].descriptor == descriptor)
			return false;
	}
	if (jit->count == MAX_DESCRIPTORS)
		return false;
	jit->lists[jit->count++] = (struct list){descriptor, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	return true;
}

bool gdb_jit__search(struct gdb_jit *jit, pid_t thread, GHashTable *searched, struct budget *budget)
{
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping));
	bool has_new = false;

	if (g_hash_table_size(searched) > MAX_NATIVE_FILES)
		g_hash_table_remove_all(searched);
	maps__list_code_files(thread, mappings);
	for (unsigned i = 0; i < mappings->len; i++) {
		const struct code_mapping *mapping = &g_array_index(mappings, struct code_mapping, i);
		/* This key needs no open file, so a fork costs nothing. A false match leads to no valid descriptor. */
		uint64_t identity[] = {mapping->inode, mapping->file_offset, mapping->end - mapping->start};
		void *key = GSIZE_TO_POINTER(XXH3_64bits(identity, sizeof(identity)));
		uint64_t distance = GPOINTER_TO_SIZE(g_hash_table_lookup(searched, key));

		if (!g_hash_table_contains(searched, key) && budget__has_time(budget) &&
		    search_file(thread, mapping, &distance))
			g_hash_table_insert(searched, key, GSIZE_TO_POINTER(distance));
		has_new |= distance && add_list(jit, mapping->start + distance);
	}
	return has_new;
}

/* Replies with the entries of the list whose descriptor is at the offset. One job saves a round trip for each. */
static int walk_list(struct helper_call *call)
{
	g_autoptr(GString) entries = g_string_new("");
	pid_t thread = (pid_t)call->on.id;
	struct descriptor descriptor;
	struct entry entry;

	if (!procfs__read_memory(thread, call->offset, &descriptor, sizeof(descriptor)))
		return -1;
	entry.next = descriptor.version == INTERFACE_VERSION ? descriptor.first_entry : 0;
	while (entry.next && entries->len < MAX_OBJECTS * sizeof(entry)) {
		if (!procfs__read_memory(thread, entry.next, &entry, sizeof(entry)))
			return -1;
		g_string_append_len(entries, (const char *)&entry, sizeof(entry));
	}
	call->reply_size = entries->len;
	call->reply = g_string_free(g_steal_pointer(&entries), FALSE);
	return 0;
}

static uint64_t fingerprint_of(const char *end, uint64_t size)
{
	return XXH3_64bits(end - MIN(size, FINGERPRINT_BYTES), MIN(size, FINGERPRINT_BYTES));
}

/* malloc() may give a new object the address of one that it has just freed, so only the content tells them apart. */
static bool has_changed(const struct object *object, pid_t thread)
{
	char tail[FINGERPRINT_BYTES];
	size_t size = MIN(object->size, sizeof(tail));

	return procfs__read_memory(thread, object->address + object->size - size, tail, size) &&
	       fingerprint_of(tail + size, size) != object->fingerprint;
}

/* A new entry goes to the front of the list, so all that are behind an unchanged one are unchanged too. */
static void unregister_missing(struct gdb_jit *jit, const struct list *list, pid_t thread, const struct entry *entries,
			       size_t count)
{
	g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
	uint64_t update = ++jit->serial;
	bool is_behind_unchanged = false;
	struct object *object;

	for (size_t i = 0; i < count; i++) {
		object = g_hash_table_lookup(list->objects, GSIZE_TO_POINTER(entries[i].address));
		if (object && object->size == entries[i].size &&
		    (is_behind_unchanged || !has_changed(object, thread))) {
			object->seen_in = update;
			is_behind_unchanged = true;
		}
	}
	for (EACH_VALUE(object, list->objects)) {
		if (object->seen_in != update) {
			g_hash_table_add(groups, GSIZE_TO_POINTER(object->group));
			REMOVE_THIS_VALUE(object);
		}
	}
	if (g_hash_table_size(groups))
		jit_table__unregister(jit->table, groups, clock_ns(CLOCK_MONOTONIC));
}

void gdb_jit__add_object(struct jit_table *table, void *bytes, size_t size, uint64_t group)
{
	g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	auto_free(elf_file) *file = elf_file__open_memory(bytes, size);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (file)
		symbols__add(symbols, file, NULL);
	symbols__sort(symbols);
	for (unsigned i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		jit_table__add(table, symbol->range, symbol->name, group, now_ns);
	}
}

static void read_object(struct gdb_jit *jit, const struct list *list, pid_t thread, const struct entry *entry)
{
	g_autofree char *bytes = entry->size <= MAX_OBJECT_BYTES ? g_malloc(entry->size) : NULL;
	struct object object = {.address = entry->address, .size = entry->size, .group = ++jit->serial};

	if (!bytes || !procfs__read_memory(thread, entry->address, bytes, entry->size))
		return;
	object.fingerprint = fingerprint_of(bytes + entry->size, entry->size);
	g_hash_table_insert(list->objects, GSIZE_TO_POINTER(entry->address), g_memdup2(&object, sizeof(object)));
	gdb_jit__add_object(jit->table, g_steal_pointer(&bytes), entry->size, object.group);
}

static bool update_list(struct gdb_jit *jit, const struct list *list, pid_t thread, struct budget *budget)
{
	struct helper_call call = {.on = {ON_PROCESS, thread}, .offset = list->descriptor, .reads_memory = true};
	bool is_read = helpers__run(walk_list, &call) == 0;
	g_autofree struct entry *entries = call.reply;
	size_t count = call.reply_size / sizeof(*entries);

	/* The process has ended, or was changing the list. What is known of it stays, unless it only did not answer. */
	if (!is_read)
		return errno != ETIMEDOUT;
	unregister_missing(jit, list, thread, entries, count);
	/* The oldest object comes first, so that a newer one at the same place replaces it. */
	while (count--) {
		if (g_hash_table_contains(list->objects, GSIZE_TO_POINTER(entries[count].address)))
			continue;
		if (!budget__has_time(budget))
			return false;
		read_object(jit, list, thread, &entries[count]);
	}
	return true;
}

bool gdb_jit__update(struct gdb_jit *jit, pid_t thread, struct budget *budget)
{
	bool is_complete = true;

	for (unsigned i = 0; i < jit->count; i++)
		is_complete &= update_list(jit, &jit->lists[i], thread, budget);
	return is_complete;
}
