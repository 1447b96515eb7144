/* SPDX-License-Identifier: MIT */
#include "format/otlp.h"

#include <stdbool.h>
#include <string.h>

#include "otlp.pb-c.h"
#include "profile/labels.h"

#define PROFILE_ID_BYTES 16
#define TRACE_ID_BYTES 16
#define SPAN_ID_BYTES 8

/* The names that OpenTelemetry's semantic conventions have for krait's labels. Any other label keeps its own. */
static const struct convention {
	const char *label;
	const char *attribute;
	bool is_of_sample;
	bool is_number;
} conventions[] = {
	{.label = LABEL_HOST, .attribute = "host.name"},
	{.label = LABEL_SERVICE, .attribute = "service.name"},
	{.label = LABEL_CONTAINER_ID, .attribute = "container.id"},
	{.label = LABEL_POD_UID, .attribute = "k8s.pod.uid"},
	{.label = LABEL_PYTHON_VERSION, .attribute = "process.runtime.version"},
	{.label = LABEL_PID, .attribute = "process.pid", .is_of_sample = true, .is_number = true},
	{.label = LABEL_TID, .attribute = "thread.id", .is_of_sample = true, .is_number = true},
	{.label = LABEL_THREAD, .attribute = "thread.name", .is_of_sample = true},
	{.label = LABEL_GIL, .attribute = LABEL_GIL, .is_of_sample = true},
	{.label = LABEL_STATE, .attribute = LABEL_STATE, .is_of_sample = true},
};

/* Distinct rows, in the order of their first use. */
struct table {
	GHashTable *indexes; /* by GBytes */
	GArray *rows;        /* of ProtobufCBinaryData, which point into the keys */
};

enum {
	MAPPINGS,
	LOCATIONS,
	FUNCTIONS,
	LINKS,
	STRINGS,
	ATTRIBUTES,
	STACKS,
	TABLE_COUNT
};

struct resource {
	Otlp__ResourceProfiles profiles;
	Otlp__Resource resource;
	Otlp__ScopeProfiles scope;
	Otlp__Profile profile;
	Otlp__ScopeProfiles *scopes[1];
	Otlp__Profile *profile_list[1];
	uint8_t id[PROFILE_ID_BYTES];
	GPtrArray *samples;
};

/* What a set of labels comes to. */
struct origin {
	struct resource *resource;
	int32_t attributes[G_N_ELEMENTS(conventions)];
	size_t attribute_count;
};

struct encoder {
	const struct profile *profile;
	struct table tables[TABLE_COUNT];
	int32_t *locations;     /* by frame; 0 until it is used */
	struct origin *origins; /* by set of labels; without a resource until it is used */
	GHashTable *resources;  /* by packed attributes */
	GPtrArray *resource_list;
	GPtrArray *garbage; /* for g_free() */
	Otlp__ValueType sample_type, period_type;
	Otlp__Scope scope;
};

static GBytes *pack(const ProtobufCMessage *message)
{
	uint8_t *bytes = g_malloc(protobuf_c_message_get_packed_size(message) + 1);

	return g_bytes_new_take(bytes, protobuf_c_message_pack(message, bytes));
}

/* A copy that lasts as long as the encoder. */
static void *keep(struct encoder *encoder, const void *data, size_t size)
{
	void *copy = g_memdup2(data, size);

	g_ptr_array_add(encoder->garbage, copy);
	return copy;
}

/* Takes `bytes`. */
static int32_t intern(struct table *table, GBytes *bytes)
{
	ProtobufCBinaryData row;
	void *index;

	if (g_hash_table_lookup_extended(table->indexes, bytes, NULL, &index)) {
		g_bytes_unref(bytes);
		return GPOINTER_TO_INT(index);
	}
	row.data = (uint8_t *)g_bytes_get_data(bytes, &row.len);
	g_hash_table_insert(table->indexes, bytes, GINT_TO_POINTER(table->rows->len));
	g_array_append_val(table->rows, row);
	return (int32_t)table->rows->len - 1;
}

