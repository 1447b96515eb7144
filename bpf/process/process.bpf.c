/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "bpf/process/process.h"

#include "bpf/arch/task.h"
#include "bpf/process/cpu_used.h"

const struct process_state unknown_process = {};
static const struct file_info pending_file = {};
static __u64 last_image;

__u64 given_image = 0;

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_FILES);
	__type(key, struct file_key);
	__type(value, struct file_info);
} files SEC(".maps");

static __always_inline void ask_about_file(const struct mapping *mapping, __u32 pid)
{
	struct file_record record = {
		.header = current_header(RECORD_FILE, pid, 0),
		.key = mapping->key,
		.start = mapping->start,
		.end = mapping->end,
	};

	if (bpf_map_update_elem(&files, &record.key, &pending_file, BPF_NOEXIST))
		return;
	if (bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
		bpf_map_delete_elem(&files, &record.key);
}

/* Returns the status on the mapping at `address`. If that is an interpreter's code, sets `*file`. */
static __always_inline int judge_address(const struct process_state *process, struct mapping *mapping, __u32 pid,
					 __u64 address, struct file_info **file)
{
	int kind = mapping__find(mapping, process->mm, address), status;
	struct file_info *found;

	if (kind == MAPPING_UNSURE)
		return PYTHON_PENDING;
	if (kind != MAPPING_CODE)
		return PYTHON_NONE;
	found = mapping__look_up(mapping, &files);
	if (!found) {
		ask_about_file(mapping, pid);
		return PYTHON_PENDING;
	}
	status = found->status;
	if (!is_interpreter(status))
		return status;
	if (mapping->file_offset != found->interpreter.text_offset)
		return PYTHON_NONE;
	*file = found;
	return status;
}

/* Adopts the file at `address` as the process's interpreter if it is one. Returns the status on that address. */
__noinline int process__try_address(struct process_state *process, struct mapping *mapping, __u32 pid, __u64 address)
{
	struct file_info *file = NULL;
	int status;

	if (!process || !mapping)
		return PYTHON_PENDING;
	status = judge_address(process, mapping, pid, address, &file);
	if (!file)
		return status;

	process->interpreter = file->interpreter;
	process->file = mapping->key;
	process->text = mapping->start;
	process->code_type = mapping->start + file->interpreter.code_type;
	cpu_used__begin(process);
	/* Last, because other threads of the process may be looking. */
	barrier();
	process->status = file->status;
	return file->status;
}

struct scan {
	struct process_state *process;
	struct mapping *mapping;
	__u32 pid;
};

/* Goes down from the top, where the libraries that were loaded first are. */
static long scan_step(UNUSED __u64 index, struct scan *scan)
{
	struct process_state *process = scan->process;
	__u64 below = process->interpreter_scan.address ?: USER_ADDRESS_END;
	int status = process__try_address(process, scan->mapping, scan->pid, below - 1);

	if (is_interpreter(status))
		return LOOP_STOP;
	if (status == PYTHON_PENDING)
		process->scan_is_partial = true;
	process->interpreter_scan.address = scan->mapping->start;
	if (scan->mapping->start)
		return LOOP_ON;

	if (!process->scan_is_partial && process->status == PYTHON_PENDING) {
		process->status = PYTHON_NONE;
		process->pending_ticks = 0;
		process->counted_since_ns = 0;
	}
	return LOOP_STOP;
}

/* Adopts the file at `address` as the process's second interpreter if it is one. Returns the status on it. */
__noinline int process__try_second(struct process_state *process, struct mapping *mapping, __u32 pid, __u64 address)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	struct file_info *file = NULL;
	int status;

	if (!process || !mapping)
		return PYTHON_PENDING;
	status = judge_address(process, mapping, pid, address, &file);
	if (!file)
		return status;
	if (status != PYTHON_SUPPORTED || mapping->start == process->text)
		return PYTHON_NONE;

	process->second.descriptor = file->interpreter;
	/* The executable is loaded first, and libraries from the top down. */
	process->second.is_outer = mapping->start == (mm->start_code & ~(PAGE_SIZE - 1)) ||
				   (mapping->start > process->text && process->text > mm->start_code);
	barrier();
	process->second.text = mapping->start;
	return PYTHON_SUPPORTED;
}

static long second_step(UNUSED __u64 index, struct scan *scan)
{
	struct process_state *process = scan->process;
	__u64 below = process->second_scan.address ?: USER_ADDRESS_END;
	int status = process__try_second(process, scan->mapping, scan->pid, below - 1);

	/* The search is repeated until user space has examined every file. */
	if (status == PYTHON_PENDING)
		process->second_scan.pages = 0;
	process->second_scan.address = status == PYTHON_SUPPORTED ? 0 : scan->mapping->start;
	return process->second_scan.address ? LOOP_ON : LOOP_STOP;
}

