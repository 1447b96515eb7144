/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "format/format.h"
#include "output/destinations.h"
#include "profile/slices.h"

#define PERIOD 10

static struct profile *new_profile(enum sample_type sample_type)
{
	struct profile *profile = profile__new();

	profile->title = g_strdup("test");
	profile->sample_type = sample_type;
	profile->period = PERIOD;
	profile->timeline = timeline__new();
	for (uint32_t tid = 1; tid <= 2; tid++)
		timeline__add_thread(profile->timeline, tid, &(struct timeline_thread){1, tid, "python", "main"});
	return profile;
}

/* A frame of `stack` is a letter and a line, as in "a1b2". */
static void add(struct profile *profile, uint32_t thread, const char *stack, uint64_t start, uint64_t duration)
{
	struct function process = {.kind = KIND_PROCESS, .name = "python", .file = ""};
	uint32_t node = profile__intern_node(profile, NO_NODE, profile__intern(profile, &process, 0));

	for (; *stack; stack += 2) {
		struct function function = {.kind = KIND_PYTHON, .name = (char[]){*stack, 0}, .file = "x.py"};

		node = profile__intern_node(profile, node, profile__intern(profile, &function, stack[1] - '0'));
	}
	timeline__add(profile->timeline, &(struct span){start, duration, node, thread});
}

struct listing {
	const struct profile *profile;
	GString *text;
};

static void list_track(void *context, const struct timeline_thread *thread)
{
	g_string_append_printf(((struct listing *)context)->text, "[%u]", thread->tid);
}

static void list_slice(void *context, const struct slice *slice)
{
	struct listing *listing = context;

	g_string_append_printf(listing->text, " %.*s%s %" PRIu64 "-%" PRIu64, (int)slice->depth, "......",
			       profile__function_at(listing->profile, slice->node)->name, slice->start, slice->end);
}

/* Frees the profile. */
static char *list(struct profile *profile)
{
	struct listing listing = {profile, g_string_new(NULL)};

	slices__visit(profile, &(struct slice_visitor){.begin_track = list_track, .slice = list_slice}, &listing);
	profile__free(profile);
	return g_string_free(listing.text, FALSE);
}

static json_t *written(const struct profile *profile, format_writer *write)
{
	FILE *stream = tmpfile();
	json_t *data;

	write(profile, stream);
	assert_int_equal(fseek(stream, 0, SEEK_SET), 0);
	data = json_loadf(stream, 0, NULL);
	fclose(stream);
	assert_non_null(data);
	return data;
}

TEST(samples_join_despite_jitter_and_part_at_a_gap)
{
	struct profile *profile = new_profile(SAMPLE_TYPE_CPU);

	add(profile, 0, "a1b1", 40, PERIOD);
	add(profile, 1, "c1", 5, PERIOD);
	add(profile, 0, "a1b1", 0, PERIOD);
	add(profile, 0, "a1b1", 12, PERIOD);
	add(profile, 0, "a1", 18, PERIOD);
	assert_text(list(profile), "[1] a 0-28 .b 0-22 a 40-50 .b 40-50[2] c 5-15");
}

TEST(a_function_outlasts_its_line_and_its_callee_does_not)
{
	struct profile *profile = new_profile(SAMPLE_TYPE_CPU);

	add(profile, 0, "a1b1", 0, PERIOD);
	add(profile, 0, "a1b2", 10, PERIOD);
	add(profile, 0, "a2b2", 20, PERIOD);
	add(profile, 0, "c1b2", 30, PERIOD);
	assert_text(list(profile), "[1] a 0-30 .b 0-20 .b 20-30 c 30-40 .b 30-40");
}

TEST(traced_calls_stay_apart_and_nest)
{
	struct profile *profile = new_profile(SAMPLE_TYPE_TRACED);

	add(profile, 0, "m1a1b1", 0, 4);
	add(profile, 0, "m1a1b1", 4, 5);
	add(profile, 0, "m1a1", 0, 9);
	add(profile, 0, "m2a1", 9, 1);
	assert_text(list(profile), "[1] a 0-9 .b 0-4 .b 4-9 a 9-10");
}

TEST(trace_events_give_callers_and_what_was_dropped)
{
	struct profile *profile = new_profile(SAMPLE_TYPE_TRACED);
	const char *caller;
	double start, duration;
	int dropped;
	json_t *data;

	add(profile, 0, "m7a1", 1001, 2500);
	profile->timeline->dropped = 3;
	data = written(profile, trace_events__write);
	assert_int_equal(json_unpack(data, "{s[{}{}{sfsfs{ss}}!]s{si}}", "traceEvents", "ts", &start, "dur", &duration,
				     "args", "caller", &caller, "otherData", "dropped_events", &dropped),
			 0);
	assert_true(start == 1.001 && duration == 2.5);
	assert_string_equal(caller, "m (x.py:7)");
	assert_int_equal(dropped, 3);
	json_decref(data);
	profile__free(profile);
}

TEST(what_was_dropped_is_said)
{
	struct profile *profile = new_profile(SAMPLE_TYPE_CPU);
	g_autoptr(GPtrArray) paths = g_ptr_array_new();
	int saved = dup(STDERR_FILENO);
	bool is_written;
	struct destinations *destinations;
	FILE *said = tmpfile();
	char text[BUFSIZ] = "";

	g_ptr_array_add(paths, "/dev/null");
	destinations = destinations__open(paths, "trace", false, NULL);
	profile->timeline->dropped = 3;
	dup2(fileno(said), STDERR_FILENO);
	is_written = destinations__write(destinations, profile);
	dup2(saved, STDERR_FILENO);
	assert_true(is_written);
	assert_true(pread(fileno(said), text, sizeof(text) - 1, 0) > 0);
	assert_non_null(strstr(text, "/dev/null lacks 3 events"));
	close(saved);
	fclose(said);
	destinations__free(destinations);
	profile__free(profile);
}

TEST(speedscope_time_never_runs_backwards)
{
	struct profile *profile = new_profile(SAMPLE_TYPE_TRACED);
	int at[4];
	json_t *data;

	add(profile, 0, "a1", 0, 5);
	add(profile, 0, "b1", 3, 5);
	data = written(profile, speedscope__write);
	assert_int_equal(json_unpack(data, "{s[{s[{si}{si}{si}{si}!]}]}", "profiles", "events", "at", &at[0], "at",
				     &at[1], "at", &at[2], "at", &at[3]),
			 0);
	assert_memory_equal(at, ((int[]){0, 3, 8, 8}), sizeof(at));
	json_decref(data);
	profile__free(profile);
}