static int32_t string_index(struct encoder *encoder, const char *text)
{
	return intern(&encoder->tables[STRINGS], g_bytes_new_take(g_strdup(text), strlen(text)));
}

static Otlp__Value value_of(const char *text, bool is_number)
{
	Otlp__Value value = OTLP__VALUE__INIT;
	gint64 number;

	if (is_number && g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &number, NULL)) {
		value.kind_case = OTLP__VALUE__KIND_NUMBER;
		value.number = number;
	} else {
		value.kind_case = OTLP__VALUE__KIND_TEXT;
		value.text = (char *)text;
	}
	return value;
}

static int32_t attribute_index(struct encoder *encoder, const char *key, const char *text, bool is_number)
{
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;
	Otlp__Value value = value_of(text, is_number);

	attribute.key = string_index(encoder, key);
	attribute.value = &value;
	return intern(&encoder->tables[ATTRIBUTES], pack(&attribute.base));
}

static int32_t mapping_index(struct encoder *encoder, const struct module *module)
{
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;
	int32_t build_id;

	if (!module)
		return 0;
	mapping.file = string_index(encoder, module->path);
	if (*module->build_id) {
		build_id = attribute_index(encoder, "process.executable.build_id.gnu", module->build_id, false);
		mapping.n_attributes = 1;
		mapping.attributes = &build_id;
	}
	return intern(&encoder->tables[MAPPINGS], pack(&mapping.base));
}

static int32_t function_index(struct encoder *encoder, const struct function *known)
{
	g_autofree char *name = function__name(known);
	Otlp__Function function = OTLP__FUNCTION__INIT;

	function.name = string_index(encoder, name);
	function.file = string_index(encoder, known->source ?: known->file);
	return intern(&encoder->tables[FUNCTIONS], pack(&function.base));
}

static const char *frame_type(enum frame_kind kind)
{
	switch (kind) {
	case KIND_PYTHON:
		return "cpython";
	case KIND_CYTHON:
	case KIND_NATIVE:
		return "native";
	case KIND_KERNEL:
		return "kernel";
	default:
		return NULL;
	}
}

static int32_t location_index(struct encoder *encoder, uint32_t index)
{
	const struct frame *frame = profile__frame(encoder->profile, index);
	const struct function *function = profile__function(encoder->profile, frame->function);
	Otlp__Location location = OTLP__LOCATION__INIT;
	Otlp__Line line = OTLP__LINE__INIT, *lines = &line;
	int32_t type;

	if (encoder->locations[index])
		return encoder->locations[index];
	line.function = function_index(encoder, function);
	line.line = frame->line;
	location.mapping = mapping_index(encoder, function->module);
	location.n_lines = 1;
	location.lines = &lines;
	if (frame_type(function->kind)) {
		type = attribute_index(encoder, "profile.frame.type", frame_type(function->kind), false);
		location.n_attributes = 1;
		location.attributes = &type;
	}
	encoder->locations[index] = intern(&encoder->tables[LOCATIONS], pack(&location.base));
	return encoder->locations[index];
}

static int32_t stack_index(struct encoder *encoder, uint32_t leaf)
{
	g_autoptr(GArray) locations = g_array_new(FALSE, FALSE, sizeof(int32_t));
	Otlp__Stack stack = OTLP__STACK__INIT;

	for (uint32_t node = leaf; node != NO_NODE; node = profile__node(encoder->profile, node)->parent) {
		int32_t location = location_index(encoder, profile__node(encoder->profile, node)->frame);

		g_array_append_val(locations, location);
	}
	stack.n_locations = locations->len;
	stack.locations = (int32_t *)locations->data;
	return intern(&encoder->tables[STACKS], pack(&stack.base));
}

/* The same in a request that is sent again, so that a receiver can tell. */
static void make_id(const struct profile *profile, GBytes *attributes, uint8_t id[PROFILE_ID_BYTES])
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[2 * PROFILE_ID_BYTES];
	size_t size = sizeof(digest);

	g_checksum_update(checksum, (const guchar *)&profile->start_ns, sizeof(profile->start_ns));
	g_checksum_update(checksum, g_bytes_get_data(attributes, NULL), (gssize)g_bytes_get_size(attributes));
	g_checksum_get_digest(checksum, digest, &size);
	memcpy(id, digest, PROFILE_ID_BYTES);
}

