/* SPDX-License-Identifier: MIT */
/* For JSON that is too large to build in memory. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* `text` must be harmless, which leaves only quotes and backslashes to escape. */
void json_text__write_string(const char *text, FILE *stream);

/* The member "otherData": what the time-ordered formats say of the profile as a whole. */
void json_text__write_other_data(const struct profile *profile, FILE *stream);
