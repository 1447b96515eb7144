/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the unwind rule for an offset in a file. */
#include "bpf/unwind/files.h"

/* Each round of the search of a page picks one of this many parts: first a block, then 8 rows, then one. */
#define WAYS 8
#define BLOCK_ROWS (WAYS * WAYS)
#define LAST_BLOCK (ROWS_PER_PAGE - BLOCK_ROWS)
_Static_assert(ROWS_PER_PAGE <= WAYS * BLOCK_ROWS && (WAYS - 1) * BLOCK_ROWS < ROWS_PER_PAGE,
	       "the blocks must cover a page");

#ifdef __bpf__
MAP(unwind_pages, HASH, struct unwind_page_key, struct unwind_page, MAX_UNWIND_PAGES, BPF_F_NO_PREALLOC);
#define find_page(walker, key) bpf_map_lookup_elem(&unwind_pages, key)
#else
#define find_page(walker, key) walker__unwind_page(walker, key)
#endif

/* Of the rows that lie 1 to 7 strides after `first`, counts those that start at or before the offset. */
static __always_inline __u64 strides_reached(const struct unwind_row *first, __u64 stride, __u64 offset)
{
	__u64 count = 0;

	/* The comparison uses the sign bit, since each branch would double the verifier's paths. */
	for (__u64 i = 1; i < WAYS; i++) {
		__u64 difference = offset - first[i * stride].start;

		barrier_var(difference);
		count += (difference >> 63) ^ 1;
	}
	return count;
}

/*
 * Returns the index of the last row that starts at or before the offset. This is an 8-way search. A page is rarely in
 * the CPU's cache, and the seven loads of a round miss it in parallel, where a binary search would wait for each.
 */
__noinline int native_files__search_page(struct unwind_page *page, __u32 offset)
{
	REQUIRE(page);
	/* The last block overlaps the one before it, so that no step can leave the page. */
	__u64 found = at_most(strides_reached(page->rows, BLOCK_ROWS, offset) * BLOCK_ROWS, LAST_BLOCK);

	found += strides_reached(&page->rows[found], WAYS, offset) * WAYS;
	return (int)(found + strides_reached(&page->rows[found], 1, offset));
}

__noinline int native_files__rule(IN_USER_SPACE(struct walker *walker, ) struct rule_span *span, __u32 file,
				  __u32 offset)
{
	struct unwind_page_key key = {.file = file, .page = ROOT_PAGE};
	struct unwind_page *page;
	struct unwind_row row;
	__u32 end = ~0u;

	for (int level = 0; level < MAX_TABLE_HEIGHT; level++) {
		__u64 index;

		page = find_page(walker, &key);
		if (!page)
			return false;
		index = native_files__search_page(page, offset);
		row = page->rows[at_most(index, ROWS_PER_PAGE - 1)];
		/* A page's last row ends where the page's own range does. */
		if (index + 1 < ROWS_PER_PAGE) {
			__u32 next = page->rows[at_most(index + 1, ROWS_PER_PAGE - 1)].start;

			end = next < end ? next : end;
		}
		key.page = row.target;
		if (!page->is_inner)
			break;
	}
	key.page = FIRST_RULE_PAGE + row.target / RULES_PER_PAGE;
	page = find_page(walker, &key);
	if (!page || !span)
		return false;
	*span = (struct rule_span){.file = file,
				   .start = row.start,
				   .end = end,
				   .rule = page->rules[at_most(row.target % RULES_PER_PAGE, RULES_PER_PAGE - 1)]};
	return true;
}
