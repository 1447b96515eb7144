/* SPDX-License-Identifier: MIT */
/* Names for a row of a table. With its generic arguments, that of a Rust or C++ function can fill a whole screen. */
#pragma once

#include "profile/profile.h"

/*
 * Returns function__text(), with a long native name shortened: its most deeply nested arguments become "...", and if
 * that is not enough, so does its middle. A shortened name ends in a hash of the whole one, as in
 * `sort<Row, ...> #3f2a91`, so that two functions which differ only in what was left out still read differently.
 */
char *function__short_text(const struct function *function, int32_t line);
