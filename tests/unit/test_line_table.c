/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "python/line_table.h"

#define FIRST_LINE 10

#define parse(format, ...) \
	line_table__parse(format, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}), FIRST_LINE)

/* Pairs of an offset and its line. */
#define assert_lines(table, ...) check_lines(table, (int[][2]){__VA_ARGS__}, G_N_ELEMENTS(((int[][2]){__VA_ARGS__})))

static void check_lines(struct line_table *table, int pairs[][2], size_t count)
{
	assert_non_null(table);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(line_table__lookup(table, pairs[i][0]), pairs[i][1]);
	g_free(table);
}

TEST(lnotab_with_a_long_step_and_a_step_back)
{
	assert_lines(parse(LINES_LNOTAB, 0, 1, 4, 127, 0, 73, 6, 0xfe), {-1, 10}, {0, 11}, {2, 11}, {4, 211}, {10, 209},
		     {900, 209});
}

TEST(ranges_with_an_instruction_that_has_no_line)
{
	assert_lines(parse(LINES_RANGES, 4, 1, 2, 0x80, 0, 127, 6, 3), {-2, 10}, {2, 11}, {4, 0}, {6, 141}, {10, 141},
		     {12, 0});
}

TEST(locations_of_every_form)
{
	assert_lines(parse(LINES_LOCATIONS, 0x80, 0x12, /* short, 1 unit */
			   0xe1, 4, 9,                  /* two lines on, 2 units */
			   0xf8,                        /* no line */
			   0xe8, 0x48, 0x03,            /* no columns: 100 lines on */
			   0xf0, 0x03, 0, 1, 1),        /* long: one line back */
		     {0, 10}, {2, 12}, {4, 12}, {6, 0}, {8, 112}, {10, 111}, {12, 0});
}

TEST(an_empty_table)
{
	assert_lines(line_table__parse(LINES_LNOTAB, NULL, 0, FIRST_LINE), {8, 10});
	assert_lines(line_table__parse(LINES_LOCATIONS, NULL, 0, FIRST_LINE), {8, 0});
}

TEST(a_negative_first_line_is_no_line)
{
	assert_lines(line_table__parse(LINES_LNOTAB, NULL, 0, -7), {-1, 0}, {8, 0});
}

TEST(malformed_tables_are_refused)
{
	assert_null(parse(LINES_LNOTAB, 1));
	assert_null(parse(LINES_RANGES, 2, 1, 2));
	assert_null(parse(LINES_LOCATIONS, 0x12, 0x80));
	assert_null(parse(LINES_LOCATIONS, 0xe8, 0x48));
	assert_null(parse(LINES_LOCATIONS, 0xf0, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0x7f, 0));
}
