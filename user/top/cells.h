/* SPDX-License-Identifier: MIT */
/* Fits text to the cells of a terminal, in the locale's encoding. */
#pragma once

#include <wchar.h>

/*
 * Returns exactly `width` cells of harmless text: filled with spaces, or cut, with ">" in the last. A character that
 * the locale lacks, or whose width terminals disagree on, is spelled as Python would. Free it with g_free().
 */
wchar_t *cells__fit(const char *text, unsigned width);