static struct resource *add_resource(struct encoder *encoder, const Otlp__Resource *attributes, GBytes *packed)
{
	struct resource *added = g_new(struct resource, 1);

	*added = (struct resource){.profiles = OTLP__RESOURCE_PROFILES__INIT,
				   .resource = *attributes,
				   .scope = OTLP__SCOPE_PROFILES__INIT,
				   .profile = OTLP__PROFILE__INIT,
				   .scopes = {&added->scope},
				   .profile_list = {&added->profile},
				   .samples = g_ptr_array_new()};
	added->profiles.resource = &added->resource;
	added->profiles.n_scopes = 1;
	added->profiles.scopes = added->scopes;
	added->scope.scope = &encoder->scope;
	added->scope.n_profiles = 1;
	added->scope.profiles = added->profile_list;
	added->profile.sample_type = &encoder->sample_type;
	added->profile.period_type = &encoder->period_type;
	added->profile.period = (int64_t)encoder->profile->period;
	added->profile.time_ns = encoder->profile->start_ns;
	added->profile.duration_ns = encoder->profile->duration_ns;
	added->profile.id = (ProtobufCBinaryData){.len = PROFILE_ID_BYTES, .data = added->id};
	make_id(encoder->profile, packed, added->id);
	g_hash_table_insert(encoder->resources, g_bytes_ref(packed), added);
	g_ptr_array_add(encoder->resource_list, &added->profiles);
	return added;
}

static void free_resource(void *resource)
{
	g_ptr_array_unref(((struct resource *)resource)->samples);
	g_free(resource);
}

/* Returns one without an attribute for a label that would repeat the key which another is given. */
static struct convention convention_for(const struct label_set *set, const char *key)
{
	for (size_t i = 0; i < G_N_ELEMENTS(conventions); i++) {
		struct convention known = conventions[i];

		if (g_strcmp0(key, known.label) == 0)
			return known;
		if (g_strcmp0(key, known.attribute) == 0 && label_set__find(set, known.label))
			return (struct convention){0};
	}
	return (struct convention){.attribute = key};
}

static const struct origin *origin_of(struct encoder *encoder, uint32_t labels)
{
	const struct label_set *set = profile__labels(encoder->profile, labels);
	struct origin *origin = &encoder->origins[labels];
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	g_autoptr(GBytes) packed = NULL;

	if (origin->resource)
		return origin;
	resource.attributes = g_new(Otlp__KeyValue *, set->count);
	g_ptr_array_add(encoder->garbage, resource.attributes);
	for (unsigned i = 0; i < set->count; i++) {
		struct convention convention = convention_for(set, set->labels[i].key);
		Otlp__Value value = value_of(set->labels[i].value, false);
		Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT;

		if (!convention.attribute || (i && strcmp(set->labels[i - 1].key, set->labels[i].key) == 0))
			continue;
		if (convention.is_of_sample) {
			origin->attributes[origin->attribute_count++] =
				attribute_index(encoder, convention.attribute, value.text, convention.is_number);
		} else {
			pair.key = (char *)convention.attribute;
			pair.value = keep(encoder, &value, sizeof(value));
			resource.attributes[resource.n_attributes++] = keep(encoder, &pair, sizeof(pair));
		}
	}
	packed = pack(&resource.base);
	origin->resource = g_hash_table_lookup(encoder->resources, packed);
	if (!origin->resource)
		origin->resource = add_resource(encoder, &resource, packed);
	return origin;
}

static void add_sample(struct encoder *encoder, const struct labelled_sample *own)
{
	const struct origin *origin = origin_of(encoder, own->labels);
	const struct profile *profile = encoder->profile;
	int64_t value = (int64_t)(profile->sample_type == SAMPLE_TYPE_CPU ? own->value : own->value * profile->period);
	struct resource *resource = origin->resource;
	Otlp__Sample sample = OTLP__SAMPLE__INIT;

	sample.stack = stack_index(encoder, own->node);
	sample.n_attributes = origin->attribute_count;
	sample.attributes = (int32_t *)origin->attributes;
	sample.n_values = 1;
	sample.values = keep(encoder, &value, sizeof(value));
	g_ptr_array_add(resource->samples, keep(encoder, &sample, sizeof(sample)));
	resource->profile.n_samples = resource->samples->len;
	resource->profile.samples = (Otlp__Sample **)resource->samples->pdata;
}

