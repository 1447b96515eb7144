/* SPDX-License-Identifier: MIT */
/* From a line in a Cython module's DWARF to the line of Cython source that it was made from. */
#pragma once

#include <stdbool.h>

#include "native/debug_info.h"
#include "symbolize/source.h"

struct pyx_lines;

/* Borrows the source. */
struct pyx_lines *pyx_lines__new(const struct binary_source *source);
void pyx_lines__free(struct pyx_lines *lines);

/*
 * With #line directives the DWARF has it already. Otherwise it takes the generated C file, where it was compiled or
 * beside the module. Returns false if that is not to be had. `path` lives as long as `lines` and the frame's strings.
 */
bool pyx_lines__find(struct pyx_lines *lines, const struct source_frame *frame, const char **path, int *line);
