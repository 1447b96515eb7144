/* SPDX-License-Identifier: MIT */
/* Arrays of address ranges, or of any struct that begins with one. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct address_range {
	uint64_t start;
	uint64_t end;
};

/* By start. Those with the same start keep their order. */
void ranges__sort(GArray *ranges);

/* The last one that starts at or before the address, or NULL. It may end before the address. */
const void *ranges__at_or_before(const GArray *ranges, uint64_t address);

/* That one if it holds the address, or NULL. */
const void *ranges__find(const GArray *ranges, uint64_t address);
