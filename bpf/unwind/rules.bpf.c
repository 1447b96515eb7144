/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Finds the unwind rule for an offset in a file. */
#include "bpf/unwind/files.h"

#define WAYS 8
#define STRETCH_ROWS (WAYS * WAYS)
#define LAST_STRETCH (ROWS_PER_PAGE - STRETCH_ROWS)
_Static_assert(ROWS_PER_PAGE <= WAYS * STRETCH_ROWS && (WAYS - 1) * STRETCH_ROWS < ROWS_PER_PAGE,
	       "the stretches must cover a page");

#ifdef __bpf__
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_UNWIND_PAGES);
	__type(key, struct unwind_page_key);
	__type(value, struct unwind_page);
} unwind_pages SEC(".maps");

#define find_page(walker, key) bpf_map_lookup_elem(&unwind_pages, key)
#else
#define find_page(walker, key) walker__unwind_page(walker, key)
#endif

/* 1 if the row starts at or before the offset. Without a branch, since each would double the verifier's paths. */
static __always_inline __u64 is_reached(const struct unwind_row *row, __u64 offset)
{
	__u64 difference = offset - row->start;

	barrier_var(difference);
	return (difference >> 63) ^ 1;
}

/* How many of the rows that lie 1 to 7 strides after `first` are reached. */
static __always_inline __u64 strides_reached(const struct unwind_row *first, __u64 stride, __u64 offset)
{
	__u64 count = 0;

	for (__u64 i = 1; i < WAYS; i++)
		count += is_reached(first + i * stride, offset);
	return count;
}

/*
 * The number of the last row that starts at or before the offset. The first row always does, and unused ones never.
 * A page is rarely in the cache, and the loads of one round wait for memory together, as a binary search's cannot.
 */
__noinline int native_files__search_page(struct unwind_page *page, __u32 offset)
{
	__u64 found;

	if (!page)
		return 0;
	/* The last stretch overlaps the one before it, so that no step can leave the page. */
	found = at_most(strides_reached(page->rows, STRETCH_ROWS, offset) * STRETCH_ROWS, LAST_STRETCH);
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
		/* The last row in use holds as far as its page does. */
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
