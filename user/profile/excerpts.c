/* SPDX-License-Identifier: MIT */
#include "profile/excerpts.h"

#include <string.h>

#include "profile/source_text.h"
#include "util/compare.h"
#include "util/source_name.h"

/* Of a longer function, only so many lines before and after each one with time are kept. */
#define MAX_WHOLE_LINES 400
#define CONTEXT_LINES 5

#define MAX_EXCERPT_BYTES (16u << 20)

#define NAMED_EMBEDDED_FILES 8
#define NAMED_OTHER_FILES 2

/* A frame that has time. */
struct timed_line {
	const struct function *function;
	int line;
};

/* The files that were embedded, or that have one problem. */
struct outcome {
	const char *problem;
	GPtrArray *files;
};

struct excerpts {
	GHashTable *by_function;
	GArray *outcomes; /* the first is that of the embedded files */
	/*
	 * A saved profile's author chooses both the files and their names in it. So its embedded files are listed by
	 * where they were read, and only those of libraries may be left to a count.
	 */
	GPtrArray *read_from;
	unsigned library_files;
	size_t bytes;
};

static char *key_of(const struct function *function)
{
	return g_strconcat(function__path(function), "\n", function->name, NULL);
}

static int compare_lines(const void *left, const void *right)
{
	const struct timed_line *a = left, *b = right;

	return strcmp(function__path(a->function), function__path(b->function))
		       ?: strcmp(a->function->name, b->function->name) ?: COMPARE(a->line, b->line);
}

/* Returns them sorted by file, function and line. */
static GArray *timed_lines_of(const struct profile *profile)
{
	g_autofree bool *node_has_time = g_new0(bool, profile->nodes->len);
	g_autofree bool *is_listed = g_new0(bool, profile->frames->len);
	GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct timed_line));

	for (uint32_t i = profile->nodes->len; i-- > 0;) {
		const struct node *node = profile__node(profile, i);
		struct timed_line timed = {profile__function_at(profile, i),
					   profile__frame(profile, node->frame)->line};

		if (!node->self && !node_has_time[i])
			continue;
		if (node->parent != NO_NODE)
			node_has_time[node->parent] = true;
		if (timed.function->kind == KIND_PYTHON && timed.line > 0 && !is_listed[node->frame])
			g_array_append_val(lines, timed);
		is_listed[node->frame] = true;
	}
	g_array_sort(lines, compare_lines);
	return lines;
}

/* Returns the name in the function's `def` or `class`, or NULL for code that has none, such as a template's. */
static const char *defined_as(const struct function *function, bool is_python)
{
	const char *dot = strrchr(function->name, '.'), *name = dot ? dot + 1 : function->name;

	return is_python && !g_str_has_suffix(name, ">") && strcmp(name, "__annotate__") != 0 ? name : NULL;
}

/* The bound or default of a type parameter, as in `def f[T: int]`, is computed by a function of the parameter's name.
 */
static bool has_type_parameter(const struct source_text *text, int line, const char *name)
{
	g_autofree char *code = source_text__line(text, line);
	g_autofree char *escaped = g_regex_escape_string(name, -1);
	g_autofree char *pattern = g_strdup_printf("(?:\\[|\\[.*,|^(?=.*,$)) *\\**%s *[:=]", escaped);

	return strstr(code, name) && g_regex_match_simple(pattern, code, 0, 0);
}

static bool fits(const struct source_text *text, const struct timed_line *timed, bool is_python)
{
	const char *name = defined_as(timed->function, is_python);

	if (timed->line > source_text__line_count(text))
		return false;
	if (name && !source_text__block(text, timed->line, name) && !has_type_parameter(text, timed->line, name))
		return false;
	/* A module that has not begun to run is on line 1, whatever that holds. */
	return !is_python || timed->line == 1 || source_text__has_code(text, timed->line);
}

