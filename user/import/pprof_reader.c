/* SPDX-License-Identifier: MIT */
/* Reads pprof. krait's own fields give each frame's kind and module; without them these are judged from the names. */
#include <inttypes.h>
#include <string.h>

#include "import/frame_text.h"
#include "import/input.h"
#include "import/pprof_values.h"
#include "profile/labels.h"
#include "util/text.h"

#define BLOCK_BYTES (256u << 10)
#define MAX_STRING_BYTES 16384
#define MAX_LABELS 256
/* In all samples together. With inlined lines, a small file could keep the reader busy for hours. */
#define MAX_FRAMES (128u << 20)

/* Two bytes of a file can unpack to a hundred, so the messages get a budget. They are all freed at once. */
struct arena {
	GPtrArray *blocks;
	char *next;
	size_t left;
	size_t used;
};

/* A location's frames, outermost first. */
struct location {
	const Pprof__Location *message;
	uint32_t first;
	uint32_t count; /* 0 until it is used */
};

struct reader {
	struct profile *profile;
	const Pprof__Profile *file;
	GPtrArray *strings; /* harmless, or NULL until they are used */
	/* These three are by id. */
	GHashTable *mappings;
	GHashTable *functions;
	GHashTable *locations;
	GArray *frames;
	bool has_bad_string;
	GError **error;
};

static void *allocate(void *context, size_t size)
{
	struct arena *arena = context;

	size = (size + sizeof(uint64_t)) & ~(sizeof(uint64_t) - 1);
	if (size > arena->left) {
		arena->used += MAX(size, BLOCK_BYTES);
		if (arena->used > MAX_UNPACKED_MIB * MIB)
			return NULL;
		arena->left = MAX(size, BLOCK_BYTES);
		arena->next = g_malloc(arena->left);
		g_ptr_array_add(arena->blocks, arena->next);
	}
	arena->left -= size;
	arena->next += size;
	return arena->next - size;
}

static void keep(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *memory)
{
}

static const char *string_at(struct reader *reader, int64_t index)
{
	if ((uint64_t)index >= reader->strings->len) {
		reader->has_bad_string = true;
		return "";
	}
	if (!reader->strings->pdata[index]) {
		const char *raw = reader->file->strings[index];

		reader->strings->pdata[index] = text__from_bytes(raw, strnlen(raw, MAX_STRING_BYTES));
	}
	return reader->strings->pdata[index];
}

static bool find_kind(const char *name, enum frame_kind *kind)
{
#define X(known, text)                 \
	if (strcmp(name, text) == 0) { \
		*kind = known;         \
		return true;           \
	}
	FRAME_KINDS(X)
#undef X
	return false;
}

static struct module module_of(struct reader *reader, const Pprof__Location *location, bool is_ours)
{
	const Pprof__Mapping *mapping = g_hash_table_lookup(reader->mappings, (void *)location->mapping);
	struct module module = {.name = "", .path = "", .build_id = ""};

	if (mapping) {
		module.path = string_at(reader, mapping->file);
		module.build_id = string_at(reader, mapping->build_id);
		module.name = is_ours ? string_at(reader, mapping->module_name) : text__base_name(module.path);
	}
	return module;
}

static void add_frame(struct reader *reader, struct function function, const struct module *module, int64_t line)
{
	g_autofree char *bare = NULL;
	uint32_t frame;

	if (function.kind == KIND_NATIVE && g_str_has_prefix(module->name, "[kernel"))
		function.kind = KIND_KERNEL;
	if (function.kind == KIND_KERNEL) {
		function.file = "";
		if (g_str_has_suffix(function.name, KERNEL_SUFFIX))
			function.name = bare = g_strndup(function.name, strlen(function.name) - strlen(KERNEL_SUFFIX));
	} else if (function.kind == KIND_NATIVE && *module->name) {
		function.source = *function.file && strcmp(function.file, module->name) != 0 ? function.file : NULL;
		function.file = module->name;
		function.module = module;
	}
	frame = profile__intern(reader->profile, &function, line > 0 && line <= INT32_MAX ? (int32_t)line : 0);
	g_array_append_val(reader->frames, frame);
}

