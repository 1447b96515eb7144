/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Never attached. User space runs it, in its own context, to learn how the kernel sees krait and a file it mapped. */
#include "bpf/task/mapping.h"
#include "bpf/task/scope.h"

__u64 own_namespace = 0;
__u32 own_level = 0;

struct file_key identified = {};

static struct mapping mapping;

/* The argument is an address in a file mapping of the caller. Returns 0 if `identified` is its file. */
SEC("raw_tp")
int identify(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *number;

	own_level = BPF_CORE_READ(pid, level);
	number = number_at(pid, own_level);
	own_namespace = (__u64)BPF_CORE_READ(number, ns);

	mapping.any_file = true;
	if (mapping__find(&mapping, (__u64)BPF_CORE_READ(task, mm), context->args[0]) != MAPPING_CODE)
		return 1;
	identified = mapping.key;
	return 0;
}