/* Adds the lines around one with time, as far as the excerpt does not have them yet. */
static void extend(struct excerpts *excerpts, GArray *lines, const struct source_text *text,
		   const struct timed_line *timed, bool is_python)
{
	const char *name = defined_as(timed->function, is_python);
	const struct source_block *block = name ? source_text__block(text, timed->line, name) : NULL;
	int first = timed->line, last = timed->line;

	if (block && !block->is_class) {
		int context = block->last - block->first < MAX_WHOLE_LINES ? MAX_WHOLE_LINES : CONTEXT_LINES;

		first = MAX(first - context, block->first);
		last = MIN(last + context, block->last);
	}
	if (lines->len)
		first = MAX(first, g_array_index(lines, struct excerpt_line, lines->len - 1).number + 1);
	for (; first <= last; first++) {
		struct excerpt_line line = {first, source_text__line(text, first)};

		excerpts->bytes += sizeof(line) + strlen(line.text);
		g_array_append_val(lines, line);
	}
}

static void clear_line(void *line)
{
	g_free(((struct excerpt_line *)line)->text);
}

static void free_excerpt(void *excerpt)
{
	g_array_unref(((struct excerpt *)excerpt)->lines);
	g_free(excerpt);
}

static GPtrArray *files_with(struct excerpts *excerpts, const char *problem)
{
	struct outcome outcome = {.problem = problem};

	for (unsigned i = 0; i < excerpts->outcomes->len; i++) {
		if (g_strcmp0(g_array_index(excerpts->outcomes, struct outcome, i).problem, problem) == 0)
			return g_array_index(excerpts->outcomes, struct outcome, i).files;
	}
	outcome.files = g_ptr_array_new_with_free_func(g_free);
	g_array_append_val(excerpts->outcomes, outcome);
	return outcome.files;
}

static struct excerpt *begin_excerpt(struct excerpts *excerpts, const struct function *function, const char *problem,
				     const char *caveat)
{
	struct excerpt *excerpt = g_new(struct excerpt, 1);
	GPtrArray *files = files_with(excerpts, problem);

	*excerpt = (struct excerpt){g_array_new(FALSE, FALSE, sizeof(struct excerpt_line)), problem, caveat};
	g_array_set_clear_func(excerpt->lines, clear_line);
	g_hash_table_insert(excerpts->by_function, key_of(function), excerpt);
	if (!files->len || strcmp(files->pdata[files->len - 1], function->file) != 0)
		g_ptr_array_add(files, g_strdup(function->file));
	return excerpt;
}

static bool is_python_file(const char *path, GBytes *content)
{
	size_t size;
	const char *bytes = g_bytes_get_data(content, &size);

	return source_name__is_python(path) || (size >= strlen("#!") && memcmp(bytes, "#!", strlen("#!")) == 0);
}

static void note_reading(struct excerpts *excerpts, const char *path)
{
	if (source_name__in_packages(path) || source_name__in_standard_library(path))
		excerpts->library_files++;
	else
		g_ptr_array_add(excerpts->read_from, g_strdup(path));
}