static bool add_line(struct reader *reader, const Pprof__Location *location, const Pprof__Line *line)
{
	const Pprof__Function *message = g_hash_table_lookup(reader->functions, (void *)line->function);
	g_autofree char *text = NULL;
	struct function function = {0};
	struct module module;
	int32_t line_in_name = 0;
	bool is_ours;

	if (!message)
		return input__refuse(reader->error, "it refers to function %" PRIu64 ", which it lacks",
				     line->function);
	function.name = string_at(reader, message->name ? message->name : message->system_name);
	function.file = string_at(reader, message->file);
	is_ours = find_kind(string_at(reader, message->kind), &function.kind);
	if (is_ours && message->import_path && message->whole_path &&
	    (function.kind == KIND_PYTHON || function.kind == KIND_CYTHON)) {
		function.path = string_at(reader, message->whole_path);
		function.file = string_at(reader, message->import_path);
	} else if (!is_ours && *function.file) {
		function.kind = frame_text__kind(function.name, function.file);
	} else if (!is_ours) {
		/* A profile that was once folded has whole frames for names. */
		text = g_strdup(*function.name ? function.name : "unknown");
		function = frame_text__parse(text, &line_in_name);
	}
	module = module_of(reader, location, is_ours);
	add_frame(reader, function, &module, line->line ? line->line : line_in_name);
	return true;
}

static const struct location *location_at(struct reader *reader, uint64_t id)
{
	struct location *location = g_hash_table_lookup(reader->locations, (void *)id);

	if (!location)
		g_set_error(reader->error, INPUT_ERROR, 0, "it refers to location %" PRIu64 ", which it lacks", id);
	if (!location || location->count)
		return location;
	location->first = reader->frames->len;
	for (size_t i = location->message->n_lines; i-- > 0;) {
		if (!add_line(reader, location->message, location->message->lines[i]))
			return NULL;
	}
	if (!location->message->n_lines) {
		g_autofree char *name = g_strdup_printf("0x%" PRIx64, location->message->address);
		struct module module = module_of(reader, location->message, false);

		add_frame(reader, (struct function){.kind = KIND_NATIVE, .name = name, .file = ""}, &module, 0);
	}
	location->count = reader->frames->len - location->first;
	return location;
}

static uint32_t labels_of(struct reader *reader, const Pprof__Sample *sample)
{
	g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);
	struct label labels[MAX_LABELS];

	for (size_t i = 0; i < sample->n_labels; i++) {
		const Pprof__Label *label = sample->labels[i];

		labels[i] = (struct label){string_at(reader, label->key), string_at(reader, label->text)};
		if (!label->text && label->number) {
			labels[i].value = g_strdup_printf("%" PRId64, label->number);
			g_ptr_array_add(numbers, (void *)labels[i].value);
		}
	}
	return profile__intern_labels(reader->profile, labels, sample->n_labels);
}

static bool read_sample(struct reader *reader, const Pprof__Sample *sample, uint64_t value, bool has_labels)
{
	static const struct function no_stack = {.kind = KIND_MARKER, .name = MARKER_NO_STACK, .file = ""};
	struct profile *profile = reader->profile;
	uint32_t node = NO_NODE;
	size_t depth = 0;

	if (sample->n_labels > MAX_LABELS)
		return input__refuse(reader->error, "a sample has more than the limit of %d labels", MAX_LABELS);
	for (size_t i = sample->n_locations; i-- > 0;) {
		const struct location *location = location_at(reader, sample->locations[i]);

		if (!location)
			return false;
		depth += location->count;
		if (depth > MAX_INPUT_DEPTH)
			break;
		for (uint32_t k = 0; k < location->count; k++)
			node = profile__intern_node(profile, node,
						    g_array_index(reader->frames, uint32_t, location->first + k));
	}
	if (!input__check_limits(profile, depth, value, reader->error))
		return false;
	if (node == NO_NODE)
		node = profile__intern_node(profile, NO_NODE, profile__intern(profile, &no_stack, 0));
	if (has_labels)
		profile__add_labelled(profile, node, labels_of(reader, sample), value);
	else
		profile__add(profile, node, value);
	return true;
}

