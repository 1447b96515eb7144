/* SPDX-License-Identifier: MIT */
#include "collect/traced_names.h"

#include <stdio.h>

#include "cython/symbol.h"
#include "stack/stack.h"
#include "util/text.h"

struct entry {
	struct traced_name name;
	bool is_final;
};

struct traced_names {
	struct source *source;
	struct processes *processes;
	GHashTable *by_key;
	GStringChunk *strings;
};

struct traced_names *traced_names__new(struct source *source, struct processes *processes)
{
	struct traced_names *names = g_new(struct traced_names, 1);

	*names = (struct traced_names){
		.source = source,
		.processes = processes,
		.by_key = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.strings = g_string_chunk_new(BUFSIZ),
	};
	return names;
}

void traced_names__free(struct traced_names *names)
{
	g_hash_table_unref(names->by_key);
	g_string_chunk_free(names->strings);
	g_free(names);
}

void traced_names__add(struct traced_names *names, const struct function_record *record)
{
	const struct code *code = code_cache__get(names->processes->codes, record->code);
	g_autofree char *name = NULL;
	struct entry *entry;

	if (!code || !code->name || g_hash_table_contains(names->by_key, (void *)record->key))
		return;
	name = cython_name__of_event(code->name);
	entry = g_new0(struct entry, 1);
	entry->name.path = g_string_chunk_insert_const(names->strings, code->file);
	entry->name.first_line = MAX((int32_t)record->first_line, 0);
	entry->name.function =
		(struct function){.kind = KIND_CYTHON,
				  .name = g_string_chunk_insert(names->strings, name),
				  .file = text__base_name(entry->name.path),
				  .path = g_string_chunk_insert_const(names->strings, code->path ?: code->file)};
	g_hash_table_insert(names->by_key, (void *)record->key, entry);
}

/* Without optimisation, the inline helper that fires an event is a real function, and its caller is the one wanted. */
static uint32_t site_in(struct binary *module, const struct traced_function *counted)
{
	uint32_t site = (uint32_t)counted->site;

	return counted->site_is_of_end && counted->caller_of_site && binary__has_frame_pointer(module, site, true) &&
			       binary__site(module, site)->frames[0].function.kind != KIND_CYTHON
		       ? counted->caller_of_site
		       : site;
}

static void qualify(const struct traced_names *names, uint64_t key, struct entry *entry)
{
	struct traced_function counted;
	struct binary *module;
	const char *qualified;

	if (!names->source->type->read_function(names->source, key, &counted))
		return;
	module = libraries__binary(names->processes->libraries, counted.site >> 32);
	qualified =
		module ? binary__qualify(module, site_in(module, &counted), entry->name.function.name, entry->name.path)
		       : NULL;
	entry->is_final = qualified || counted.site_is_of_end;
	entry->name.is_qualified = qualified;
	if (!qualified)
		return;
	/* The function must equal the one that a native frame in it gets, so that the two merge in a profile. */
	entry->name.function.name = qualified;
	entry->name.function.path = binary__source_path(module, entry->name.function.file);
}

const struct traced_name *traced_names__find(struct traced_names *names, uint64_t key)
{
	static const struct traced_name unnamed = {
		.function = {.kind = KIND_MARKER, .name = MARKER_UNNAMED, .file = ""}, .path = ""};
	struct entry *entry = g_hash_table_lookup(names->by_key, (void *)key);

	if (!entry)
		return &unnamed;
	if (!entry->is_final)
		qualify(names, key, entry);
	return &entry->name;
}

uint32_t traced_names__frame(struct traced_names *names, uint64_t key, struct profile *profile, bool with_line)
{
	const struct traced_name *name = traced_names__find(names, key);

	return profile__intern(profile, &name->function, with_line || !name->is_qualified ? name->first_line : 0);
}
