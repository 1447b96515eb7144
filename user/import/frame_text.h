/* SPDX-License-Identifier: MIT */
/* What a frame is, judged by its text, for files that do not say. All text here is harmless already. */
#pragma once

#include "profile/profile.h"

#define KERNEL_SUFFIX "_[k]"

/* Never KIND_PROCESS. `file` may be empty. */
enum frame_kind frame_text__kind(const char *name, const char *file);

/* Takes apart a folded frame: krait's, py-spy's, Austin's, Tachyon's or perf's. The function points into `text`. */
struct function frame_text__parse(char *text, int32_t *line);

/* As "pid 12" or "thread 13 (name)", in the words of any of those tools. */
bool frame_text__names_group(const char *text);
