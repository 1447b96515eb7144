/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Programs that are never attached. User space runs each like a function, in its own context and with one argument.
 * They return 0 on success, and leave any result in a global variable.
 */
#include "bpf/process/process.h"

/* As a process's counted_since_ns: a time that is earlier than any thread's start. */
#define SINCE_BOOT 1

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct file_key identified = {};
char kernel_symbol[MAX_FILE_NAME_BYTES] = {};
__u64 given_image = 0;

/* Sets `identified` to the key of the file that the caller maps at an address. Also records krait's pid namespace. */
SEC("raw_tp")
int identify(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	static struct mapping mapping;
	struct upid *id;

	own_level = BPF_CORE_READ(pid, level);
	id = id_at_level(pid, own_level);
	own_namespace = (__u64)BPF_CORE_READ(id, ns);

	mapping.any_file = true;
	if (mapping__find(&mapping, (__u64)BPF_CORE_READ(task, mm), context->args[0]) != MAPPING_CODE)
		return 1;
	identified = mapping.key;
	return 0;
}

/* Sets `kernel_symbol` to an address's name. Unlike /proc/kallsyms this is quick, and works under kptr_restrict. */
SEC("raw_tp")
int name_kernel_address(struct bpf_raw_tracepoint_args *context)
{
	static const char format[] = "%ps";
	__u64 address = context->args[0];

	return bpf_snprintf(kernel_symbol, sizeof(kernel_symbol), format, &address, sizeof(address)) <= 0;
}

/* For a pid that user space has found in scope. Returns NULL if there is no room, or it has left a process tree. */
static __always_inline struct process_state *add_process(__u32 pid)
{
	return settings.scope == SCOPE_TREE ? lookup(processes, pid) : insert(processes, &pid, &unknown_process);
}

/* Makes a Python process's CPU time count from the start of the recording, instead of from its first tick. */
SEC("raw_tp")
int count_from_start(struct bpf_raw_tracepoint_args *context)
{
	struct process_state *process = add_process(context->args[0]);

	if (process)
		process->counted_since_ns = SINCE_BOOT;
	return 0;
}

/* Gives a process an image if it has none, and sets `given_image`. This is for processes that stay asleep. */
SEC("raw_tp")
int give_image(struct bpf_raw_tracepoint_args *context)
{
	struct process_state *process = add_process(context->args[0]);

	if (!process)
		return 1;
	__sync_val_compare_and_swap(&process->image, 0, __sync_add_and_fetch(&last_image, 1));
	given_image = process->image;
	return 0;
}
