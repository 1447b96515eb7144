/* SPDX-License-Identifier: MIT */
/* Looks things up in the dicts and instances of a running process, on the terms of objects.h. */
#pragma once

#include "python/objects.h"

/* A string is looked for among this many of a dict's oldest entries. */
#define MAX_SEARCHED_ENTRIES 8192

/* A name to look up. Keep it for the life of the process, since what it learns saves a read for each other key. */
struct dict_key {
	const char *ascii;
	uint64_t string; /* the key that was equal to it last */
	struct {
		uint64_t keys, count, newest;
	} missed; /* the table that last did not have it */
};

uint64_t dicts__item(struct objects *objects, uint64_t dict, struct dict_key *key);

/* Takes a few reads, however large the dict. */
uint64_t dicts__item_by_int(struct objects *objects, uint64_t dict, uint64_t key);

/* What is in the __dict__ of an instance or a module, whether or not that has been made. */
uint64_t dicts__attribute(struct objects *objects, uint64_t object, struct dict_key *name);
