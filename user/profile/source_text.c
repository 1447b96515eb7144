/* SPDX-License-Identifier: MIT */
#include "profile/source_text.h"

#include <string.h>

#include "util/encoding.h"
#include "util/text.h"

#define TAB_WIDTH 8
#define SPACE " \t\f"

/* Python allows no more levels of indentation. */
#define MAX_DEPTH 100

/* PEP 263: a comment in the first line, or in the second if the first has no code. */
#define CODING_COMMENT "\\A(?:[ \t\f]*+(?:#[^\r\n]*+)?(?:\r\n|\r|\n))??[ \t\f]*+#[^\r\n]*?coding[:=][ \t]*+([-\\w.]++)"

struct line {
	const char *text;
	bool has_code;
	const struct source_block *block; /* the innermost */
};

struct source_text {
	char *decoded; /* with a NUL in place of each line's end */
	GArray *lines;
	GPtrArray *blocks;
};

/* What is open at the end of a line. */
struct scanner {
	char quote[4]; /* what will end the string, or "" */
	unsigned brackets;
	bool has_backslash;
	struct source_block *block;
	unsigned depth;
	int first_decorator; /* 0 unless the last statement was a decorator */
	int last_code;
};

/* Returns iconv's name for the encoding. Python takes "_" for "-", and ignores suffixes such as Emacs's "-unix". */
static char *encoding_of(const char *content, size_t size)
{
	g_autoptr(GRegex) comment = g_regex_new(CODING_COMMENT, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *given = NULL, *name = NULL;

	if (!g_regex_match_full(comment, content, (gssize)size, 0, 0, &match, NULL))
		return g_strdup("UTF-8");
	given = g_match_info_fetch(match, 1);
	name = g_strdelimit(g_ascii_strdown(given, -1), "_", '-');
	if (g_str_has_prefix(name, "utf-8"))
		return g_strdup("UTF-8");
	if (g_str_has_prefix(name, "latin-1") || g_str_has_prefix(name, "iso-latin-1") ||
	    g_str_has_prefix(name, "iso-8859-1-"))
		return g_strdup("ISO-8859-1");
	return g_steal_pointer(&name);
}

static char *decode(const char *content, size_t size)
{
	g_autofree char *encoding = encoding_of(content, size);
	size_t length;
	char *decoded = g_convert(content, (gssize)size, "UTF-8", encoding, NULL, &length, NULL);

	/* Python refuses a NUL, and so does this check. */
	if (decoded && !g_utf8_validate_len(decoded, length, NULL))
		g_clear_pointer(&decoded, g_free);
	return decoded;
}

static void split_lines(struct source_text *text)
{
	for (char *next = encoding__skip_mark(text->decoded); *next;) {
		char *end = next + strcspn(next, "\r\n");

		g_array_append_vals(text->lines, &(struct line){.text = next}, 1);
		next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
		*end = '\0';
	}
}

static struct line *line_at(const struct source_text *text, int line)
{
	return &g_array_index(text->lines, struct line, line - 1);
}

/* Follows the strings and brackets of one line, which is all that it takes to tell where statements begin. */
static void scan(struct scanner *scanner, const char *next)
{
	char *quote = scanner->quote;

	scanner->has_backslash = false;
	for (; *next && (*quote || *next != '#'); next++) {
		if (*next == '\\') {
			scanner->has_backslash = !next[1];
			next += !scanner->has_backslash;
		} else if (*quote && strncmp(next, quote, strlen(quote)) == 0) {
			next += strlen(quote) - 1;
			*quote = '\0';
		} else if (!*quote && strchr("'\"", *next)) {
			size_t length = next[1] == *next && next[2] == *next ? 3 : 1;

			memset(quote, *next, length);
			quote[length] = '\0';
			next += length - 1;
		} else if (!*quote) {
			scanner->brackets += strchr("([{", *next) != NULL;
			scanner->brackets -= scanner->brackets && strchr(")]}", *next);
		}
	}
	if (strlen(quote) == 1 && !scanner->has_backslash)
		*quote = '\0';
}

/* Returns what follows the keyword and its spaces, or NULL if the code does not begin with them. */
static const char *after_keyword(const char *code, const char *keyword)
{
	size_t length = strlen(keyword), spaces = strncmp(code, keyword, length) ? 0 : strspn(code + length, SPACE);

	return spaces ? code + length + spaces : NULL;
}

static const char *defined_name(const char *code)
{
	return after_keyword(code, "class") ?: after_keyword(after_keyword(code, "async") ?: code, "def");
}

/* The value of `type NAME = ...` is computed by a function of that name. */
static const char *alias_name(const char *code)
{
	const char *name = after_keyword(code, "type");

	return name && (g_ascii_isalpha(*name) || *name == '_' || *name & 0x80) ? name : NULL;
}

static void end_blocks(struct scanner *scanner, size_t indent)
{
	for (; scanner->block && scanner->block->indent >= indent; scanner->depth--) {
		scanner->block->last = scanner->last_code;
		scanner->block = scanner->block->parent;
	}
}

static void free_block(void *block)
{
	g_free(((struct source_block *)block)->name);
	g_free(block);
}

static void begin_statement(struct source_text *text, struct scanner *scanner, int line, size_t indent)
{
	const char *code = line_at(text, line)->text + indent, *name = defined_name(code) ?: alias_name(code);
	int first = scanner->first_decorator ?: line;

	end_blocks(scanner, indent);
	scanner->brackets = 0;
	scanner->first_decorator = *code == '@' ? first : 0;
	if (!name || scanner->depth == MAX_DEPTH)
		return;
	scanner->block = g_memdup2(&(struct source_block){.name = g_strndup(name, strcspn(name, SPACE "([:=\\")),
							  .is_class = *code == 'c',
							  .first = first,
							  .indent = indent,
							  .parent = scanner->block},
				   sizeof(struct source_block));
	scanner->depth++;
	g_ptr_array_add(text->blocks, scanner->block);
	for (; first < line; first++)
		line_at(text, first)->block = scanner->block;
}

static void find_blocks(struct source_text *text)
{
	struct scanner scanner = {0};

	for (int number = 1; number <= source_text__line_count(text); number++) {
		struct line *line = line_at(text, number);
		size_t indent = strspn(line->text, SPACE);
		const char *code = line->text + indent;
		bool is_statement = *code && *code != '#' && !*scanner.quote && !scanner.has_backslash;

		/* Brackets cannot hold a definition. If one seems open there, a quote in an f-string has misled scan().
		 */
		if (is_statement && (!scanner.brackets || defined_name(code)))
			begin_statement(text, &scanner, number, indent);
		line->has_code = is_statement || *scanner.quote || scanner.has_backslash || scanner.brackets;
		line->block = scanner.block;
		scanner.last_code = line->has_code ? number : scanner.last_code;
		scan(&scanner, code);
	}
	end_blocks(&scanner, 0);
}

struct source_text *source_text__parse(const void *content, size_t size)
{
	char *decoded = decode(size ? content : "", size);
	struct source_text *text;

	if (!decoded)
		return NULL;
	text = g_new(struct source_text, 1);
	*text = (struct source_text){decoded, g_array_new(FALSE, FALSE, sizeof(struct line)),
				     g_ptr_array_new_with_free_func(free_block)};
	split_lines(text);
	find_blocks(text);
	return text;
}

void source_text__free(struct source_text *text)
{
	if (!text)
		return;
	g_free(text->decoded);
	g_array_unref(text->lines);
	g_ptr_array_unref(text->blocks);
	g_free(text);
}

int source_text__line_count(const struct source_text *text)
{
	return (int)text->lines->len;
}

char *source_text__line(const struct source_text *text, int line)
{
	g_autoptr(GString) shown = g_string_new(NULL);
	const char *next = line_at(text, line)->text;

	for (unsigned column = 0; *next && column < MAX_SOURCE_LINE_CHARS; column++) {
		bool is_tab = *next == '\t';

		g_string_append_unichar(shown, is_tab ? ' ' : g_utf8_get_char(next));
		if (!is_tab || (column + 1) % TAB_WIDTH == 0)
			next = g_utf8_next_char(next);
	}
	return text__from_string(g_string_append(shown, *next ? "..." : "")->str);
}

bool source_text__has_code(const struct source_text *text, int line)
{
	return line_at(text, line)->has_code;
}

const struct source_block *source_text__block(const struct source_text *text, int line, const char *name)
{
	const struct source_block *block = line_at(text, line)->block;

	while (block && (line > block->last || strcmp(block->name, name) != 0))
		block = block->parent;
	return block;
}
