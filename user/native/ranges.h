/* SPDX-License-Identifier: MIT */
/* Sorted arrays of any struct that begins with an address. For ranges__find() it must begin with an address_range. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct address_range {
	uint64_t start;
	uint64_t end;
};

#define ranges__contains(range, address) ((address) >= (range)->start && (address) < (range)->end)

/* Elements that start at the same address keep their order. */
void ranges__sort(GArray *ranges);

/* Returns how many elements start below the address, which is the index of the first that does not. */
unsigned ranges__count_below(const GArray *ranges, uint64_t address);

/* Returns the last element that starts at or before the address, or NULL. */
void *ranges__at_or_before(const GArray *ranges, uint64_t address);

/* Returns that element only if it contains the address. */
void *ranges__find(const GArray *ranges, uint64_t address);
