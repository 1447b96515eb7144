/* SPDX-License-Identifier: MIT */
#include "native/ranges.h"

static int compare(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

void ranges__sort(GArray *ranges)
{
	g_array_sort(ranges, compare);
}

const void *ranges__at_or_before(const GArray *ranges, uint64_t address)
{
	size_t size = g_array_get_element_size((GArray *)ranges);
	unsigned low = 0, high = ranges->len;

	while (low < high) {
		unsigned middle = low + (high - low) / 2;

		if (((const struct address_range *)(ranges->data + middle * size))->start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? ranges->data + (low - 1) * size : NULL;
}

const void *ranges__find(const GArray *ranges, uint64_t address)
{
	const struct address_range *range = ranges__at_or_before(ranges, address);

	return range && address < range->end ? range : NULL;
}