static bool check_frames(const struct reader *reader)
{
	const Pprof__Profile *file = reader->file;
	uint64_t frames = 0;

	for (size_t i = 0; i < file->n_samples; i++) {
		for (size_t k = 0; k < file->samples[i]->n_locations; k++) {
			const struct location *location =
				g_hash_table_lookup(reader->locations, (void *)file->samples[i]->locations[k]);

			frames += location ? location->message->n_lines : 0;
		}
	}
	return frames <= MAX_FRAMES ||
	       input__refuse(reader->error, "its samples have more than the limit of %u frames in all", MAX_FRAMES);
}

static bool read_samples(struct reader *reader)
{
	const Pprof__Profile *file = reader->file;
	struct pprof_values values;
	bool has_labels = false;

	if (!pprof_values__choose(&values, file, reader->profile, reader->error))
		return false;
	for (size_t i = 0; i < file->n_samples; i++)
		has_labels |= file->samples[i]->n_labels > 0;
	for (size_t i = 0; i < file->n_samples; i++) {
		uint64_t value = pprof_values__of(&values, file->samples[i], reader->profile);

		if (value && !read_sample(reader, file->samples[i], value, has_labels))
			return false;
	}
	return true;
}

/* Windows from before there were fields for this are known by their label, which only the agent and `top` give. */
static enum coverage coverage_of(const Pprof__Profile *file, const struct profile *profile)
{
	if (file->has_whole_runs)
		return COVERS_RUNS;
	return file->is_span ||
			       (profile->label_sets->len && label_set__find(profile__labels(profile, 0), LABEL_SERVICE))
		       ? COVERS_SPAN
		       : COVERS_UNKNOWN;
}

static bool read_file(struct profile *profile, const Pprof__Profile *file, GError **error)
{
	g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) mappings = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) locations = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree struct location *all_locations = g_new0(struct location, file->n_locations);
	struct reader reader = {.profile = profile,
				.file = file,
				.strings = strings,
				.mappings = mappings,
				.functions = functions,
				.locations = locations,
				.frames = frames,
				.error = error};

	g_ptr_array_set_size(strings, (int)file->n_strings);
	for (size_t i = 0; i < file->n_mappings; i++)
		g_hash_table_insert(mappings, (void *)file->mappings[i]->id, file->mappings[i]);
	for (size_t i = 0; i < file->n_functions; i++)
		g_hash_table_insert(functions, (void *)file->functions[i]->id, file->functions[i]);
	for (size_t i = 0; i < file->n_locations; i++) {
		all_locations[i].message = file->locations[i];
		g_hash_table_insert(locations, (void *)file->locations[i]->id, &all_locations[i]);
	}
	profile->start_ns = MAX(file->time_ns, 0);
	profile->duration_ns = MAX(file->duration_ns, 0);
	profile->title = file->title ? g_strdup(string_at(&reader, file->title)) : NULL;
	profile->host = file->host ? g_strdup(string_at(&reader, file->host)) : NULL;
	profile->filter = file->filter ? g_strdup(string_at(&reader, file->filter)) : NULL;
	profile->filtered_out = file->filter ? (double)file->filtered_out : 0;
	profile->recordings = file->recordings;
	if (!check_frames(&reader) || !read_samples(&reader))
		return false;
	profile->coverage = coverage_of(file, profile);
	return !reader.has_bad_string || input__refuse(error, "it refers to a string that it lacks");
}

bool pprof__read(struct profile *profile, const uint8_t *bytes, size_t size, GError **error)
{
	g_autoptr(GPtrArray) blocks = g_ptr_array_new_with_free_func(g_free);
	struct arena arena = {.blocks = blocks};
	ProtobufCAllocator allocator = {.alloc = allocate, .free = keep, .allocator_data = &arena};
	const Pprof__Profile *file = pprof__profile__unpack(&allocator, size, bytes);

	if (file)
		return read_file(profile, file, error);
	if (arena.used > MAX_UNPACKED_MIB * MIB)
		return input__refuse(error, "it unpacks to more than the limit of %d MiB", MAX_UNPACKED_MIB);
	return input__refuse(error, "it is neither folded text nor a whole pprof profile");
}
