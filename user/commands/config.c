/* SPDX-License-Identifier: MIT */
#include "commands/config.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "util/error.h"
#include "util/text.h"

#define MAX_CONFIG_BYTES (1 << 20)

/*
 * Text that was copied from a web page often has no-break spaces in place of blanks. The patterns avoid \s and \w,
 * which would also match some of the bytes of a UTF-8 character.
 */
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANK "(?:[ \t\f]|" NO_BREAK_SPACE ")"
#define BLANKS "(?:[ \t\f]++|" NO_BREAK_SPACE ")*+"
#define COMMENT "(?:#.*)"

/*
 * The grammar of a line, which may begin with a byte order mark. GKeyFile does not fit this format: it needs a
 * [section], keeps only the last of repeated keys, and knows neither quotes nor the numbers of lines.
 */
#define VALUE "(?:(?<quoted>\"[^\"]*\"|'[^']*')" BLANKS COMMENT "?|" COMMENT "|(?<bare>.*?)(?:" BLANK COMMENT ")?)"
#define LINE "^(?:\xef\xbb\xbf)?" BLANKS "(?:" COMMENT "|(?<key>[A-Za-z0-9_.-]++)" BLANKS "=" BLANKS VALUE ")?\\z"

static void clear_setting(void *setting)
{
	g_free(((struct setting *)setting)->text);
	g_free(((struct setting *)setting)->origin);
}

GArray *settings__new(void)
{
	GArray *settings = g_array_new(FALSE, FALSE, sizeof(struct setting));

	g_array_set_clear_func(settings, clear_setting);
	return settings;
}

void settings__add(GArray *settings, const struct option_spec *option, enum setting_source source, const char *text,
		   const char *origin)
{
	struct setting setting = {option, source, g_strdup(text), origin ? text__from_string(origin) : NULL};

	g_array_append_val(settings, setting);
}

/* On the command line a switch is present or absent, but in a file or a variable it has a value. */
static bool add(GArray *settings, const struct option_spec *option, enum setting_source source, const char *value,
		const char *origin, GError **error)
{
	g_autofree char *word = g_ascii_strdown(value, -1);
	bool is_on = g_strv_contains((const char *[]){"true", "yes", "on", "1", NULL}, word);
	bool is_off = g_strv_contains((const char *[]){"false", "no", "off", "0", NULL}, word);

	if (!option->value_name && !is_on && !is_off)
		return error__set(error, "give true or false", "%s: '%s' is neither", origin, value);
	settings__add(settings, option, source, option->value_name ? value : is_on ? "" : NULL, origin);
	return true;
}

/* Iterates over the options that a file or a variable can set. */
static const struct option_spec *next_key(const struct option_spec *option)
{
	do
		option = options__next(FOR_AGENT, option);
	while (option && (!option->name || option->is_command_line_only));
	return option;
}

static bool add_key(GArray *settings, const char *key, const char *value, const char *origin, GError **error)
{
	g_autofree char *name = g_strdelimit(g_ascii_strdown(key, -1), "_", '-');
	const struct option_spec *option = next_key(NULL);

	while (option && !g_str_equal(option->name, name))
		option = next_key(option);
	if (!option)
		return error__set(error, "the keys are the long options without their dashes: see `krait agent --help`",
				  "%s: unknown key '%s'", origin, key);
	if (!*value)
		return error__set(error, "give it one, or remove the line", "%s: '%s' has no value", origin, key);
	for (unsigned i = 0; !option->is_repeatable && i < settings->len; i++) {
		const struct setting *earlier = &g_array_index(settings, struct setting, i);

		if (earlier->option == option && earlier->source == FROM_FILE)
			return error__set(error, "remove one of them", "%s: '%s' is set already, in %s", origin, name,
					  earlier->origin);
	}
	return add(settings, option, FROM_FILE, value, origin, error);
}

/* These messages repeat only the key of a line, since the rest may be a password. */
static bool parse_line(GArray *settings, const GRegex *grammar, const char *line, const char *origin, GError **error)
{
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *key = NULL, *quoted = NULL, *bare = NULL;
	g_autoptr(GString) value = NULL;

	if (!g_regex_match(grammar, line, 0, &match))
		return error__set(error, "write a line as in: interval = 10s", "%s: expected KEY = VALUE", origin);
	key = g_match_info_fetch_named(match, "key");
	quoted = g_match_info_fetch_named(match, "quoted");
	bare = g_match_info_fetch_named(match, "bare");
	if (!key || !*key)
		return true;
	if (bare && (*bare == '"' || *bare == '\''))
		return error__set(error, "put the whole value between them", "%s: the quotes of '%s' do not match",
				  origin, key);
	if (quoted && *quoted) {
		quoted[strlen(quoted) - 1] = '\0';
		return add_key(settings, key, quoted + 1, origin, error);
	}
	value = g_string_new(bare);
	g_string_replace(value, NO_BREAK_SPACE, " ", 0);
	return add_key(settings, key, g_strchomp(value->str), origin, error);
}

bool config__parse(GArray *settings, const char *name, const char *content, size_t size, GError **error)
{
	/* The match is of bytes, since a path or a comment need not be UTF-8. */
	g_autoptr(GRegex) grammar = g_regex_new(LINE, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
	g_auto(GStrv) lines = g_regex_split_simple("\r\n|\n|\r", content, G_REGEX_RAW, 0);

	if (strlen(content) != size)
		return error__set(error, "save it as UTF-8", "%s has NUL bytes, so it is UTF-16 or not text", name);
	for (unsigned i = 0; lines[i]; i++) {
		g_autofree char *origin = g_strdup_printf("%s, line %u", name, i + 1);

		if (!parse_line(settings, grammar, lines[i], origin, error))
			return false;
	}
	return true;
}

/* g_file_get_contents() has no limit, and would never finish a file such as /dev/zero. */
static bool read_file(GArray *settings, const char *path, GError **error)
{
	g_autofree char *content = g_malloc(MAX_CONFIG_BYTES + 1);
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(content, 1, MAX_CONFIG_BYTES + 1, file) : 0;
	int cause = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	if (cause)
		return error__set(error, "name a file that the agent can read", "cannot read %s: %s", path,
				  strerror(cause));
	if (size > MAX_CONFIG_BYTES)
		return error__set(error, "name the agent's configuration", "%s is larger than 1 MiB", path);
	content[size] = '\0';
	return config__parse(settings, path, content, size, error);
}

bool config__read(GArray *settings, const char *path, GError **error)
{
	path = path ?: g_getenv("KRAIT_CONFIG");
	if (path && *path && !read_file(settings, path, error))
		return false;
	for (const struct option_spec *option = NULL; (option = next_key(option));) {
		g_autofree char *upper = g_strdelimit(g_ascii_strup(option->name, -1), "-", '_');
		g_autofree char *variable = g_strconcat("KRAIT_", upper, NULL);
		g_auto(GStrv) values = g_strsplit(g_getenv(variable) ?: "", ",", option->is_repeatable ? -1 : 1);

		for (char **value = values; *value; value++) {
			if (*g_strstrip(*value) && !add(settings, option, FROM_ENVIRONMENT, *value, variable, error))
				return false;
		}
	}
	return true;
}
