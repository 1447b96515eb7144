/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "bpf/unwind/files.h"

#include "bpf/arch/task.h"
#include "bpf/task/scope.h"

#define LISTED_MEMOS 32

static __u64 files_given;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, MAX_NATIVE_FILES);
	__type(key, struct file_key);
	__type(value, struct native_file);
} native_files SEC(".maps");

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

	if (mapping__find(listing->mapping, process->mm, (process->file_scan.address ?: USER_ADDRESS_END) - 1) ==
	    MAPPING_CODE) {
		native_files__id(listing->mapping, listing->pid, false);
		process->listed_mappings++;
	}
	process->file_scan.address = process->listed_mappings < MAX_LISTED_MAPPINGS ? listing->mapping->start : 0;
	return process->file_scan.address ? LOOP_ON : LOOP_STOP;
}

/* Forks have their code at the same addresses, and a server may have hundreds. To miss a listing only delays tables. */
static __always_inline bool was_listed_for_relative(const struct process_state *process)
{
	static __u64 listed[LISTED_MEMOS];
	__u64 family = mix(mix(process->text, arch_vdso(bpf_get_current_task_btf())),
			   native_files_epoch << 32 ^ process->interpreter_scan.pages);
	__u64 *memo = &listed[family % LISTED_MEMOS];

	if (*memo == family)
		return true;
	*memo = family;
	return false;
}

__noinline int native_files__list(struct mapping *mapping, struct process_state *process, __u32 pid)
{
	struct listing listing = {.mapping = mapping, .process = process, .pid = pid};

	if (!mapping || !process)
		return 0;
	if (!process->file_scan.address) {
		if (process->file_scan.pages == process->interpreter_scan.pages)
			return 0;
		process->file_scan.pages = process->interpreter_scan.pages;
		process->listed_mappings = 0;
		if (was_listed_for_relative(process))
			return 0;
	}
	bpf_loop(SCAN_STEPS, list_step, &listing, 0);
	return 0;
}
