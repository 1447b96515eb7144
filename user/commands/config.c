/* SPDX-License-Identifier: MIT */
#include "commands/config.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "util/encoding.h"
#include "util/message.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_."

static void clear_setting(void *setting)
{
	g_free(((struct setting *)setting)->value);
	g_free(((struct setting *)setting)->origin);
}

void config__init(struct config *config)
{
	config->settings = g_array_new(FALSE, FALSE, sizeof(struct setting));
	g_array_set_clear_func(config->settings, clear_setting);
}

void config__clear(struct config *config)
{
	g_clear_pointer(&config->settings, g_array_unref);
}

static bool is_among(const struct option *option, const int *list)
{
	while (*list && *list != option->val)
		list++;
	return *list;
}

void config__add_argument(struct config *config, int option, const char *value)
{
	struct setting setting = {.option = config->options, .source = FROM_COMMAND_LINE, .value = g_strdup(value)};

	while (setting.option->val != option)
		setting.option++;
	g_array_append_val(config->settings, setting);
}

static int parse_switch(const char *value, const char *origin, bool *is_off)
{
	static const char *const on[] = {"true", "yes", "on", "1", NULL}, *const off[] = {"false", "no", "off", "0",
											  NULL};
	g_autofree char *word = g_ascii_strdown(value, -1);

	*is_off = g_strv_contains(off, word);
	return *is_off || g_strv_contains(on, word) ? 0
						    : fail("give true or false", "%s: '%s' is neither", origin, value);
}

static int add(struct config *config, const struct option *option, enum setting_source source, const char *value,
	       const char *origin)
{
	struct setting setting = {.option = option, .source = source};

	if (!option->has_arg && parse_switch(value, origin, &setting.is_off))
		return -1;
	setting.value = option->has_arg ? g_strdup(value) : NULL;
	setting.origin = g_strdup(origin);
	g_array_append_val(config->settings, setting);
	return 0;
}

static const struct option *option_of_key(const struct config *config, const char *key)
{
	g_autofree char *name = g_strdelimit(g_ascii_strdown(key, -1), "_", '-');

	for (const struct option *option = config->options; option->name; option++) {
		if (strcmp(option->name, name) == 0 && !is_among(option, config->command_line_only))
			return option;
	}
	return NULL;
}

static int refuse_repeat(const struct config *config, const struct option *option, const char *origin)
{
	for (unsigned i = 0; !is_among(option, config->repeatable) && i < config->settings->len; i++) {
		const struct setting *earlier = &g_array_index(config->settings, struct setting, i);

		if (earlier->option == option && earlier->source == FROM_FILE)
			return fail("remove one of them", "%s: '%s' is set already, in %s", origin, option->name,
				    earlier->origin);
	}
	return 0;
}

/* Cuts off a comment and the quotes, in place. Returns NULL if the quotes do not enclose all of it. */
static char *bare_value(char *value)
{
	char *end;

	if (*value == '"' || *value == '\'') {
		end = strchr(value + 1, *value);
		if (!end || (*g_strchug(end + 1) && end[1] != '#'))
			return NULL;
		*end = 0;
		return value + 1;
	}
	for (end = value; *end && (*end != '#' || (end > value && !g_ascii_isspace(end[-1]))); end++)
		continue;
	*end = 0;
	return g_strchomp(value);
}

/* No message repeats more of a line than its key: the rest may be a password. */
static int parse_line(struct config *config, char *line, const char *origin)
{
	g_autofree char *key = g_strndup(line, strspn(line, KEY_CHARACTERS));
	char *rest = g_strchug(line + strlen(key)), *value;
	const struct option *option = option_of_key(config, key);

	if (!*key || *rest != '=')
		return fail("write a line as in: interval = 10s", "%s: expected KEY = VALUE", origin);
	if (!option)
		return fail("the keys are the long options without their dashes: see `krait agent --help`",
			    "%s: unknown key '%s'", origin, key);
	value = bare_value(g_strchug(rest + 1));
	if (!value)
		return fail("put the whole value between them", "%s: the quotes of '%s' do not match", origin, key);
	if (!*value)
		return fail("give it one, or remove the line", "%s: '%s' has no value", origin, key);
	return refuse_repeat(config, option, origin) ? -1 : add(config, option, FROM_FILE, value, origin);
}

/* Text that was copied from a web page has no-break spaces for blanks. They are kept only between quotes. */
static void unbreak_spaces(char *line)
{
	size_t bare = strcspn(line, "\"'"), from = 0, to = 0;

	for (; line[from]; from++, to++) {
		bool is_space = from < bare && strncmp(line + from, NO_BREAK_SPACE, 2) == 0;

		line[to] = (char)(is_space ? ' ' : line[from]);
		from += is_space;
	}
	line[to] = 0;
}

int config__parse(struct config *config, const char *name, const char *text, size_t size)
{
	g_autofree char *decoded = encoding__decode(text, size);
	g_auto(GStrv) lines = NULL;

	if (!decoded)
		return fail("save it as UTF-8", "%s is not text", name);
	lines = g_regex_split_simple("\r\n|\n|\r", decoded, G_REGEX_RAW, 0);
	for (unsigned i = 0; lines[i]; i++) {
		g_autofree char *origin = g_strdup_printf("%s, line %u", name, i + 1);
		char *line = encoding__skip_mark(lines[i]);

		unbreak_spaces(line);
		g_strstrip(line);
		if (*line && *line != '#' && parse_line(config, line, origin))
			return -1;
	}
	return 0;
}

int config__read_file(struct config *config, const char *path)
{
	g_autofree char *text = g_malloc(MAX_CONFIG_BYTES + 1);
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, MAX_CONFIG_BYTES + 1, file) : 0;
	int error = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	if (error)
		return fail("name a file that the agent can read", "cannot read %s: %s", path, strerror(error));
	if (size > MAX_CONFIG_BYTES)
		return fail("name the agent's configuration", "%s is larger than 1 MiB", path);
	return config__parse(config, path, text, size);
}

int config__read_environment(struct config *config)
{
	for (const struct option *option = config->options; option->name; option++) {
		g_autofree char *upper = g_strdelimit(g_ascii_strup(option->name, -1), "-", '_');
		g_autofree char *variable = g_strconcat("KRAIT_", upper, NULL);
		const char *value = g_getenv(variable);
		g_auto(GStrv) values = NULL;

		if (!value || is_among(option, config->command_line_only))
			continue;
		values = g_strsplit(value, ",", is_among(option, config->repeatable) ? -1 : 1);
		for (char **each = values; *each; each++) {
			if (*g_strstrip(*each) && add(config, option, FROM_ENVIRONMENT, *each, variable))
				return -1;
		}
	}
	return 0;
}
