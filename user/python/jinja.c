/* SPDX-License-Identifier: MIT */
#include "python/jinja.h"

#include <stdlib.h>
#include <string.h>

#include "native/ranges.h"
#include "python/dicts.h"

/* This is enough for a template of about 20,000 lines. */
#define MAX_DEBUG_INFO_CHARACTERS (256 * 1024)

struct line_pair {
	uint64_t generated;
	int in_template;
};

/* These are the functions that Jinja generates: for the template, blocks, macros, recursive loops and loop filters. */
static bool has_generated_name(const char *name)
{
	return g_str_equal(name, "root") || g_str_has_prefix(name, "block_") || g_str_equal(name, "macro") ||
	       g_str_equal(name, "loop") || (g_str_has_prefix(name, "t_") && g_ascii_isdigit(name[strlen("t_")]));
}

/* The text is like "1=12&2=14", in the order of the generated lines. Returns false if it is anything else. */
static bool parse(char *text, GArray *pairs)
{
	while (*text) {
		struct line_pair pair = {.in_template = (int)strtol(text, &text, 10)};

		if (pair.in_template <= 0 || *text != '=')
			return false;
		pair.generated = strtoull(text + 1, &text, 10);
		g_array_append_val(pairs, pair);
		text += *text == '&';
	}
	return true;
}

/* The code before the first pair only prepares the rendering, and belongs to no line of the template. */
static int line_in_template(int generated, const void *pairs)
{
	const struct line_pair *pair = ranges__at_or_before(pairs, generated);

	return pair ? pair->in_template : 0;
}

bool jinja__translate_lines(struct line_table *lines, const char *name, const char *file, struct objects *objects,
			    uint64_t globals)
{
	g_autoptr(GArray) pairs = NULL;
	g_autofree char *text = NULL;

	/* The globals of a module have a __name__, and those of a template do not. */
	if (!has_generated_name(name) || dicts__item(objects, globals, &(struct dict_key){.ascii = "__name__"}))
		return true;
	text = objects__string(objects, dicts__item(objects, globals, &(struct dict_key){.ascii = "debug_info"}),
			       MAX_DEBUG_INFO_CHARACTERS);
	pairs = g_array_new(FALSE, FALSE, sizeof(struct line_pair));
	if (!text || !parse(text, pairs))
		return g_str_has_suffix(file, ".py");
	line_table__translate(lines, line_in_template, pairs);
	return true;
}
