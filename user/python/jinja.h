/* SPDX-License-Identifier: MIT */
/*
 * Jinja turns a template into Python source, and compiles that under the template's file name. The lines of such a code
 * object are those of the generated source. The template's own are in the global variable `debug_info`.
 */
#pragma once

#include "python/line_table.h"
#include "python/objects.h"

/*
 * Gives `lines` the template's line numbers if the function is a template's, and otherwise leaves them. Returns false
 * if it may be one, but `globals` cannot be read any more.
 */
bool jinja__translate_lines(struct line_table *lines, const char *name, const char *file, struct objects *objects,
			    uint64_t globals);
