/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs on every tick of every CPU's clock, in the task that the tick interrupted. */
#include "bpf/process/cpu_used.h"
#include "bpf/progs/sampler.h"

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
					struct thread_state *thread, __u32 pid, const struct last_tick *last)
{
	struct sample_buffer *sample = entry_of(&samples, 0);
	struct python_walk *walk = sampler__walk();

	if (!sample || !walk)
		return;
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

/* Counts a tick on a Python process. Returns whether a sample can be taken of it; if not, it is counted as lost. */
static __always_inline bool admit(struct task_struct *task, struct process_state *process, struct thread_state *thread,
				  __u32 pid, int status)
{
	count(COUNT_ticks_on_targets, 1);
	/* The tick stands for what the thread has used since a time at which nobody looked. */
	if (!cpu_used__count(thread, task, process->counted_since_ns))
		count(COUNT_cpu_used_ns, settings.period_ns);

	if (!is_interpreter(status))
		count(COUNT_lost_unrecognised, 1);
	else if (!process->image && !process__announce(process, pid))
		count(COUNT_lost_ring_full, 1);
	else if (status == PYTHON_UNSUPPORTED)
		count(COUNT_lost_unsupported, 1);
	else
		return true;
	return false;
}

/* For a thread that has run its last instruction of this program. Only the kernel's frames are left. */
static __always_inline void tick_after_end(void *context, struct task_struct *task, struct process_state *process,
					   struct record_header header, const struct last_tick *last)
{
	struct sample_buffer *sample = entry_of(&samples, 0);
	bool is_executing = !(task->flags & PF_EXITING);
	/* If it were announced now, then under the name of the next program. */
	bool is_nameless = is_executing && !process->image && !process->parent_image;

	if (!sample ||
	    !admit(task, process, thread__of(task), header.pid, is_nameless ? PYTHON_PENDING : process->status))
		return;
	if (settings.gil_only) {
		count(COUNT_lost_without_gil, 1);
		return;
	}
	header.image = process->image;
	sample__begin(sample, header, task, last->time_ns);
	sample->record.interval_ns = last->interval_ns;
	if (is_executing || !task->signal->live.counter)
		sample->record.python_end = CHAIN_EXITED;
	if (settings.native)
		sampler__add_kernel_frames(context, sample);
	if (bpf_ringbuf_output(&ring, sample, sample__size(sample), wakeup_if_filling()))
		count(COUNT_lost_ring_full, 1);
}

/* Returns the process if it is in scope. `header` gets the task's ids. */
static __always_inline struct process_state *find_process(struct task_struct *task, struct record_header *header)
{
	struct thread_state *thread = task->flags & PF_EXITING ? bpf_task_storage_get(&threads, task, NULL, 0) : NULL;
	struct process_state *process;

	if (thread && thread->exited.pid) {
		header->pid = thread->exited.pid;
		header->tid = thread->exited.tid;
		return process__of_exiting(task, header->pid);
	}
	header->pid = visible_pid(task);
	if (header->pid && !current_is_in_cgroup_scope()) {
		/* It may have left the cgroup. */
		process = bpf_map_lookup_elem(&processes, &header->pid);
		if (process)
			process->counted_since_ns = 0;
		return NULL;
	}
	return process__current(task, header->pid);
}

static __always_inline void tick(void *context, struct task_struct *task, const struct last_tick *last)
{
	__u64 *bystander = &bystanders[(__u32)task->pid % BYSTANDERS];
	struct record_header header = {.type = RECORD_SAMPLE};
	bool only_finds = settings.tracing >= TRACING_CALLS;
	__u64 print = fingerprint(task);
	struct process_state *process;
	struct thread_state *thread;
	bool was_counted;
	int status;

	if (*bystander == print)
		return;
	process = find_process(task, &header);
	if (!process)
		return;
	was_counted = process->counted_since_ns;
	/* execve() replaces the memory some time before its event. */
	if (task->flags & PF_EXITING || !task->mm || (process->mm && process->mm != (__u64)task->mm)) {
		header.tid = header.tid ?: visible_id(task);
		if (was_counted && !only_finds)
			tick_after_end(context, task, process, header, last);
		return;
	}
	if (process__is_settled(process, task)) {
		status = process->status;
		if (status == PYTHON_NONE)
			*bystander = print;
	} else {
		status = process__recognise(process, entry_of(&mappings, CONTEXT_TICK), header.pid);
	}
	if (only_finds) {
		if (is_interpreter(status) && process__announce(process, header.pid))
			native_files__list(entry_of(&mappings, CONTEXT_TICK), process, header.pid);
		return;
	}
	if (!was_counted && is_interpreter(status)) {
		/* Recognising it has done this already, unless it has come back to the cgroup. */
		cpu_used__begin(process);
		count(COUNT_cpu_used_ns, settings.period_ns);
	}
	if (!process->counted_since_ns) {
		process->pending_ticks += status == PYTHON_PENDING;
		return;
	}
	thread = thread__of(task);
	if (admit(task, process, thread, header.pid, status))
		take_sample(context, task, process, thread, header.pid, last);
}

SEC("perf_event")
int on_tick(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct last_tick *last = entry_of(&last_ticks, 0);
	__u64 now = bpf_ktime_get_ns();

	if (!last)
		return 0;
	last->interval_ns = last->time_ns ? at_most(now - last->time_ns, MAX_INTERVAL_PERIODS * settings.period_ns)
					  : settings.period_ns;
	last->time_ns = now;
	/* Only the task that stands for an idle CPU has no id. */
	if (!is_counting || !task->pid)
		return 0;
	count(COUNT_ticks, 1);
	tick(context, task, last);
	count(COUNT_bpf_ns, bpf_ktime_get_ns() - now);
	return 0;
}
