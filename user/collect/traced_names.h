/* SPDX-License-Identifier: MIT */
/* The names of the Cython functions that fire monitoring events, by the keys that the source has for them. */
#pragma once

#include "collect/collector.h"

struct traced_name {
	struct function function;
	const char *path; /* of the source file, as its code object has it */
	int32_t first_line;
	bool is_qualified; /* The name includes its class. */
	bool is_final;     /* Reading its module again would not improve the name. */
};

void traced_names__add(struct collection *collection, const struct function_record *record);

/* This reads the function's module to find its class, so call it late. The result lasts as long as the collection. */
const struct traced_name *traced_names__find(const struct collection *collection, uint64_t key);

/* The function's frame in the current profile. A name without its class always has its first line, to set it apart. */
uint32_t traced_names__frame(const struct collection *collection, uint64_t key, bool with_line);
