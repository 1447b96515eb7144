/* SPDX-License-Identifier: MIT */
/* A C file that Cython generated. Marker comments in it give the source line of the code that follows them. */
#pragma once

#include <stdbool.h>

struct generated_c;

/* Reads an open regular file. Returns NULL if Cython did not make it, or it is too large. */
struct generated_c *generated_c__read(int fd);
void generated_c__free(struct generated_c *file);

/* Returns false for a line of support code. `source` is a path that is not sanitized, and belongs to the file. */
bool generated_c__lookup(const struct generated_c *file, int c_line, const char **source, int *line);
