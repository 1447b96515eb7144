/* SPDX-License-Identifier: MIT */
#include "util/message.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "util/text.h"

#define ERASE_LINE "\r\033[K"

/* This is atomic because any thread may print a message. */
static _Atomic bool progress_is_shown;

void message__with_remedy(const char *remedy, const char *format, ...)
{
	g_autofree char *text = NULL, *advice = remedy ? text__from_string(remedy) : NULL;
	va_list arguments;

	va_start(arguments, format);
	text = text__from_format(format, arguments);
	va_end(arguments);
	progress__clear();
	fprintf(stderr, "krait: %s%s%s\n", text, advice ? "\n       " : "", advice ?: "");
}

static bool terminal_is_ours(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return isatty(STDERR_FILENO) && (foreground < 0 || foreground == getpgrp()) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void progress(const char *format, ...)
{
	g_autofree char *text = NULL;
	va_list arguments;

	if (!terminal_is_ours())
		return;
	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	/* The cursor goes back, so that a launched command's output starts at the margin. */
	fprintf(stderr, ERASE_LINE "%s\r", text);
	progress_is_shown = true;
}

void progress__clear(void)
{
	if (atomic_exchange(&progress_is_shown, false))
		fputs(ERASE_LINE, stderr);
}
