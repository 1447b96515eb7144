/* SPDX-License-Identifier: MIT */
/* Guesses what a frame is from its text, for files that do not say. The text must be sanitized already. */
#pragma once

#include "profile/profile.h"

/* `file` may be empty. The result is never KIND_PROCESS. */
enum frame_kind frame_text__kind(const char *name, const char *file);

/* Splits a folded frame from krait, py-spy, Austin, Tachyon or perf. The result points into `text`. */
struct function frame_text__parse(char *text, int32_t *line);

/* Whether the text names a process, a thread or a container, as "pid 12" does, in the style of any of those tools. */
bool frame_text__names_group(const char *text);
