/* SPDX-License-Identifier: MIT */
/*
 * A copy in memory of those parts of a file that were asked for; the rest is zeros and takes no memory. libelf is given
 * this for a remote file, which it must not read itself. No part is read twice, so none changes under libelf.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct sparse_copy {
	char *bytes;
	size_t size;
	int fd;
	GHashTable *loaded; /* a set of the numbers of blocks */
};

/* Borrows the descriptor. Returns NULL if the file is empty, or too large for the address space. */
struct sparse_copy *sparse_copy__new(int fd);
void sparse_copy__free(struct sparse_copy *copy);

/* Returns false if the range could not be read, or is not all within the file. */
bool sparse_copy__load(struct sparse_copy *copy, uint64_t offset, uint64_t size);
