/* SPDX-License-Identifier: MIT */
/* The C file that Cython made, whose comments say which line of the source each stretch of it stands for. */
#pragma once

#include <stdbool.h>

struct generated_c;

/* Reads an open regular file. Returns NULL if Cython did not make it, or it is too large. */
struct generated_c *generated_c__read(int fd);
void generated_c__free(struct generated_c *file);

/* Returns false for a line that stands for none. `source` is a path in raw bytes, and lives as long as the file. */
bool generated_c__lookup(const struct generated_c *file, int c_line, const char **source, int *line);
