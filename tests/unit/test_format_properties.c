/* SPDX-License-Identifier: MIT */
#include "property.h"

#include <jansson.h>
#include <string.h>

#include "../invariants/faults.h"
#include "../invariants/random_profile.h"
#include "../invariants/stacks.h"
#include "profile/merge.h"
#include "profile/timeline.h"
#include "profile/views.h"
#include "util/clock.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

static struct profile *some_profile(GRand *random)
{
	struct profile *profile = random_profile(random, g_rand_int_range(random, 1, 30));

	/* As for `krait report`. */
	if (g_rand_boolean(random))
		g_clear_pointer(&profile->timeline, timeline__free);
	return profile;
}

static char *written(const struct profile *profile, format_writer *write)
{
	g_autoptr(GBytes) bytes = format__encode(profile, write, SIZE_MAX);

	return g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* The value that the text begins with. */
static json_t *parse(const char *text)
{
	json_t *value = text ? json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, NULL) : NULL;

	assert_non_null(value);
	return value;
}

static json_int_t integer_at(const json_t *object, const char *key)
{
	assert_true(json_is_integer(json_object_get(object, key)));
	return json_integer_value(json_object_get(object, key));
}

static bool has_text(const json_t *object, const char *key, const char *text)
{
	return g_strcmp0(json_string_value(json_object_get(object, key)), text) == 0;
}

PROPERTY(pprof_gives_back_all_that_it_was_given, 100)
{
	auto_free(profile) *profile = some_profile(random);

	assert_sound(faults__of_profile(profile));
	assert_sound(faults__through_pprof(profile));
}

/* Their lengths take one, two and three bytes, and the whole is too large to be compressed in one go. */
TEST(pprof_gives_back_stacks_and_names_of_every_length)
{
	auto_free(profile) *profile = profile__new();
	g_autoptr(GString) name = g_string_new("f");
	uint32_t node = NO_NODE;

	profile->period = NS_PER_MS;
	for (int32_t depth = 1; depth <= 9000; depth++) {
		struct function function = {.kind = KIND_PYTHON, .name = name->str, .file = "deep.py"};

		node = profile__intern_node(profile, node, profile__intern(profile, &function, depth));
		if (depth <= 200 || depth % 100 == 0)
			profile__add(profile, node, depth);
		if (depth <= 200)
			g_string_append_c(name, 'f');
	}
	assert_sound(faults__through_pprof(profile));
}

PROPERTY(folded_text_gives_back_every_stack_with_its_kinds_and_lines, 100)
{
	auto_free(profile) *profile = some_profile(random);
	auto_free(profile) *shown = views__add(NULL, profile, (struct view_options){0});
	auto_free(profile) *read = stacks__through(profile, folded__write);
	g_autofree char *expected = stacks__describe(shown);

	assert_non_null(read);
	assert_int_equal(read->total, profile->total);
	assert_text(stacks__describe(read), expected);
}

/* Returns the time for which some frame is open. */
static json_int_t check_events_nest(const json_t *events, size_t frames)
{
	g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(json_int_t));
	json_int_t busy = 0, now = 0;

	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i);
		json_int_t at = integer_at(event, "at"), frame = integer_at(event, "frame");

		assert_true(at >= now && (size_t)frame < frames);
		busy += open->len ? at - now : 0;
		now = at;
		if (has_text(event, "type", "O")) {
			g_array_append_val(open, frame);
			continue;
		}
		assert_true(open->len && g_array_index(open, json_int_t, open->len - 1) == frame);
		g_array_set_size(open, open->len - 1);
	}
	assert_int_equal(open->len, 0);
	return busy;
}

PROPERTY(speedscope_events_nest_and_cover_the_total, 100)
{
	auto_free(profile) *profile = some_profile(random);
	g_autofree char *text = written(profile, speedscope__write);
	g_autoptr(json_t) file = parse(text);
	const json_t *tracks = json_object_get(file, "profiles");
	size_t frames = json_array_size(json_object_get(json_object_get(file, "shared"), "frames"));
	json_int_t busy = 0;

	for (size_t i = 0; i < json_array_size(tracks); i++)
		busy += check_events_nest(json_object_get(json_array_get(tracks, i), "events"), frames);
	assert_int_equal(busy, profile->total * profile->period);
}

PROPERTY(outermost_trace_events_cover_the_total, 100)
{
	auto_free(profile) *profile = some_profile(random);
	g_autofree char *text = written(profile, trace_events__write);
	g_autoptr(json_t) file = parse(text);
	const json_t *events = json_object_get(file, "traceEvents");
	json_int_t total_us = (json_int_t)(profile->total * profile->period / NS_PER_US), us = 0, count = 0, end = 0;

	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i);

		if (has_text(event, "ph", "M")) {
			end = 0;
		} else if (integer_at(event, "ts") >= end) {
			end = integer_at(event, "ts") + integer_at(event, "dur");
			us += integer_at(event, "dur");
			count++;
		} else {
			assert_true(integer_at(event, "ts") + integer_at(event, "dur") <= end);
		}
	}
	/* Each is rounded to microseconds. */
	assert_true(ABS(us - total_us) <= count);
}

PROPERTY(the_flame_graph_holds_the_total_and_no_markup, 50)
{
	auto_free(profile) *profile = some_profile(random);
	g_autofree char *page = written(profile, html__write);
	char *data = strstr(page, "{\"title\":");
	g_autoptr(json_t) parsed = NULL;
	const json_t *values;
	json_int_t total = 0;

	assert_non_null(data);
	*strchrnul(data, '<') = '\0';
	parsed = parse(data);
	values = json_object_get(json_object_get(parsed, "nodes"), "self");
	for (size_t i = 0; i < json_array_size(values); i++)
		total += json_integer_value(json_array_get(values, i));
	assert_int_equal(total, profile->total);
	assert_true(has_text(parsed, "title", profile->title));
}

PROPERTY(the_table_does_not_depend_on_the_order_in_which_frames_were_met, 100)
{
	auto_free(profile) *profile = some_profile(random);
	auto_free(profile) *reversed = profile__new();
	g_autofree char *expected = written(profile, table__write), *text = NULL;

	for (uint32_t i = profile->frames->len; i-- > 0;) {
		const struct frame *frame = profile__frame(profile, i);

		profile__intern(reversed, profile__function(profile, frame->function), frame->line);
	}
	assert_int_equal(profile__merge(reversed, profile), MERGED);
	text = written(reversed, table__write);
	assert_string_equal(strchr(text, '\n'), strchr(expected, '\n'));
}

PROPERTY(self_shares_in_the_table_make_a_whole, 100)
{
	auto_free(profile) *profile = some_profile(random);
	g_autofree char *text = written(profile, table__write);
	g_auto(GStrv) rows = g_strsplit(strchr(strstr(text, "EVERY FUNCTION"), '\n'), "\n", -1);
	double percent = 0;

	for (char **row = rows; *row; row++)
		percent += g_ascii_strtod(*row, NULL);
	/* Each is rounded to a tenth. */
	assert_true(ABS(percent - 100) <= 0.05 * g_strv_length(rows));
}

TEST(encoding_stops_at_its_limit)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct profile *profile = some_profile(random);
	g_autofree char *text = written(profile, folded__write);
	g_autoptr(GBytes) fitting = format__encode(profile, folded__write, strlen(text));

	assert_non_null(fitting);
	assert_null(format__encode(profile, folded__write, strlen(text) - 1));
	profile__free(profile);
}
