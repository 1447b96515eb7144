/* SPDX-License-Identifier: MIT */
/*
 * pprof: a gzipped protocol buffer, as in pprof.proto. Its fields can come in any order, so samples, locations and
 * functions are compressed as they are written, and a large one is never whole in memory.
 */
#include "format/format.h"
#include "format/gzip.h"
#include "format/wire.h"
#include "profile/filter.h"

/* Most windows of the agent are smaller, and are compressed in one go. */
#define PENDING_BYTES (512 << 10)

/* The numbers of the fields. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING
};
enum {
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_TITLE = 1001,
	PROFILE_HOST,
	PROFILE_FILTER,
	PROFILE_FILTERED_OUT,
	PROFILE_IS_SPAN,
	PROFILE_HAS_WHOLE_RUNS,
	PROFILE_RECORDINGS
};
enum {
	VALUE_TYPE = 1,
	VALUE_UNIT
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT
};
enum {
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS
};
enum {
	MAPPING_HAS_INLINED_FRAMES = 10,
	MAPPING_MODULE_NAME = 1001
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4,
	FUNCTION_KIND = 1001,
	FUNCTION_IMPORT_PATH,
	FUNCTION_WHOLE_PATH
};

struct writer {
	struct wire pending;
	struct gzip_writer gzip;
	GHashTable *string_indexes; /* by address, since a profile keeps each file and label once */
	GPtrArray *strings;
	GPtrArray *own_strings;  /* the rest are the profile's */
	GHashTable *mapping_ids; /* by module */
	struct wire *labels;     /* by set, as in a sample */
};

/* Of one of the profile's own lists. */
static void end_element(struct writer *writer, size_t start)
{
	wire__end(&writer->pending, start);
	if (writer->pending.size < PENDING_BYTES)
		return;
	gzip_writer__add(&writer->gzip, writer->pending.bytes, writer->pending.size);
	writer->pending.size = 0;
}

/* The text must last as long as the writer. Names of functions rarely repeat, and are not looked up first. */
static uint32_t add_string(struct writer *writer, const char *text)
{
	if (!text || !*text)
		return 0;
	g_ptr_array_add(writer->strings, (void *)text);
	return writer->strings->len - 1;
}

static uint32_t string_index(struct writer *writer, const char *text)
{
	uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(writer->string_indexes, text));

	if (!index && (index = add_string(writer, text)))
		g_hash_table_insert(writer->string_indexes, (void *)text, GUINT_TO_POINTER(index));
	return index;
}

static void write_text(struct writer *writer, unsigned field, const char *text)
{
	wire__number(&writer->pending, field, string_index(writer, text));
}

static const struct wire *labels_of(struct writer *writer, const struct profile *profile, uint32_t index)
{
	const struct label_set *set = profile__labels(profile, index);
	struct wire *wire = &writer->labels[index];

	if (wire->size)
		return wire;
	for (unsigned i = 0; i < set->count; i++) {
		size_t label = wire__begin(wire, SAMPLE_LABEL);

		wire__number(wire, LABEL_KEY, string_index(writer, set->labels[i].key));
		wire__number(wire, LABEL_TEXT, string_index(writer, set->labels[i].value));
		wire__end(wire, label);
	}
	return wire;
}

/* There are two values, the count and the time, of which a profile may have just one. */
static void write_sample(struct writer *writer, const struct profile *profile, uint32_t leaf, uint64_t count,
			 const struct wire *labels)
{
	struct wire *wire = &writer->pending;
	size_t sample = wire__begin(wire, PROFILE_SAMPLE), list = wire__begin(wire, SAMPLE_LOCATIONS);

	for (uint32_t node = leaf; node != NO_NODE; node = profile__node(profile, node)->parent)
		wire__varint(wire, profile__node(profile, node)->frame + 1);
	wire__end(wire, list);
	list = wire__begin(wire, SAMPLE_VALUES);
	if (profile__counts_samples(profile))
		wire__varint(wire, count);
	if (profile->period)
		wire__varint(wire, count * profile->period);
	wire__end(wire, list);
	wire__copy(wire, labels->bytes, labels->size);
	end_element(writer, sample);
}

static void write_samples(struct writer *writer, const struct profile *profile)
{
	static const struct wire no_labels;

	writer->labels = g_new0(struct wire, profile->label_sets->len);
	for (uint32_t i = 0; i < profile->samples->len; i++) {
		const struct labelled_sample *sample = &g_array_index(profile->samples, struct labelled_sample, i);

		write_sample(writer, profile, sample->node, sample->value, labels_of(writer, profile, sample->labels));
	}
	for (uint32_t leaf = 0; !profile->samples->len && leaf < profile->nodes->len; leaf++) {
		if (profile__node(profile, leaf)->self)
			write_sample(writer, profile, leaf, profile__node(profile, leaf)->self, &no_labels);
	}
	for (uint32_t i = 0; i < profile->label_sets->len; i++)
		g_free(writer->labels[i].bytes);
	g_clear_pointer(&writer->labels, g_free);
}

