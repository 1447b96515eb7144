/* SPDX-License-Identifier: MIT */
#include "collect/python_frames.h"
#include "python/code_cache.h"
#include "unit.h"

/* An entry of 3.11's table that steps to the next line. */
#define NEXT_LINE 0xd8

static bool keeps_lines(struct code_cache *cache, GQueue *owner, size_t lines)
{
	g_autofree char *bytes = g_strnfill(lines, (char)NEXT_LINE);
	struct code code = {.file = g_strdup("app.py"),
			    .lines = line_table__parse(LINES_LOCATIONS, (const uint8_t *)bytes, lines, 1)};

	assert_non_null(code.lines);
	return code_cache__put(cache, owner->length, owner->length + 1, &code, owner)->lines;
}

TEST(long_line_tables_leave_room_for_usual_ones)
{
	struct code_cache *cache = code_cache__new();
	GQueue owner = G_QUEUE_INIT;

	for (size_t lines = MAX_FETCHED_LINE_TABLE_BYTES; lines >= 4096; lines /= 2) {
		while (keeps_lines(cache, &owner, lines))
			continue;
	}
	for (int i = 0; i < 100; i++)
		assert_true(keeps_lines(cache, &owner, 1000));
	code_cache__drop(cache, &owner);
	g_free(cache);
}

static const struct code *put_named(struct code_cache *cache, GQueue *owner, const char *name)
{
	const uint8_t two_lines[] = {NEXT_LINE, NEXT_LINE};
	struct code code = {.name = g_strdup(name),
			    .file = g_strdup("app.py"),
			    .lines = line_table__parse(LINES_LOCATIONS, two_lines, sizeof(two_lines), 1)};

	return code_cache__put(cache, owner->length, owner->length + 1, &code, owner);
}

TEST(long_names_get_only_so_much_memory_and_leave_usual_ones_whole)
{
	g_autoptr(GString) long_name = g_string_new("x");
	struct code_cache *cache = code_cache__new();
	GQueue owner = G_QUEUE_INIT;
	const struct code *usual, *last;

	while (long_name->len < 8190)
		g_string_append(long_name, "é");
	do
		last = put_named(cache, &owner, long_name->str);
	while (owner.length < 20000 && g_str_equal(last->name, long_name->str));
	assert_in_range(owner.length, 16000, 16384);
	assert_int_equal(strlen(last->name), 254);
	assert_true(g_str_has_suffix(last->name, "é..."));
	assert_string_equal(last->file, "app.py");

	usual = put_named(cache, &owner, "checkout");
	assert_string_equal(usual->name, "checkout");
	assert_string_equal(usual->file, "app.py");
	assert_int_equal(line_table__lookup(usual->lines, 2), 3);

	code_cache__drop(cache, &owner);
	assert_string_equal(put_named(cache, &owner, long_name->str)->name, long_name->str);
	code_cache__drop(cache, &owner);
	g_free(cache);
}

static uint32_t frame_of(struct profile *profile, struct code_cache *cache, GQueue *owner, const char *name,
			 const char *file)
{
	struct code code = {.name = g_strdup(name), .file = g_strdup(file)};
	uint64_t id = owner->length + 1;
	bool is_unnamed = false;

	code_cache__put(cache, id * CODE_WAYS, id, &code, owner);
	return python_frames__name(&(struct stack_namer){.profile = profile}, cache, &(struct python_frame){.code = id},
				   &is_unnamed);
}

TEST(code_objects_are_one_function_only_if_both_their_names_and_their_files_agree)
{
	struct code_cache *cache = code_cache__new();
	struct profile *profile = profile__new();
	GQueue owner = G_QUEUE_INIT;

	assert_int_equal(frame_of(profile, cache, &owner, "main", "a.py"), 0);
	assert_int_equal(frame_of(profile, cache, &owner, "main", "b.py"), 1);
	assert_int_equal(frame_of(profile, cache, &owner, "work", "a.py"), 2);
	assert_int_equal(frame_of(profile, cache, &owner, "main", "b.py"), 1);
	assert_text(profile__frame_text(profile, 1), "main (b.py)");
	profile__free(profile);
	code_cache__drop(cache, &owner);
	g_free(cache);
}
