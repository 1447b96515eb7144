/* SPDX-License-Identifier: MIT */
/* Windows tools begin a text file with a byte order mark, which names its encoding. Nothing else is guessed here. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns the text after the byte order mark of UTF-8, or all of it if there is none. */
char *encoding__skip_mark(char *text);

/* Converts content that has the mark of UTF-16, and leaves any other alone. Returns false if the mark is untrue. */
bool encoding__to_utf8(GString *content);
