/* SPDX-License-Identifier: MIT */
/* Maps a line in a Cython module's DWARF to the line of Cython source from which it was generated. */
#pragma once

#include "native/debug_info.h"
#include "symbolize/source.h"

/* Returns a cache of one module's generated C files. Free it with g_hash_table_unref(). */
GHashTable *pyx_lines__new_cache(void);

/*
 * If the C file had #line directives, the frame already has the answer. Otherwise the C file must be beside the module,
 * or where it was compiled. Without it, `path` and `line` are left unchanged. `path` lives in the cache or the frame.
 */
void pyx_lines__find(GHashTable *cache, const struct binary_source *source, const struct source_frame *frame,
		     const char **path, int *line);
