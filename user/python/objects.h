/* SPDX-License-Identifier: MIT */
/*
 * Reads objects of a running process, which are named by their addresses there. Nothing in that memory is trusted,
 * and it may change between any two reads. Whatever is absent, unreadable or of another type comes back as 0, NULL or
 * false, and so does every question about the object 0.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "python/interpreter.h"

enum object_kind {
	OBJECT_INT,
	OBJECT_STRING,
	OBJECT_DICT,
	OBJECT_KINDS,
};

struct objects {
	pid_t thread; /* through which the memory is read */
	const struct python_layout *layout;
	const struct object_layout *more;
	uint64_t types[OBJECT_KINDS]; /* the last that proved to be of each kind */
};

bool objects__read(const struct objects *objects, uint64_t address, void *copy, size_t size);
uint64_t objects__word(const struct objects *objects, uint64_t address);

/* Copies the first `size` bytes of an object of that kind, or of a subclass. */
bool objects__copy(struct objects *objects, uint64_t object, enum object_kind kind, struct object_copy *copy,
		   size_t size);

/* Returns 0 also for an int that is negative, or has more than two digits. */
uint64_t objects__int(struct objects *objects, uint64_t object);

/* Returns harmless text, which ends in "..." if there were more than `max_characters`. Free it with g_free(). */
char *objects__string(struct objects *objects, uint64_t object, unsigned max_characters);

bool objects__string_equals(struct objects *objects, uint64_t object, const char *ascii);