/* Every mapping says that its locations are named already, so that no reader looks for a binary to name them from. */
static uint32_t mapping_id(struct writer *writer, const struct function *function)
{
	static const struct module python = {.path = "python"}, kernel = {.path = "[kernel]"};
	const struct module *module = function->module                ? function->module
				      : function->kind == KIND_KERNEL ? &kernel
								      : &python;
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->mapping_ids, module));
	size_t mapping;

	if (id)
		return id;
	id = g_hash_table_size(writer->mapping_ids) + 1;
	g_hash_table_insert(writer->mapping_ids, (void *)module, GUINT_TO_POINTER(id));
	mapping = wire__begin(&writer->pending, PROFILE_MAPPING);
	wire__number(&writer->pending, MAPPING_ID, id);
	write_text(writer, MAPPING_FILE, module->path);
	write_text(writer, MAPPING_BUILD_ID, module->build_id);
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINED_FRAMES; field++)
		wire__number(&writer->pending, field, TRUE);
	write_text(writer, MAPPING_MODULE_NAME, module->name);
	end_element(writer, mapping);
	return id;
}

static void write_locations(struct writer *writer, const struct profile *profile)
{
	struct wire *wire = &writer->pending;

	for (uint32_t i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile__frame(profile, i);
		uint32_t mapping = mapping_id(writer, profile__function(profile, frame->function));
		size_t location = wire__begin(wire, PROFILE_LOCATION), line;

		wire__number(wire, LOCATION_ID, i + 1);
		wire__number(wire, LOCATION_MAPPING, mapping);
		line = wire__begin(wire, LOCATION_LINE);
		wire__number(wire, LINE_FUNCTION, frame->function + 1);
		wire__number(wire, LINE_NUMBER, (int64_t)frame->line);
		wire__end(wire, line);
		end_element(writer, location);
	}
}

/* A function has no system name: with one, pprof would demangle it, and take <module> for a C++ template. */
static void write_functions(struct writer *writer, const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *known = profile__function(profile, i);
		size_t function = wire__begin(&writer->pending, PROFILE_FUNCTION);
		char *longer_name = known->kind == KIND_KERNEL ? function__name(known) : NULL;

		g_ptr_array_add(writer->own_strings, longer_name);
		wire__number(&writer->pending, FUNCTION_ID, i + 1);
		wire__number(&writer->pending, FUNCTION_NAME, add_string(writer, longer_name ?: known->name));
		write_text(writer, FUNCTION_FILE, known->source ?: known->file);
		write_text(writer, FUNCTION_WHOLE_PATH, known->path);
		write_text(writer, FUNCTION_IMPORT_PATH, known->import_path);
		write_text(writer, FUNCTION_KIND, frame_kind__name(known->kind));
		end_element(writer, function);
	}
}

static void write_value_type(struct writer *writer, unsigned field, const char *type, const char *unit)
{
	size_t start = wire__begin(&writer->pending, field);

	write_text(writer, VALUE_TYPE, type);
	write_text(writer, VALUE_UNIT, unit);
	end_element(writer, start);
}

static void write_rest(struct writer *writer, const struct profile *profile)
{
	const char *measure = sample_types[profile->sample_type].name;
	g_autofree char *comment = filter__describe(profile);
	struct wire *wire = &writer->pending;

	if (profile__counts_samples(profile))
		write_value_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
	if (profile->period)
		write_value_type(writer, PROFILE_SAMPLE_TYPE, measure, "nanoseconds");
	wire__number(wire, PROFILE_TIME, profile->start_ns);
	wire__number(wire, PROFILE_DURATION, profile->duration_ns);
	write_value_type(writer, PROFILE_PERIOD_TYPE, measure, "nanoseconds");
	wire__number(wire, PROFILE_PERIOD, profile->period);
	write_text(writer, PROFILE_TITLE, profile->title);
	write_text(writer, PROFILE_HOST, profile->host);
	wire__number(wire, PROFILE_COMMENT, add_string(writer, comment));
	write_text(writer, PROFILE_FILTER, profile->filter);
	wire__number(wire, PROFILE_FILTERED_OUT, (uint64_t)MIN(profile->filtered_out + 0.5, (double)INT64_MAX));
	wire__number(wire, PROFILE_IS_SPAN, profile->coverage == COVERS_SPAN);
	wire__number(wire, PROFILE_HAS_WHOLE_RUNS, profile->coverage == COVERS_RUNS);
	wire__number(wire, PROFILE_RECORDINGS, profile->recordings);
	for (uint32_t i = 0; i < writer->strings->len; i++) {
		size_t start = wire__begin(wire, PROFILE_STRING);

		wire__copy(wire, writer->strings->pdata[i], strlen(writer->strings->pdata[i]));
		end_element(writer, start);
	}
}

static int write_with(enum gzip_effort effort, const struct profile *profile, FILE *stream)
{
	g_autoptr(GHashTable) string_indexes = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) mapping_ids = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) strings = g_ptr_array_new();
	g_autoptr(GPtrArray) own_strings = g_ptr_array_new_with_free_func(g_free);
	struct writer writer = {.gzip = {.stream = stream, .effort = effort},
				.string_indexes = string_indexes,
				.strings = strings,
				.own_strings = own_strings,
				.mapping_ids = mapping_ids};

	g_ptr_array_add(strings, "");
	write_samples(&writer, profile);
	write_locations(&writer, profile);
	write_functions(&writer, profile);
	write_rest(&writer, profile);
	gzip_writer__finish(&writer.gzip, writer.pending.bytes, writer.pending.size);
	g_free(writer.pending.bytes);
	return 0;
}

int pprof__write(const struct profile *profile, FILE *stream)
{
	return write_with(GZIP_THOROUGH, profile, stream);
}

static int write_quickly(const struct profile *profile, FILE *stream)
{
	return write_with(GZIP_QUICK, profile, stream);
}

GBytes *pprof__encode(const struct profile *profile)
{
	GBytes *bytes = format__encode(profile, write_quickly, SIZE_MAX);

	if (!bytes)
		g_error("out of memory");
	return bytes;
}
