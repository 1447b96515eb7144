/* SPDX-License-Identifier: MIT */
/*
 * Jinja turns a template into Python source, and compiles that under the template's file name. The lines of such a code
 * object are those of the generated source. The template's own are in the global variable `debug_info`.
 */
#pragma once

#include "python/objects.h"

/*
 * If the function belongs to a template, gives `lines` the template's line numbers. Returns false if it may belong to
 * one but `globals` cannot be read, so that its lines may be wrong.
 */
bool jinja__translate_lines(struct line_table *lines, const char *name, const char *file, struct objects *objects,
			    uint64_t globals);
