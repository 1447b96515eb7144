/* SPDX-License-Identifier: MIT */
#include "stack/builtin_frames.h"

#include <string.h>

/* Argument Clinic, CPython's generator of wrappers, has the function `f` unpack the arguments for `f_impl`. */
#define BODY_SUFFIX "_impl"

/* A frame's name has already lost a compiler's suffix such as ".cold", and the builtin's symbol has not. */
static bool is_part_of(const struct function *function, const struct builtin *builtin, const struct module *module)
{
	size_t length = builtin->symbol ? strcspn(builtin->symbol, ".") : 0;

	return length && function->module && g_str_equal(function->module->name, module->name) &&
	       strncmp(function->name, builtin->symbol, length) == 0 &&
	       (!function->name[length] || g_str_equal(function->name + length, BODY_SUFFIX));
}

uint32_t builtin_frames__intern(const struct stack_namer *namer, struct named_frames *frames,
				const struct builtin *builtin, const struct module *module, bool has_frame)
{
	struct function named = {KIND_NATIVE, .is_builtin = true, .name = builtin->name, .file = module->name,
				 .module = module};
	int32_t line = 0;

	for (; !namer->all_frames && frames->count; frames->count--, has_frame = false) {
		const struct frame *last = profile__frame(namer->profile, frames->of[frames->count - 1].frame);
		const struct function *function = profile__function(namer->profile, last->function);

		if (function->kind != KIND_NATIVE || function->is_builtin ||
		    !(has_frame || is_part_of(function, builtin, module)))
			break;
		named.source = function->source;
		line = last->line;
	}
	return profile__intern(namer->profile, &named, line);
}
