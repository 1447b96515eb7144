/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <string.h>

#include "../invariants/stacks.h"
#include "profile/comparison.h"
#include "profile/timeline.h"
#include "profile/unnamed.h"
#include "profile/views.h"

static struct profile *profile_of(const char *folded)
{
	return stacks__read(folded, strlen(folded), NULL);
}

static char *text_of(const struct profile *profile)
{
	g_autoptr(GBytes) bytes = format__encode(profile, folded__write, SIZE_MAX);
	g_autofree char *text = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));

	return stacks__sort_lines(text);
}

#define assert_stacks(profile, lines)                                   \
	do {                                                            \
		g_autofree char *expected_ = stacks__sort_lines(lines); \
		assert_text(text_of(profile), expected_);               \
	} while (0)

TEST(a_run_of_addresses_in_one_library_becomes_one_frame)
{
	auto_free(profile) *profile = profile_of("f (a.py:1);0x10 (libz.so.1);0x20 (libz.so.1) 1\n"
						 "f (a.py:1);0x30 (libz.so.1);[libz.so.1] 2\n"
						 "f (a.py:1);0x10 (libz.so.1);0x10 (libc.so.6);0x40 (libz.so.1) 4\n"
						 "f (a.py:1);0x10 (libz.so.1);crc32 (libz.so.1);0x20 (libz.so.1) 8\n"
						 "f (a.py:1);f (a.py:1);0xg (libz.so.1);0x1 (a.py:2);0x5 16\n");
	auto_free(profile) *folded = unnamed__fold(profile);

	assert_stacks(folded, "f (a.py:1);[libz.so.1] 3\n"
			      "f (a.py:1);[libz.so.1];[libc.so.6];[libz.so.1] 4\n"
			      "f (a.py:1);[libz.so.1];crc32 (libz.so.1);[libz.so.1] 8\n"
			      "f (a.py:1);f (a.py:1);0xg (libz.so.1);0x1 (a.py:2);[unknown] 16\n");
	assert_null(unnamed__fold(folded));
}

TEST(folded_text_tells_a_library_from_a_marker)
{
	static const enum frame_kind kinds[] = {KIND_PROCESS, KIND_NATIVE, KIND_NATIVE, KIND_NATIVE,
						KIND_MARKER,  KIND_MARKER, KIND_MARKER};
	auto_free(profile) *profile =
		profile_of("uwsgi;[uwsgi];[python3.11];[my lib.so];[torn];[garbage collection];[off-CPU] 1\n");

	assert_int_equal(profile->nodes->len, G_N_ELEMENTS(kinds));
	for (uint32_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		assert_int_equal(profile__function_at(profile, i)->kind, kinds[i]);
		assert_int_equal(function__is_unnamed(profile__function_at(profile, i)), kinds[i] == KIND_NATIVE);
	}
}

TEST(both_sides_of_a_comparison_are_folded_alike)
{
	auto_free(profile) *now = profile_of("f (a.py);0x10 (libz.so.1);0x20 (libz.so.1) 3\ng (a.py) 1\n");
	auto_free(profile) *base = profile_of("f (a.py);0x77 (libz.so.1) 1\ng (a.py) 3\n");
	auto_free(profile) *comparison = comparison__new(now, base, BASIS_SHARES);
	auto_free(profile) *folded = unnamed__fold(comparison);

	assert_stacks(folded, "f (a.py);[libz.so.1] 1 3\ng (a.py) 3 1\n");
}

TEST(folding_keeps_the_labels_and_the_timeline)
{
	auto_free(profile) *profile = profile__new(), *folded = NULL;
	uint32_t node = NO_NODE;

	profile->timeline = timeline__new();
	timeline__add_thread(profile->timeline, 7, &(struct timeline_thread){1, 2, "python", "main"});
	for (const char *const *name = (const char *[]){"0x1", "0x2", NULL}; *name; name++) {
		struct function function = {.kind = KIND_NATIVE, .name = *name, .file = "libz.so.1"};

		node = profile__intern_node(profile, node, profile__intern(profile, &function, 0));
		profile__add_labelled(profile, node, profile__intern_labels(profile, &(struct label){"k", *name}, 1),
				      1);
		timeline__add(profile->timeline, &(struct span){.start_ns = node, .duration_ns = 1, .node = node});
	}
	folded = unnamed__fold(profile);
	assert_int_equal(folded->nodes->len, 1);
	assert_int_equal(folded->samples->len, 2);
	assert_string_equal(label_set__find(profile__labels(folded, profile__sample(folded, 1).labels), "k"), "0x2");
	assert_int_equal(g_array_index(folded->timeline->spans, struct span, 1).start_ns, 1);
	assert_int_equal(g_array_index(folded->timeline->spans, struct span, 1).node, 0);
	assert_string_equal(g_array_index(folded->timeline->threads, struct timeline_thread, 0).name, "main");
}

TEST(markers_of_work_outlast_the_native_frames)
{
	auto_free(profile) *profile =
		profile_of("python a.py;f (a.py);[python3];[garbage collection];[python3];g (a.py);[GIL wait] 1\n"
			   "python a.py;f (a.py);[worker threads];dgemm (libblas.so);[native stack incomplete] 2\n"
			   "python a.py;[interpreter shutdown];[garbage collection];free (libc.so.6) 4\n");
	auto_free(profile) *view = views__add(NULL, profile, (struct view_options){.drop_native = true});

	assert_stacks(view, "python a.py;f (a.py);[garbage collection];g (a.py) 1\n"
			    "python a.py;f (a.py);[worker threads] 2\n"
			    "python a.py;[interpreter shutdown];[garbage collection] 4\n");
}
