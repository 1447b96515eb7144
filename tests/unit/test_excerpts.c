/* SPDX-License-Identifier: MIT */
#include "profile/excerpts.h"
#include "profile/source_text.h"
#include "unit.h"

#define PATH "/srv/app.py"

static const char program[] = "import os\n"                          /* 1 */
			      "SECRET = 'x'\n"                       /* 2 */
			      "\n"                                   /* 3 */
			      "class Book:\n"                        /* 4 */
			      "    @cached(size=1,\n"                /* 5 */
			      "  name='#(')\n"                       /* 6 */
			      "    async def balance(\n"             /* 7 */
			      "        self,\n"                      /* 8 */
			      "    ):\n"                             /* 9 */
			      "        query = '''\n"                /* 10 */
			      "def other():\n"                       /* 11 */
			      "'''\n"                                /* 12 */
			      "# a comment\n"                        /* 13 */
			      "        return f\"{a[\"(\"]}\"\n"     /* 14 */
			      "    def other(self): return 1 + \\\n" /* 15 */
			      "2\n"                                  /* 16 */
			      "\n"                                   /* 17 */
			      "run(lambda: 1)";                      /* 18 */

static const struct function *add_line(struct profile *profile, const char *name, int line)
{
	struct function function = {.kind = KIND_PYTHON, .name = name, .file = "app.py", .path = PATH};
	uint32_t node = profile__intern_node(profile, NO_NODE, profile__intern(profile, &function, line));

	profile__add(profile, node, 1);
	return profile__function_at(profile, node);
}

/* Returns the numbers of the lines that are embedded for one line with time, or the problem. */
static char *embedded(const char *content, const char *name, int line)
{
	auto_free(profile) *profile = profile__new();
	auto_free(source_files) *files = source_files__new();
	g_autoptr(GBytes) bytes = g_bytes_new(content, strlen(content));
	const struct function *function = add_line(profile, name, line);
	auto_free(excerpts) *excerpts = NULL;
	const struct excerpt *excerpt;
	const struct excerpt_line *lines;

	source_files__add(files, PATH, (struct source_file){.content = bytes});
	excerpts = excerpts__new(profile, files);
	excerpt = excerpts__find(excerpts, function);
	if (excerpt->problem)
		return g_strdup(excerpt->problem);
	lines = (const struct excerpt_line *)excerpt->lines->data;
	return g_strdup_printf("%d-%d", lines[0].number, lines[excerpt->lines->len - 1].number);
}

TEST(excerpts_hold_a_whole_function_but_only_the_timed_lines_of_other_code)
{
	assert_text(embedded(program, "Book.balance", 5), "5-14");
	assert_text(embedded(program, "balance", 14), "5-14");
	assert_text(embedded(program, "Book.other", 16), "15-16");
	assert_text(embedded(program, "Book", 7), "7-7");
	assert_text(embedded(program, "<module>", 18), "18-18");
	assert_text(embedded(program, "<lambda>", 18), "18-18");
}

TEST(excerpts_know_the_functions_of_type_aliases_and_parameters)
{
	static const char aliases[] = "type Row=(\n\tint)\ntype Pair[T] = (T, T)\ntype = 1";

	assert_text(embedded(aliases, "Row", 2), "1-2");
	assert_text(embedded(aliases, "Pair", 3), "3-3");
	assert_text(embedded("def f[S, T: int](): pass", "T", 1), "1-1");
	assert_text(embedded("class C[\n  *Ts = X,\n]: pass", "C.Ts", 2), "2-2");
	assert_text(embedded("T = 1", "T", 1), "does not match the code that ran");
	assert_text(embedded(aliases, "Pair", 4), "does not match the code that ran");
}

TEST(excerpts_of_a_long_function_keep_to_the_timed_lines)
{
	g_autoptr(GString) content = g_string_new("def f():\n");

	for (int i = 0; i < 1000; i++)
		g_string_append(content, " pass\n");
	assert_text(embedded(content->str, "f", 500), "495-505");
}

TEST(excerpts_refuse_a_file_that_does_not_fit)
{
	static const struct {
		const char *name;
		int line;
	} misfits[] = {{"other", 11}, {"balance", 13},  {"balance", 15},
		       {"gone", 2},   {"<module>", 17}, {"<module>", 19}};

	for (size_t i = 0; i < G_N_ELEMENTS(misfits); i++)
		assert_text(embedded(program, misfits[i].name, misfits[i].line), "does not match the code that ran");
	assert_text(embedded("x = '\xe9'", "<module>", 1), "not valid in its encoding");
}

TEST(excerpts_leave_out_the_rest_of_a_file_with_one_misfit)
{
	auto_free(profile) *profile = profile__new();
	auto_free(source_files) *files = source_files__new();
	g_autoptr(GBytes) bytes = g_bytes_new_static(program, strlen(program));
	const struct function *fitting = add_line(profile, "balance", 10);
	auto_free(excerpts) *excerpts = NULL;

	add_line(profile, "other", 18);
	source_files__add(files, PATH, (struct source_file){.content = bytes});
	excerpts = excerpts__new(profile, files);
	assert_int_equal(excerpts__find(excerpts, fitting)->lines->len, 0);
}

TEST(source_files_are_bounded_in_number)
{
	auto_free(source_files) *files = source_files__new();
	g_autoptr(GBytes) bytes = g_bytes_new_static("1", 1);

	for (int i = 0; i < MAX_SOURCE_FILES; i++) {
		g_autofree char *path = g_strdup_printf("/%d.py", i);

		assert_true(source_files__wants(files, path));
		source_files__add(files, path, (struct source_file){.content = bytes});
	}
	assert_false(source_files__wants(files, PATH));
	assert_string_equal(source_files__find(files, &(struct function){.name = "f", .path = PATH}).problem,
			    PROBLEM_OF_LIMITS);
}

static void assert_line(const char *content, int number, const char *expected)
{
	auto_free(source_text) *text = source_text__parse(content, strlen(content));
	g_autofree char *line = text ? source_text__line(text, number) : g_strdup("refused");

	assert_string_equal(line, expected);
}

TEST(source_text_is_decoded_as_python_decodes_it)
{
	assert_line("\xef\xbb\xbf"
		    "é",
		    1, "é");
	assert_line("# -*- coding: latin-1-unix -*-\n\xe9", 2, "é");
	assert_line("#!/bin/python\r\n# vim: set fileencoding=euc_jp :\r\n\xc6\xfc", 3, "日");
	assert_line("# coding: koi8-r\n# coding: cp1252\n\xc1", 3, "а");
	assert_line("x = 1\n# coding: latin-1\n\xe9", 3, "refused");
	assert_line("\n\n# coding: latin-1\n\xe9", 4, "refused");
	assert_line("# coding: nonsense\nx", 2, "refused");
	assert_line("a\rb\r\nc\fd\ne", 4, "e");
	assert_line("a\tb\x1b", 1, "a       b\\x1b");
}
