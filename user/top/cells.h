/* SPDX-License-Identifier: MIT */
/* Fits text to the character cells of a terminal, in the locale's encoding. */
#pragma once

#include <wchar.h>

/*
 * Returns text that takes exactly `width` cells: padded with spaces, or cut off with ">" in the last cell. A character
 * that the locale lacks, or whose width terminals disagree on, is escaped as in Python. Free the result with g_free().
 */
wchar_t *cells__fit(const char *text, unsigned width);
