/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdio.h>

#include "profile/excerpts.h"

/* html__write() with source text in the page. `excerpts` may be NULL. */
void html__write_with_source(const struct profile *profile, const struct excerpts *excerpts, FILE *stream);
