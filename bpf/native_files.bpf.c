/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "native_files.h"

#include "arch.h"
#include "scope.h"

#define HALF_PAGE_ROWS 256
_Static_assert(HALF_PAGE_ROWS < ROWS_PER_PAGE && ROWS_PER_PAGE <= 2 * HALF_PAGE_ROWS, "two halves must cover a page");

static __u64 files_given;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_NATIVE_FILES);
	__type(key, struct file_key);
	__type(value, struct native_file);
} native_files SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_UNWIND_PAGES);
	__type(key, struct unwind_page_key);
	__type(value, struct unwind_page);
} unwind_pages SEC(".maps");

static __always_inline void describe(struct native_file_record *record, const struct mapping *mapping, __u32 pid)
{
	struct file *file = (struct file *)mapping->file;

	record->mapped.header = current_header(RECORD_NATIVE_FILE, pid, 0);
	record->mapped.key = mapping->key;
	record->mapped.start = mapping->start;
	record->mapped.end = mapping->end;
	bpf_probe_read_kernel_str(record->name, sizeof(record->name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
}

__noinline int native_files__id(struct mapping *mapping, __u32 pid, __u32 is_needed)
{
	struct native_file_record *record;
	struct native_file *known, file;
	struct file_key key;

	if (!mapping)
		return FILE_UNKNOWN;
	key = mapping->key;
	known = bpf_map_lookup_elem(&native_files, &key);
	if (known && known->is_needed >= is_needed)
		return (int)known->id;

	/* Reserved before the id is published, so that no other CPU's sample can overtake the record. */
	record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record)
		return known ? (int)known->id : FILE_UNKNOWN;
	file.id = known ? known->id : FIRST_KERNEL_GIVEN_FILE + __sync_fetch_and_add(&files_given, 1);
	file.is_needed = is_needed;
	if (known) {
		known->is_needed = is_needed;
	} else if (file.id >= FIRST_USER_GIVEN_FILE || bpf_map_update_elem(&native_files, &key, &file, BPF_NOEXIST)) {
		/* Another CPU was faster, or the map is full. */
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		known = bpf_map_lookup_elem(&native_files, &key);
		if (!known && is_needed)
			count(COUNT_native_files_dropped, 1);
		return known ? (int)known->id : FILE_UNKNOWN;
	}
	describe(record, mapping, pid);
	record->file = file;
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	return (int)file.id;
}

struct listing {
	struct mapping *mapping;
	struct process_state *process;
	__u32 pid;
};

static long list_step(UNUSED __u64 index, struct listing *listing)
{
	struct process_state *process = listing->process;

	if (mapping__find(listing->mapping, process->mm, (process->list_address ?: USER_ADDRESS_END) - 1) ==
	    MAPPING_CODE)
		native_files__id(listing->mapping, listing->pid, false);
	process->list_address = listing->mapping->start;
	return process->list_address ? LOOP_ON : LOOP_STOP;
}

__noinline int native_files__list(struct mapping *mapping, struct process_state *process, __u32 pid)
{
	struct listing listing = {.mapping = mapping, .process = process, .pid = pid};

	if (!mapping || !process)
		return 0;
	if (!process->list_address) {
		if (process->listed_pages == process->executable_pages)
			return 0;
		process->listed_pages = process->executable_pages;
	}
	bpf_loop(SCAN_STEPS, list_step, &listing, 0);
	return 0;
}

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
