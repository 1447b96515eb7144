/* SPDX-License-Identifier: MIT */
#include "commands/config.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "util/encoding.h"
#include "util/error.h"
#include "util/text.h"

#define MAX_CONFIG_BYTES (1 << 20)

#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_."
#define NO_BREAK_SPACE "\xc2\xa0"

/* GKeyFile knows neither quotes nor a comment after a value. Group 1 of this pattern is the value without them. */
#define QUOTED "(?|\"([^\"]*)\"|'([^']*)')(?:[ \t]++|" NO_BREAK_SPACE ")*+"
#define BARE "(?![\"'])(.*?)"
#define COMMENT "(?<![^ \t])#.*"
#define VALUE "^(?|" QUOTED "(?:#.*)?|" BARE "(?:" COMMENT ")?)\\z"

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

/* Each line is a key file of its own, since GKeyFile keeps only the last of repeated keys and counts no lines. */
static bool load_line(GKeyFile *file, const char *line)
{
	size_t unquoted = strcspn(line, "\"'");
	g_autoptr(GString) text = g_string_new_len(line, (gssize)unquoted);

	/* Text that was copied from a web page often has no-break spaces in place of blanks. */
	g_string_replace(text, NO_BREAK_SPACE, " ", 0);
	/* GKeyFile would take a '[' before the '=' for a section or a locale, and this format has neither. */
	if (strcspn(text->str, "[") < strcspn(text->str, "=#"))
		return false;
	g_string_append(g_string_prepend(text, "[agent]\n"), line + unquoted);
	return g_key_file_load_from_data(file, text->str, text->len, G_KEY_FILE_KEEP_TRANSLATIONS, NULL);
}

/* These messages repeat only the key of a line, since the rest may be a password. */
static bool parse_line(GArray *settings, const GRegex *value_pattern, const char *line, const char *origin,
		       GError **error)
{
	g_autoptr(GKeyFile) file = g_key_file_new();
	g_auto(GStrv) keys = load_line(file, line) ? g_key_file_get_keys(file, "agent", NULL, NULL) : NULL;
	g_autofree char *raw = NULL, *value = NULL;
	g_autoptr(GMatchInfo) match = NULL;

	if (keys && !*keys)
		return true;
	if (!keys || keys[0][strspn(keys[0], KEY_CHARACTERS)])
		return error__set(error, "write a line as in: interval = 10s", "%s: expected KEY = VALUE", origin);
	raw = g_key_file_get_value(file, "agent", keys[0], NULL);
	if (!g_regex_match(value_pattern, raw, 0, &match))
		return error__set(error, "put the whole value between them", "%s: the quotes of '%s' do not match",
				  origin, keys[0]);
	value = g_match_info_fetch(match, 1);
	return add_key(settings, keys[0], *raw == '"' || *raw == '\'' ? value : g_strchomp(value), origin, error);
}

bool config__parse(GArray *settings, const char *name, const char *content, size_t size, GError **error)
{
	/* The patterns match bytes, since a path or a comment need not be UTF-8. */
	g_autoptr(GRegex) value_pattern = g_regex_new(VALUE, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
	g_autoptr(GString) text = g_string_new_len(content, (gssize)size);
	g_auto(GStrv) lines = NULL;

	if (!encoding__to_utf8(text) || strlen(text->str) != text->len)
		return error__set(error, "save it as UTF-8", "%s is not text, or is UTF-16 without a byte order mark",
				  name);
	lines = g_regex_split_simple("\r\n|\n|\r", text->str, G_REGEX_RAW, 0);
	for (unsigned i = 0; lines[i]; i++) {
		g_autofree char *origin = g_strdup_printf("%s, line %u", name, i + 1);

		if (!parse_line(settings, value_pattern, encoding__skip_mark(lines[i]), origin, error))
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