static void start_tables(struct encoder *encoder)
{
	static uint8_t zeros[TRACE_ID_BYTES];
	Otlp__Link no_link = OTLP__LINK__INIT;

	/* Some readers insist on the ids' lengths. */
	no_link.trace_id = (ProtobufCBinaryData){.len = TRACE_ID_BYTES, .data = zeros};
	no_link.span_id = (ProtobufCBinaryData){.len = SPAN_ID_BYTES, .data = zeros};
	for (unsigned i = 0; i < TABLE_COUNT; i++) {
		struct table *table = &encoder->tables[i];

		table->indexes =
			g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
		table->rows = g_array_new(FALSE, FALSE, sizeof(ProtobufCBinaryData));
		intern(table, i == LINKS ? pack(&no_link.base) : g_bytes_new_static("", 0));
	}
}

/* A count of samples with a period in time is what back ends take for a CPU profile. */
static void set_types(struct encoder *encoder)
{
	otlp__value_type__init(&encoder->period_type);
	encoder->period_type.type = string_index(encoder, sample_types[encoder->profile->sample_type].name);
	encoder->period_type.unit = string_index(encoder, "nanoseconds");
	encoder->sample_type = encoder->period_type;
	if (encoder->profile->sample_type == SAMPLE_TYPE_CPU) {
		encoder->sample_type.type = string_index(encoder, "samples");
		encoder->sample_type.unit = string_index(encoder, "count");
	}
}

static GBytes *pack_request(const struct encoder *encoder)
{
	Otlp__Dictionary dictionary = OTLP__DICTIONARY__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;

#define SET_TABLE(field, table)                                  \
	dictionary.n_##field = encoder->tables[table].rows->len; \
	dictionary.field = (ProtobufCBinaryData *)encoder->tables[table].rows->data
	SET_TABLE(mappings, MAPPINGS);
	SET_TABLE(locations, LOCATIONS);
	SET_TABLE(functions, FUNCTIONS);
	SET_TABLE(links, LINKS);
	SET_TABLE(strings, STRINGS);
	SET_TABLE(attributes, ATTRIBUTES);
	SET_TABLE(stacks, STACKS);
#undef SET_TABLE
	request.n_resources = encoder->resource_list->len;
	request.resources = (Otlp__ResourceProfiles **)encoder->resource_list->pdata;
	request.dictionary = &dictionary;
	return pack(&request.base);
}

GBytes *otlp__encode(const struct profile *profile)
{
	g_autofree int32_t *locations = g_new0(int32_t, profile->frames->len);
	g_autofree struct origin *origins = g_new0(struct origin, profile->label_sets->len);
	g_autoptr(GHashTable) resources =
		g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, free_resource);
	g_autoptr(GPtrArray) resource_list = g_ptr_array_new();
	g_autoptr(GPtrArray) garbage = g_ptr_array_new_with_free_func(g_free);
	struct encoder encoder = {.profile = profile,
				  .locations = locations,
				  .origins = origins,
				  .resources = resources,
				  .resource_list = resource_list,
				  .garbage = garbage,
				  .scope = OTLP__SCOPE__INIT};
	GBytes *body;

	encoder.scope.name = "krait";
	start_tables(&encoder);
	set_types(&encoder);
	for (uint32_t i = 0; i < profile->samples->len; i++)
		add_sample(&encoder, &g_array_index(profile->samples, struct labelled_sample, i));
	body = pack_request(&encoder);
	for (unsigned i = 0; i < TABLE_COUNT; i++) {
		g_hash_table_unref(encoder.tables[i].indexes);
		g_array_unref(encoder.tables[i].rows);
	}
	return body;
}
