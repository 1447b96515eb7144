/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs on every tick of every CPU's clock, in the task that the tick interrupted. */
#include "arch.h"
#include "native_unwind.h"
#include "open_calls.h"
#include "process.h"
#include "thread.h"

/* By CPU. It is too large for a per-CPU map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct python_walk);
} walks SEC(".maps");

PER_CPU(unwinders, struct native_unwinder, 1);
PER_CPU(samples, struct sample_buffer, 1);

/* The kernel's workers for a process, such as io_uring's, keep the thread pointer of the thread that made them. */
static __always_inline bool runs_user_code(struct task_struct *task)
{
	return task->mm && !(task->flags & (PF_IO_WORKER | PF_USER_WORKER));
}

static __always_inline void send(struct sample_buffer *sample, struct thread_state *thread)
{
	bool is_first = settings.names_threads && thread && !thread->was_sampled;

	if (is_first)
		thread->was_sampled = true;
	if (bpf_ringbuf_output(&ring, sample, sample__size(sample),
			       is_first ? BPF_RB_FORCE_WAKEUP : wakeup_if_filling()))
		count(COUNT_lost_ring_full, 1);
}

static __always_inline void add_native_frames(void *context, struct task_struct *task, struct process_state *process,
					      struct sample_buffer *sample)
{
	struct native_unwinder *unwinder = entry_of(&unwinders, 0);
	/* Nothing, if the tick came in user space. */
	long bytes = bpf_get_stack(context, sample__kernel_frames(sample), MAX_KERNEL_FRAMES * sizeof(__u64), 0);

	sample->record.kernel_depth = bytes > 0 ? bytes / sizeof(__u64) : 0;
	sample->record.native_end = NATIVE_COMPLETE;
	if (!unwinder || !runs_user_code(task))
		return;
	native_unwinder__begin(unwinder, task, sample->record.header.pid);
	native_unwinder__run(unwinder, sample);
	native_files__list(&unwinder->mapping, process, sample->record.header.pid);
}

static __always_inline void take_sample(void *context, struct task_struct *task, struct process_state *process,
					__u32 pid, __u64 now)
{
	struct thread_state *thread = thread__of(task);
	struct sample_buffer *sample = entry_of(&samples, 0);
	struct python_walk *walk = entry_of(&walks, bpf_get_smp_processor_id());

	if (!sample || !walk)
		return;
	thread__count_cpu(thread, task);
	sample__begin(sample, current_header(RECORD_SAMPLE, pid, process->image), task, now);
	walk->slot = bpf_get_smp_processor_id();

	if (runs_user_code(task)) {
		python_walk__begin(walk, process, &sample->record.header, arch_pthread_self(task),
				   arch_user_stack(task));
		python_walk__run(walk, thread ? &thread->memo : NULL, sample, 0);
		process->code_type = walk->code_type;
		/* One library can replace another without changing the number of executable pages. */
		if (walk->found_no_runtime &&
		    !process__check_interpreter(process, entry_of(&mappings, CONTEXT_TICK), pid)) {
			count(COUNT_lost_unrecognised, 1);
			return;
		}
	}
	if (settings.gil_only && !sample->record.holds_gil) {
		count(COUNT_lost_without_gil, 1);
		return;
	}
	if (settings.native)
		add_native_frames(context, task, process, sample);
	if (settings.tracing && runs_user_code(task))
		open_calls__add_to_sample(walk, thread, sample);
	send(sample, thread);
}

static __always_inline void tick(void *context, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);
	struct process_state *process = process__current(task, pid);
	int verdict;

	if (!process)
		return;
	verdict = process__recognise(process, entry_of(&mappings, CONTEXT_TICK), pid);
	if (verdict == VERDICT_PENDING)
		process->pending_ticks++;
	if (verdict != VERDICT_PYTHON && verdict != VERDICT_UNSUPPORTED)
		return;

	if (settings.tracing >= TRACING_CALLS) {
		if (process__announce(process, pid))
			native_files__list(entry_of(&mappings, CONTEXT_TICK), process, pid);
		return;
	}
	if (process->pending_ticks) {
		__u32 missed = __sync_lock_test_and_set(&process->pending_ticks, 0);

		count(COUNT_ticks_on_targets, missed);
		count(COUNT_lost_unrecognised, missed);
	}
	count(COUNT_ticks_on_targets, 1);
	if (!process__announce(process, pid))
		count(COUNT_lost_ring_full, 1);
	else if (verdict == VERDICT_UNSUPPORTED)
		count(COUNT_lost_unsupported, 1);
	else
		take_sample(context, task, process, pid, now);
}

SEC("perf_event")
int on_tick(void *context)
{
	__u64 now = bpf_ktime_get_ns();

	count(COUNT_ticks, 1);
	tick(context, now);
	count(COUNT_bpf_ns, bpf_ktime_get_ns() - now);
	return 0;
}