/* The lines are all those of one file. */
static void add_file(struct excerpts *excerpts, const struct source_files *files, const struct timed_line *lines,
		     unsigned count)
{
	g_autofree struct source_file *found = g_new(struct source_file, count);
	auto_free(source_text) *text = NULL;
	const char *problem = NULL, *read_from = NULL;
	struct excerpt *excerpt = NULL;
	bool is_python = false;

	for (unsigned i = 0; i < count; i++) {
		GBytes *content = (found[i] = source_files__find(files, lines[i].function)).content;

		if (!content || problem)
			continue;
		text = text ?: source_text__parse(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
		is_python = is_python_file(function__path(lines[i].function), content);
		if (!text)
			problem = "not valid in its encoding";
		else if (!fits(text, &lines[i], is_python))
			problem = "does not match the code that ran";
	}
	for (unsigned i = 0; i < count; i++) {
		if (!found[i].content && !found[i].problem)
			continue;
		if (excerpts->bytes > MAX_EXCERPT_BYTES)
			problem = problem ?: PROBLEM_OF_LIMITS;
		if (!excerpt || strcmp(lines[i].function->name, lines[i - 1].function->name) != 0)
			excerpt = begin_excerpt(excerpts, lines[i].function, found[i].problem ?: problem,
						found[i].caveat);
		if (excerpt->problem || problem)
			continue;
		extend(excerpts, excerpt->lines, text, &lines[i], is_python);
		read_from = found[i].read_from;
	}
	if (read_from)
		note_reading(excerpts, read_from);
}

static void clear_outcome(void *outcome)
{
	g_ptr_array_unref(((struct outcome *)outcome)->files);
}

struct excerpts *excerpts__new(const struct profile *profile, const struct source_files *files)
{
	g_autoptr(GArray) timed = timed_lines_of(profile);
	const struct timed_line *lines = (const struct timed_line *)timed->data;
	struct excerpts *excerpts = g_new0(struct excerpts, 1);

	excerpts->by_function = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_excerpt);
	excerpts->outcomes = g_array_new(FALSE, FALSE, sizeof(struct outcome));
	g_array_set_clear_func(excerpts->outcomes, clear_outcome);
	excerpts->read_from = g_ptr_array_new_with_free_func(g_free);
	files_with(excerpts, NULL);
	for (unsigned first = 0, end = 0; first < timed->len; first = end) {
		const char *path = function__path(lines[first].function);

		while (end < timed->len && strcmp(function__path(lines[end].function), path) == 0)
			end++;
		add_file(excerpts, files, &lines[first], end - first);
	}
	return excerpts;
}

void excerpts__free(struct excerpts *excerpts)
{
	if (!excerpts)
		return;
	g_hash_table_unref(excerpts->by_function);
	g_array_unref(excerpts->outcomes);
	g_ptr_array_unref(excerpts->read_from);
	g_free(excerpts);
}

const struct excerpt *excerpts__find(const struct excerpts *excerpts, const struct function *function)
{
	g_autofree char *key = key_of(function);

	return function->kind == KIND_PYTHON ? g_hash_table_lookup(excerpts->by_function, key) : NULL;
}

static void append_files(GString *text, const GPtrArray *files, unsigned most)
{
	for (unsigned i = 0; i < MIN(files->len, most); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)files->pdata[i]);
	if (files->len > most)
		g_string_append_printf(text, " and %u more", files->len - most);
}

static void append_readings(GString *text, const struct excerpts *excerpts)
{
	unsigned count = excerpts->read_from->len, others = excerpts->library_files;

	for (unsigned i = 0; i < count; i++)
		g_string_append_printf(text, "%s%s", i ? ",\n        " : "",
				       (const char *)excerpts->read_from->pdata[i]);
	if (others)
		g_string_append_printf(text, "%s%u %s of installed packages or the standard library",
				       count ? ",\n        and " : "", others, others == 1 ? "file" : "files");
}

char *excerpts__describe(const struct excerpts *excerpts)
{
	const struct outcome *outcomes = (const struct outcome *)excerpts->outcomes->data;
	GString *text = g_string_new(outcomes[0].files->len ? "source  embedded from " : "source  none embedded");

	if (excerpts->read_from->len || excerpts->library_files)
		append_readings(text, excerpts);
	else
		append_files(text, outcomes[0].files, NAMED_EMBEDDED_FILES);
	for (unsigned i = 1; i < excerpts->outcomes->len; i++) {
		g_string_append(text, "\n        left out ");
		append_files(text, outcomes[i].files, NAMED_OTHER_FILES);
		g_string_append_printf(text, ": %s", outcomes[i].problem);
	}
	return g_string_free(g_string_append_c(text, '\n'), FALSE);
}
