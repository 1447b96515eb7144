/* SPDX-License-Identifier: MIT */
/* Names the Python frames of a record. */
#pragma once

#include "profile/profile.h"
#include "python/code_cache.h"
#include "stack/imports.h"
#include "stack/stack.h"

/* The profile's frame for a Python frame of a record. Sets `is_unnamed` if its code object is not known. */
static inline uint32_t python_frames__name(const struct stack_namer *namer, const struct code_cache *codes,
					   const struct python_frame *frame, bool *is_unnamed)
{
	const struct code *code = code_cache__get(codes, frame->code);

	if (!code || !code->name) {
		*is_unnamed = true;
		return stack__marker(namer->profile, MARKER_UNNAMED);
	}
	if (code->module && !namer->all_frames)
		return imports__frame(namer->profile, code->module);
	return profile__intern_by_hash(
		namer->profile,
		&(struct function){.kind = KIND_PYTHON, .name = code->name, .file = code->file, .path = code->path},
		code->lines && !namer->no_lines ? line_table__lookup(code->lines, frame->offset) : 0, code->texts_hash);
}
