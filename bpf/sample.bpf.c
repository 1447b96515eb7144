/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs on every tick of every CPU's clock, in the task that the tick interrupted. */
#include "sampler.h"

/* The clocks start and stop one CPU at a time, which can take tens of milliseconds. */
__u32 ticks_count = false;

/* Two ticks are further apart than this many mean periods only if the kernel has skipped some. */
#define MAX_INTERVAL_PERIODS 4

struct last_tick {
	__u64 time_ns;
	__u32 interval_ns;
};

PER_CPU(last_ticks, struct last_tick, 1);

#define BYSTANDERS 256

/* Of threads whose processes were found not to be Python. Most ticks on most hosts end here, with no map lookup. */
static __u64 bystanders[BYSTANDERS];

/* It changes with an exec, and when code is loaded. */
static __always_inline __u64 fingerprint(struct task_struct *task)
{
	return mix(mix(mix(settings.seed, task->start_time), task->self_exec_id << 32 | (__u32)task->pid),
		   task->mm->exec_vm);
}

static __always_inline void take_sample(void *context, struct task_struct *task, struct process_state *process,
					__u32 pid, const struct last_tick *last)
{
	struct thread_state *thread = thread__of(task);
	struct sample_buffer *sample = entry_of(&samples, 0);
	struct python_walk *walk = sampler__walk();

	if (!sample || !walk)
		return;
	thread__count_cpu(thread, task);
	sample__begin(sample, header_of(task, RECORD_SAMPLE, pid, process->image), task, last->time_ns);
	sample->record.interval_ns = last->interval_ns;
	python_walk__begin(walk, process, &sample->record.header, arch_pthread_self(task), arch_user_stack(task));
	if (runs_user_code(task) && !sampler__add_python(walk, process, thread, sample, 0))
		count(COUNT_lost_unrecognised, 1);
	else if (settings.gil_only && !sample->record.holds_gil)
		count(COUNT_lost_without_gil, 1);
	else if (!sampler__finish(arch_was_in_user_space(context) ? NULL : context, task, process, thread, walk,
				  sample))
		count(COUNT_lost_ring_full, 1);
}

/* Returns whether it was a tick on a target. */
static __always_inline bool tick(void *context, struct task_struct *task, const struct last_tick *last)
{
	__u64 *bystander = &bystanders[(__u32)task->pid % BYSTANDERS];
	__u64 print = fingerprint(task);
	struct process_state *process;
	int verdict;
	__u32 pid;

	if (*bystander == print)
		return false;
	pid = visible_pid(task);
	process = process__current(task, pid);
	if (!process)
		return false;
	if (process__is_settled(process, task)) {
		verdict = process->verdict;
		if (verdict == VERDICT_NOT_PYTHON)
			*bystander = print;
	} else {
		verdict = process__recognise(process, entry_of(&mappings, CONTEXT_TICK), pid);
	}
	if (verdict == VERDICT_PENDING)
		process->pending_ticks++;
	if (verdict != VERDICT_PYTHON && verdict != VERDICT_UNSUPPORTED)
		return false;

	if (settings.tracing >= TRACING_CALLS) {
		if (process__announce(process, pid))
			native_files__list(entry_of(&mappings, CONTEXT_TICK), process, pid);
		return false;
	}
	if (process->pending_ticks) {
		__u32 missed = __sync_lock_test_and_set(&process->pending_ticks, 0);

		count(COUNT_ticks_on_targets, missed);
		count(COUNT_lost_unrecognised, missed);
	}
	count(COUNT_ticks_on_targets, 1);
	if (!process->image && !process__announce(process, pid))
		count(COUNT_lost_ring_full, 1);
	else if (verdict == VERDICT_UNSUPPORTED)
		count(COUNT_lost_unsupported, 1);
	else
		take_sample(context, task, process, pid, last);
	return true;
}

SEC("perf_event")
int on_tick(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct last_tick *last = entry_of(&last_ticks, 0);
	__u64 now = bpf_ktime_get_ns(), took;
	bool is_on_target;

	if (!last)
		return 0;
	last->interval_ns = last->time_ns ? at_most(now - last->time_ns, MAX_INTERVAL_PERIODS * settings.period_ns)
					  : settings.period_ns;
	last->time_ns = now;
	/* Only the task that stands for an idle CPU has no id. */
	if (!ticks_count || !task->pid)
		return 0;
	count(COUNT_ticks, 1);
	is_on_target = tick(context, task, last);
	took = bpf_ktime_get_ns() - now;
	count(COUNT_bpf_ns, took);
	/* The kernel sets the clock for the first tick that is still to come. */
	if (took >= settings.period_ns && is_on_target)
		count(COUNT_ticks_skipped, took / settings.period_ns);
	return 0;
}
