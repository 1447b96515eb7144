/* SPDX-License-Identifier: MIT */
/* Decides what each function that a file's tables point to is called. */
#pragma once

#include "builtins/name_set.h"
#include "native/constants.h"

struct named_function {
	uint64_t start;
	struct name_set names;
};

/*
 * Returns a sorted array of struct named_function to free. It leaves out a function unless all of its names are known.
 * The names go into `text`. See builtins__open() for the other arguments.
 */
GArray *builtin_names__find(const struct elf_file *file, const struct constants *constants, const GArray *ranges,
			    const char *path, GStringChunk *text);
