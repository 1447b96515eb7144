/* SPDX-License-Identifier: MIT */
/* The names of the functions that fire events, by the keys that the uprobes give them. */
#pragma once

#include "python/code_cache.h"
#include "targets/libraries.h"

struct traced_name {
	struct function function;
	const char *path; /* of the source, as its code object has it */
	int32_t first_line;
	bool is_qualified;
};

struct traced_names;

/* Borrows all three. */
struct traced_names *traced_names__new(const struct capture *capture, const struct code_cache *codes,
				       struct libraries *libraries);
void traced_names__free(struct traced_names *names);

void traced_names__add(struct traced_names *names, const struct function_record *record);

/* Reads the function's module for its class, so put this off. The result lasts as long as `names`. */
const struct traced_name *traced_names__find(struct traced_names *names, uint64_t key);
