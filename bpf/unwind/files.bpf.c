/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "bpf/unwind/files.h"

#include "bpf/task/scope.h"

/* How many layouts of an address space layout_was_listed() remembers. */
#define LISTED_LAYOUTS 32

static __u64 ids_assigned;

MAP(native_files, HASH, struct file_key, struct native_file, MAX_NATIVE_FILES, BPF_F_NO_PREALLOC);

__noinline int native_files__id(struct mapping *mapping, __u32 pid, __u32 is_needed)
{
	REQUIRE(mapping);
	struct file_key key = mapping->key;
	struct native_file *known = bpf_map_lookup_elem(&native_files, &key), file;
	struct file *mapped = (struct file *)mapping->file;
	struct native_file_record *record;

	if (known && known->is_needed >= is_needed)
		return (int)known->id;

	/* The record is reserved before the id is published, so that no other CPU's sample can overtake it. */
	record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record)
		return known ? (int)known->id : FILE_UNKNOWN;
	file.id = known ? known->id : FIRST_KERNEL_GIVEN_FILE + __sync_fetch_and_add(&ids_assigned, 1);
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
	record->mapped =
		(struct file_record){current_header(RECORD_NATIVE_FILE, pid, 0), key, mapping->start, mapping->end};
	record->file = file;
	bpf_probe_read_kernel_str(record->name, sizeof(record->name),
				  BPF_CORE_READ(mapped, f_path.dentry, d_name.name));
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	return (int)file.id;
}

static long list_step(UNUSED __u64 index, struct scan_context *scan)
{
	struct process_state *process = scan->process;

	if (mapping__find(scan->mapping, process->mm, mapping_scan__next(&process->file_scan)) == MAPPING_CODE) {
		native_files__id(scan->mapping, scan->pid, false);
		process->listed_mappings++;
	}
	process->file_scan.address = process->listed_mappings < MAX_LISTED_MAPPINGS ? scan->mapping->start : 0;
	return process->file_scan.address ? LOOP_ON : LOOP_STOP;
}

/*
 * A server can have hundreds of forks, all with the same code at the same addresses, and one scan serves them all.
 * If a scan is wrongly skipped, a table is only made later.
 */
static __always_inline bool layout_was_listed(const struct process_state *process)
{
	static __u64 listed[LISTED_LAYOUTS];
	__u64 layout = mix(mix(process->text, arch__vdso(bpf_get_current_task_btf())),
			   native_files_epoch << 32 ^ process->interpreter_scan.pages);
	__u64 *slot = &listed[layout % LISTED_LAYOUTS];

	if (*slot == layout)
		return true;
	*slot = layout;
	return false;
}

__noinline int native_files__list(struct mapping *mapping, struct process_state *process, __u32 pid)
{
	REQUIRE(mapping && process);
	struct scan_context scan = {.mapping = mapping, .process = process, .pid = pid};

	if (!mapping_scan__is_due(&process->file_scan, process))
		return 0;
	if (!process->file_scan.address) {
		process->file_scan.pages = process->interpreter_scan.pages;
		process->listed_mappings = 0;
		if (layout_was_listed(process))
			return 0;
	}
	bpf_loop(SCAN_STEPS, list_step, &scan, 0);
	return 0;
}
