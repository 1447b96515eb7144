/* SPDX-License-Identifier: MIT */
/* RFC 3492, with '_' for its '-': how Cython spells in C a name that is not ASCII. */
#pragma once

/* Returns UTF-8 to free, or NULL if the text is malformed. Takes time in the square of its length. */
char *punycode__decode(const char *text);
