/* SPDX-License-Identifier: MIT */
#include "commands/commands.h"

#include <stdio.h>
#include <string.h>

#include "format/format.h"

/* The column in which the explanation of an option begins. */
#define INDENT "                         "

static void print_option(const struct option_spec *option)
{
	g_autoptr(GString) names = g_string_new("  ");
	g_autoptr(GString) text = g_string_new(option->help);
	g_autofree char *words = option->choices ? choices__list(option->choices, ", ") : NULL;

	if (option->letter)
		g_string_append_printf(names, "-%c, ", option->letter);
	g_string_append_printf(names, "--%s %s", option->name, option->value_name ?: "");
	if (option->default_value)
		g_string_append_printf(text, " (default: %s)", option->default_value);
	if (words)
		g_string_append_printf(text, "\nvalues: %s", words);
	g_string_replace(text, "\n", "\n" INDENT, 0);
	printf("%-*s  %s\n", (int)strlen(INDENT) - 2, g_strchomp(names->str), text->str);
}

void help__print(const struct command *command)
{
	printf("usage: krait %s %s\n\n%s", command->name, command->synopsis, command->description);
	for (const struct option_spec *option = NULL; (option = options__next(command->id, option));) {
		if (!option->name)
			printf("\n%s\n", option->help);
		else if (option->help)
			print_option(option);
	}
	if (command->id & (FOR_RECORD | FOR_REPORT)) {
		puts("\nFormats:");
		for (const struct format *format = formats; format->name; format++) {
			if (!format->needs_calls)
				printf("  %-11s %-17s %s\n", format->name, format->ending, format->description);
		}
	}
	printf("\nExamples:\n%s", command->examples);
}
