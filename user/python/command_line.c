/* SPDX-License-Identifier: MIT */
#include "python/command_line.h"

#include <string.h>

#include "util/text.h"

/* CPython's options that take no value. */
#define FLAGS "bBdEhiIOPqRsStuvVx3"

struct program {
	char option; /* 'm', 'c', or 0 for a script */
	const char *name;
};

/* A last argument that was truncated is left out, since it could be the start of anything. */
static GPtrArray *split(const char *arguments, size_t size)
{
	GPtrArray *list = g_ptr_array_new();
	const char *end;

	for (; size && (end = memchr(arguments, '\0', size)); size -= end + 1 - arguments, arguments = end + 1)
		g_ptr_array_add(list, (char *)arguments);
	return list;
}

static const char *argument(const GPtrArray *list, unsigned index)
{
	return index < list->len ? list->pdata[index] : "";
}

/* Parses options as CPython does, and stops at any that CPython would reject. Appends flags to `flags`, if given. */
static struct program read_options(const GPtrArray *list, GString *flags)
{
	for (unsigned i = 1; i < list->len; i++) {
		const char *text = argument(list, i);
		const char *option;

		if (text[0] != '-')
			return (struct program){.name = text};
		if (strcmp(text, "--") == 0)
			return (struct program){.name = argument(list, i + 1)};
		if (strcmp(text, "--check-hash-based-pycs") == 0) {
			i++;
			continue;
		}
		option = text + 1 + strspn(text + 1, FLAGS);
		if (flags)
			g_string_append_len(flags, text + 1, option - text - 1);
		if (*option == 'c')
			return (struct program){.option = 'c', .name = ""};
		if (*option == 'm')
			return (struct program){.option = 'm', .name = option[1] ? option + 1 : argument(list, i + 1)};
		if (*option == 'W' || *option == 'X')
			i += !option[1];
		else if (*option || !text[1])
			break;
	}
	return (struct program){.name = ""};
}

bool command_line__has_flag(const char *arguments, size_t size, const char *letters)
{
	g_autoptr(GPtrArray) list = split(arguments, size);
	g_autoptr(GString) flags = g_string_new(NULL);

	read_options(list, flags);
	return strpbrk(flags->str, letters);
}

/* The name shows whether the arguments follow Python's syntax. A program that embeds Python has its own. */
static bool is_named_like_python(const char *path)
{
	const char *name = text__base_name(path);

	name += g_str_has_prefix(name, "platform-") ? strlen("platform-") : 0;
	if (!g_str_has_prefix(name, "python") && !g_str_has_prefix(name, "pypy"))
		return false;
	/* Examples are python3.13t, python3.11-dbg and pypy3-c. */
	name += strlen(g_str_has_prefix(name, "python") ? "python" : "pypy");
	name += strspn(name, "0123456789.");
	name += strspn(name, "tdm");
	return !*name || strcmp(name, "-dbg") == 0 || strcmp(name, "-c") == 0;
}

static bool is_python_file(const char *path)
{
	return g_str_has_suffix(path, ".py") || g_str_has_suffix(path, ".pyc") || g_str_has_suffix(path, ".pyz");
}

/* A title such as "gunicorn: worker" overwrites the arguments, and can leave a piece of any of them behind. */
static bool was_retitled(const char *executable, const char *exec_path, const char *name, struct program program)
{
	if (strcmp(name, executable) == 0)
		return false;
	/* This is either a link to Python, which has a program to run, or a script that made its own name the title. */
	if (exec_path && strcmp(name, text__base_name(exec_path)) == 0 && !is_named_like_python(name))
		return !program.option && !is_python_file(program.name);
	return !is_named_like_python(name);
}

/* A script that was started through its #! line is still known when the arguments are gone. */
static bool is_script(const char *exec_path)
{
	return exec_path && !is_named_like_python(exec_path) && !g_str_has_prefix(exec_path, "/proc/") &&
	       !g_str_has_prefix(exec_path, "/dev/fd/");
}

static struct program choose_program(const char *executable, const char *exec_path, const GPtrArray *list)
{
	struct program program = read_options(list, NULL);

	if (was_retitled(executable, exec_path, text__base_name(argument(list, 0)), program))
		program = (struct program){.name = is_script(exec_path) ? exec_path : ""};
	if (!is_named_like_python(executable) && (program.option || !is_python_file(program.name)))
		return (struct program){.name = ""};
	return program;
}

struct command_line command_line__parse(const char *executable, const char *exec_path, const char *arguments,
					size_t size)
{
	g_autoptr(GPtrArray) list = split(arguments, size);
	g_autoptr(GString) label = g_string_new(executable);
	struct program program = choose_program(executable, exec_path, list);
	g_autofree char *name = *program.name ? g_path_get_basename(program.name) : NULL;

	if (program.option)
		g_string_append_printf(label, " -%c", program.option);
	if (name)
		g_string_append_printf(label, " %s", name);
	return (struct command_line){
		.label = text__from_string(label->str),
		.program = text__from_string(name ? name : executable),
		.script = name && !program.option ? g_strdup(program.name) : NULL,
		.package = name && program.option ? text__from_bytes(name, strcspn(name, ".")) : NULL,
	};
}

void command_line__clear(struct command_line *line)
{
	g_clear_pointer(&line->label, g_free);
	g_clear_pointer(&line->program, g_free);
	g_clear_pointer(&line->script, g_free);
	g_clear_pointer(&line->package, g_free);
}
