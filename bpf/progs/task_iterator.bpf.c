/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Passes over all threads, for the waits that no switch begins or ends. It reads kernel memory only. See waits.h. */
#include "bpf/process/waits.h"
#include "bpf/progs/sampler.h"

/* A wait without a stack is offered when it is this old, or when the recording has ended. */
#define LONG_ENOUGH_NS 100000000

/* Set by user space before each pass. */
__u32 pass = 0;
__u64 pass_ns = 0;

static struct thread_record record;

static __always_inline long offer(struct seq_file *output, struct task_struct *task, struct record_header header,
				  bool is_running)
{
	enum activity activity = is_running ? ACTIVITY_RUNNING : activity_of(task, task->__state);
	long bytes = settings.native ? bpf_get_task_stack(task, record.kernel, sizeof(record.kernel), 0) : 0;

	header.type = RECORD_SAMPLE;
	record.sample = (struct sample_record){
		.header = header,
		.time_ns = pass_ns,
		.pthread = arch_pthread_self(task),
		.activity = activity,
		.wait_site = SITE_OF_ITERATOR,
		.kernel_depth = bytes > 0 ? bytes / sizeof(__u64) : 0,
	};
	__builtin_memcpy(record.sample.thread_name, task->comm, THREAD_NAME_BYTES);
	arch_user_registers(task, record.registers);
	if (!runs_user_code(task))
		record.registers[REGISTER_PC] = 0;
	record.vdso = arch_vdso(task);
	record.futex = activity == ACTIVITY_STOPPED ? 0 : arch_futex(task);
	return bpf_seq_write(output, &record, sizeof(record));
}

static __always_inline void account(struct waiter *waiter)
{
	__u64 since_ns = waiter->since_ns;

	/* It is reported whole when it ends and gets its stack. */
	if (waiter->is_deferred && waiter->site == NO_SITE && !stopped_ns)
		return;
	if (since_ns && since_ns < pass_ns &&
	    __sync_val_compare_and_swap(&waiter->since_ns, since_ns, pass_ns) == since_ns)
		waiter__report(waiter, since_ns, pass_ns, true);
}

static __always_inline bool is_wanted(const struct waiter *waiter)
{
	if (pass == PASS_ALL_THREADS || !waiter->since_ns)
		return pass != PASS_LONG_WAITS;
	return waiter->site == NO_SITE &&
	       (pass == PASS_START || stopped_ns || waiter->since_ns + LONG_ENOUGH_NS < pass_ns);
}

/* The kernel shows a task again if its record did not fit, so that must change nothing until it has been written. */
SEC("iter/task")
int list_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct process_state *process;
	struct waiter *waiter;
	bool is_running;
	__u32 pid;

	if (!task || !task->mm || task->flags & PF_EXITING || !(waiter = waiter__find(task)))
		return 0;
	if (pass == PASS_WAIT_TIMES) {
		account(waiter);
		return 0;
	}
	is_running = BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
	pid = visible_pid(task);
	process = bpf_map_lookup_elem(&processes, &pid);
	if (!is_wanted(waiter) || (is_running && pass != PASS_ALL_THREADS) ||
	    (process && process->status == PYTHON_UNSUPPORTED))
		return 0;
	if (offer(context->meta->seq, task, (struct record_header){.pid = pid, .tid = visible_id(task)}, is_running) ||
	    is_running)
		return 0;

	if (!waiter->header.tid)
		waiter->header = (struct record_header){.type = RECORD_WAIT, .pid = pid, .tid = visible_id(task)};
	waiter->site = SITE_OF_ITERATOR;
	/* A dump goes by the record of this site to learn that the thread woke while it was being read. */
	if (pass == PASS_ALL_THREADS)
		waiter->is_deferred = false;
	waiter->runtime_ns = task->se.sum_exec_runtime;
	/* If it has just woken, then before there was a wait for that to end. */
	if (!__sync_val_compare_and_swap(&waiter->since_ns, 0, pass_ns) &&
	    BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) &&
	    __sync_val_compare_and_swap(&waiter->since_ns, pass_ns, 0) == pass_ns)
		waiter__report(waiter, pass_ns, pass_ns + 1, false);
	return 0;
}
