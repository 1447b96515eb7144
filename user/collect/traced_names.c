/* SPDX-License-Identifier: MIT */
#include "collect/traced_names.h"

#include "cython/symbol.h"
#include "stack/stack.h"
#include "util/text.h"

/* The texts are never removed, which is bounded by MAX_TRACED_FUNCTIONS. */
void traced_names__add(struct collection *collection, const struct function_record *record)
{
	const struct code *code = code_cache__get(collection->processes->codes, record->code);
	GStringChunk *texts = collection->traced_texts;
	g_autofree char *text = NULL;
	struct traced_name name = {.first_line = MAX((int32_t)record->first_line, 0)};

	if (!code || !code->name || g_hash_table_contains(collection->traced_names, (void *)record->key))
		return;
	text = cython_name__of_event(code->name);
	name.path = g_string_chunk_insert_const(texts, code->file);
	name.function = (struct function){.kind = KIND_CYTHON,
					  .name = g_string_chunk_insert_const(texts, text),
					  .file = text__base_name(name.path),
					  .path = g_string_chunk_insert_const(texts, code->path ?: code->file)};
	g_hash_table_insert(collection->traced_names, (void *)record->key, g_memdup2(&name, sizeof(name)));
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

static void qualify(const struct collection *collection, uint64_t key, struct traced_name *name)
{
	struct traced_function counted;
	struct binary *module;
	const char *qualified;

	if (!collection->source->type->read_function(collection->source, key, &counted))
		return;
	module = libraries__binary(collection->processes->libraries, counted.site >> 32);
	qualified = module ? binary__qualify(module, site_in(module, &counted), name->function.name, name->path) : NULL;
	name->is_final = qualified || counted.site_is_of_end;
	name->is_qualified = qualified;
	if (!qualified)
		return;
	/* The function must equal the one that a native frame in it gets, so that the two merge in a profile. */
	name->function.name = qualified;
	name->function.path = binary__source_path(module, name->function.file);
}

const struct traced_name *traced_names__find(const struct collection *collection, uint64_t key)
{
	static const struct traced_name unnamed = {
		.function = {.kind = KIND_MARKER, .name = MARKER_UNNAMED, .file = ""}, .path = ""};
	struct traced_name *name = g_hash_table_lookup(collection->traced_names, (void *)key);

	if (name && !name->is_final)
		qualify(collection, key, name);
	return name ?: &unnamed;
}

uint32_t traced_names__frame(const struct collection *collection, uint64_t key, bool with_line)
{
	const struct traced_name *name = traced_names__find(collection, key);

	return profile__intern(collection->profile, &name->function,
			       with_line || !name->is_qualified ? name->first_line : 0);
}
