/* SPDX-License-Identifier: MIT */
/* The names of the functions that fire events, by the keys that the source has for them. */
#pragma once

#include "source/source.h"

struct traced_name {
	struct function function;
	const char *path; /* of the source, as its code object has it */
	int32_t first_line;
	bool is_qualified; /* The name includes its class. */
};

struct traced_names;

/* Borrows both. */
struct traced_names *traced_names__new(struct source *source, struct processes *processes);
void traced_names__free(struct traced_names *names);

void traced_names__add(struct traced_names *names, const struct function_record *record);

/* This reads the function's module to find its class, so call it late. The result lasts as long as `names`. */
const struct traced_name *traced_names__find(struct traced_names *names, uint64_t key);

/* The function's frame in a profile. A name without its class always has its first line, to set it apart. */
uint32_t traced_names__frame(struct traced_names *names, uint64_t key, struct profile *profile, bool with_line);
