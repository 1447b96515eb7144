/* SPDX-License-Identifier: MIT */
/*
 * Reads the objects of a running process, each given by its address there. That memory is not trusted, and may change
 * between any two reads. If an object is 0, unreadable or of another type, the result is 0, NULL or false.
 */
#pragma once

#include "python/interpreter.h"

enum object_kind {
	OBJECT_INT,
	OBJECT_STRING,
	OBJECT_DICT,
	OBJECT_KINDS,
};

/* A reader for one process. It has no pointers, so it needs no cleanup and can be sent to a helper. */
struct objects {
	pid_t thread;     /* any live thread of the process */
	uint64_t runtime; /* as in struct interpreter_info, but absolute */
	bool runtime_is_indirect;
	struct python_layout layout;
	struct object_layout object_layout;
	uint64_t types[OBJECT_KINDS]; /* the last type that was found to be of each kind */
};

/* `text` is the address of the interpreter's executable mapping. Only objects__runtime_field() needs it. */
struct objects objects__of(const struct interpreter *interpreter, pid_t thread, uint64_t text);

bool objects__read(const struct objects *objects, uint64_t address, void *copy, size_t size);
uint64_t objects__word(const struct objects *objects, uint64_t address);

/* Reads the word at this offset in _PyRuntime. */
uint64_t objects__runtime_field(const struct objects *objects, unsigned offset);

/* Copies the first `size` bytes of an object of that kind, or of a subclass. */
bool objects__copy(struct objects *objects, uint64_t object, enum object_kind kind, struct object_copy *copy,
		   size_t size);

/* Also returns 0 for an int that is negative, or that needs more than 60 bits. */
uint64_t objects__int(struct objects *objects, uint64_t object);

/* Returns sanitized text, which ends in "..." if there were more than `max_characters`. Free it with g_free(). */
char *objects__string(struct objects *objects, uint64_t object, unsigned max_characters);

bool objects__string_equals(struct objects *objects, uint64_t object, const char *ascii);
