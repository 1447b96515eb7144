/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the unwind rule for an offset in a file. */
#include "native_files.h"

#define HALF_PAGE_ROWS 256
_Static_assert(HALF_PAGE_ROWS < ROWS_PER_PAGE && ROWS_PER_PAGE <= 2 * HALF_PAGE_ROWS, "two halves must cover a page");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_UNWIND_PAGES);
	__type(key, struct unwind_page_key);
	__type(value, struct unwind_page);
} unwind_pages SEC(".maps");

/* 1 if the row starts at or before the offset. Without a branch, since each would double the verifier's paths. */
static __always_inline __u64 is_reached(const struct unwind_row *row, __u64 offset)
{
	__u64 difference = offset - row->start;

	barrier_var(difference);
	return (difference >> 63) ^ 1;
}

/* The target of the last row that starts at or before the offset. The first row always does, and unused ones never. */
__noinline int native_files__search_page(struct unwind_page *page, __u32 offset)
{
	const __u64 second_half = ROWS_PER_PAGE - HALF_PAGE_ROWS;
	const struct unwind_row *found;
	__u64 mask;

	if (!page)
		return 0;
	/* The halves overlap, so that each has a power of two of rows and no step can leave the page. */
	mask = -is_reached(&page->rows[second_half], offset);
	barrier_var(mask);
	found = &page->rows[second_half & mask];
	for (__u64 step = HALF_PAGE_ROWS / 2; step; step /= 2)
		found += step * is_reached(found + step, offset);
	return (int)found->target;
}

__noinline int native_files__rule(struct unwind_rule *rule, __u32 file, __u32 offset)
{
	struct unwind_page_key key = {.file = file, .page = ROOT_PAGE};
	struct unwind_page *page;
	__u32 number;

	for (int level = 0; level < MAX_TABLE_HEIGHT; level++) {
		page = bpf_map_lookup_elem(&unwind_pages, &key);
		if (!page)
			return false;
		key.page = number = native_files__search_page(page, offset);
		if (!page->is_inner)
			break;
	}
	key.page = FIRST_RULE_PAGE + number / RULES_PER_PAGE;
	page = bpf_map_lookup_elem(&unwind_pages, &key);
	if (!page || !rule)
		return false;
	*rule = page->rules[at_most(number % RULES_PER_PAGE, RULES_PER_PAGE - 1)];
	return true;
}