__noinline int process__find_second(struct process_state *process, __u32 pid)
{
	struct mapping *mapping = entry_of(&mappings, CONTEXT_TICK);
	struct scan scan = {.process = process, .mapping = mapping, .pid = pid};

	if (!process || !mapping)
		return 0;
	if (!process->second_scan.address) {
		process->second_scan.pages = process->interpreter_scan.pages;
		if (process->second.text &&
		    process__try_second(process, mapping, pid, process->second.text) == PYTHON_SUPPORTED)
			return 0;
		process->second.text = 0;
	}
	bpf_loop(SCAN_STEPS, second_step, &scan, 0);
	return 0;
}

__noinline int process__check_interpreter(struct process_state *process, struct mapping *mapping, __u32 pid)
{
	int kind;

	if (!process || !mapping)
		return true;
	kind = mapping__find(mapping, process->mm, process->text);
	if (kind == MAPPING_UNSURE)
		return true;
	/* Not the whole key: a file that was merely touched is still the interpreter. */
	if (kind == MAPPING_CODE && mapping->key.inode == process->file.inode &&
	    mapping->key.device == process->file.device &&
	    mapping->file_offset + (process->text - mapping->start) == process->interpreter.text_offset)
		return true;
	process__end(process, pid);
	return false;
}

__noinline int process__recognise(struct process_state *process, struct mapping *mapping, __u32 pid)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scan scan = {.process = process, .mapping = mapping, .pid = pid};
	__u64 mm = (__u64)BPF_CORE_READ(task, mm);
	__u64 pages = task->mm->exec_vm;

	if (!process)
		return PYTHON_NONE;
	if (!mm)
		return process->status;
	/* In the middle of execve(): the event that ends the old image is about to come. */
	if (process->mm ? process->mm != mm : BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return PYTHON_NONE;

	/* The number of executable pages is a cheap sign of dlopen() and dlclose(). */
	if (process->status != PYTHON_PENDING && process->interpreter_scan.pages == pages)
		return process->status;
	if (is_interpreter(process->status) && process__check_interpreter(process, mapping, pid)) {
		process->interpreter_scan.pages = pages;
		return process->status;
	}

	process->mm = mm;
	process->status = PYTHON_PENDING;
	if (!process->interpreter_scan.address) {
		process->interpreter_scan.pages = pages;
		process->scan_is_partial = false;
	}
	if (!is_interpreter(process__try_address(process, scan.mapping, pid, task->mm->start_code)) &&
	    !is_interpreter(process__try_address(process, scan.mapping, pid, arch_user_instruction(task))) &&
	    scan.mapping)
		bpf_loop(SCAN_STEPS, scan_step, &scan, 0);
	return process->status;
}

__noinline int process__recognise_executable(struct process_state *process, __u32 pid)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!process)
		return PYTHON_NONE;
	process->mm = (__u64)BPF_CORE_READ(task, mm);
	return process__try_address(process, entry_of(&mappings, CONTEXT_TRACEPOINT), pid, task->mm->start_code);
}

__noinline int process__announce(struct process_state *process, __u32 pid)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = task->mm;
	struct process_record *record;
	__u64 image, size;

	if (!process)
		return false;
	if (process->image)
		return true;
	record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record)
		return false;
	/* Two threads may get here at once. The record is reserved first, so the loser's sample comes after it. */
	image = __sync_add_and_fetch(&last_image, 1);
	if (__sync_val_compare_and_swap(&process->image, 0, image)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return true;
	}

	record->header = current_header(RECORD_PROCESS, pid, image);
	record->parent_image = process->parent_image;
	record->text = process->text;
	record->interpreter = process->interpreter.id;
	/* A process can be first seen as it exits, when its memory is gone. */
	if (bpf_probe_read_kernel_str(record->executable, sizeof(record->executable),
				      BPF_CORE_READ(mm, exe_file, f_path.dentry, d_name.name)) < 0)
		bpf_get_current_comm(record->executable, THREAD_NAME_BYTES);
	bpf_probe_read_user_str(record->exec_path, sizeof(record->exec_path), (void *)mm->env_end);
	size = at_most(mm->arg_end - mm->arg_start, sizeof(record->arguments));
	record->argument_bytes = read_user(record->arguments, size, mm->arg_start) ? 0 : size;
	/* At once, so that user space can still open the process's root directory. */
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	return true;
}

/*
 * Never attached. User space runs it with a pid, to announce a process itself that has been asleep all along. Returns
 * 0 if `given_image` is that process's.
 */
SEC("raw_tp")
int give_image(struct bpf_raw_tracepoint_args *context)
{
	struct process_state *process = process__enter(context->args[0]);

	if (!process)
		return 1;
	__sync_val_compare_and_swap(&process->image, 0, __sync_add_and_fetch(&last_image, 1));
	given_image = process->image;
	return 0;
}

__noinline int process__report_end(__u64 image, __u32 pid)
{
	struct record_header record = {.type = RECORD_PROCESS_END, .pid = pid, .image = image};

	/* If the ring is full, user space finds out when the pid is gone. */
	if (image)
		bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_NO_WAKEUP);
	return 0;
}

__noinline int process__end(struct process_state *process, __u32 pid)
{
	if (!process)
		return 0;
	process__report_end(process->image, pid);
	process->status = PYTHON_PENDING;
	barrier();
	*process = unknown_process;
	return 0;
}
