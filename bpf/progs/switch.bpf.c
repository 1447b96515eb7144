/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs that begin and end waits. See waits.h. Interrupts are off, so they can use a tick's working memory. */
#include "bpf/arch/self_interrupt.h"
#include "bpf/progs/sampler.h"
#include "bpf/progs/wait_sampling.h"

/* Reading the clock again would be a large part of a switch without a stack, so only one in this many is timed. */
#define TIMING_INTERVAL 16

/* These two are not inlined, because the walker leaves a program little of the BPF stack. */
__noinline int switch__begin_sample(struct sample_buffer *sample, struct waiter *waiter, __u64 now)
{
	if (!sample || !waiter)
		return 0;
	sample__begin(sample, waiter->header, bpf_get_current_task_btf(), now);
	sample->record.header.type = RECORD_SAMPLE;
	sample->record.activity = waiter->activity;
	sample->record.wait_site = SITE_OF_SWITCH;
	return 0;
}

__noinline int switch__begin_walk(struct python_walk *walk, struct process_state *process, struct sample_buffer *sample)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (walk && process && sample)
		python_walk__begin(walk, process, &sample->record.header, arch_pthread_self(task),
				   arch_user_stack(task));
	return 0;
}

/* Takes the stack of the current task's wait. Returns the site for that wait's record. */
static __always_inline __u32 take_stack(void *context, struct process_state *process, struct waiter *waiter, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	struct sample_buffer *sample = entry_of(&samples, 0);
	struct python_walk *walk = sampler__walk();
	__u64 futex = waiter->activity == ACTIVITY_STOPPED ? 0 : arch_futex(task);

	if (!sample || !walk)
		return NO_SITE;
	count(COUNT_waits_sampled, 1);
	switch__begin_sample(sample, waiter, now);
	switch__begin_walk(walk, process, sample);
	if (runs_user_code(task) && !sampler__add_python(walk, process, thread, sample, futex))
		return NO_SITE;
	return sampler__finish(context, task, process, thread, walk, sample) ? SITE_OF_SWITCH : NO_SITE;
}

static __always_inline void send_due(struct waiter *waiter, __u32 site)
{
	waiter->due.header = waiter->header;
	waiter->due.site = site;
	wait_record__send(&waiter->due);
	waiter->due.weight_ns = 0;
}

/* The stack that is due cannot be had. The time then stays with its thread, under a marker. */
static __always_inline void send_due_as_torn(struct waiter *waiter, struct task_struct *task)
{
	struct sample_buffer *sample = entry_of(&samples, 0);

	if (!sample)
		return;
	switch__begin_sample(sample, waiter, waiter->due.since_ns);
	__builtin_memcpy(sample->record.thread_name, task->comm, THREAD_NAME_BYTES);
	sample->record.pthread = arch_pthread_self(task);
	sample->record.python_end = CHAIN_UNREADABLE;
	send_due(waiter, bpf_ringbuf_output(&ring, sample, sizeof(sample->record), BPF_RB_NO_WAKEUP) ? NO_SITE
												     : SITE_OF_SWITCH);
}

/* For the current task. Returns whether its waits may be wanted, and sets waiter->is_python if they are. */
__noinline int switch__meet(struct waiter *waiter, struct process_state *process)
{
	int status;

	if (!waiter || !process)
		return false;
	status = process__recognise(process, entry_of(&mappings, CONTEXT_TICK), waiter->header.pid);
	if (status == PYTHON_NONE)
		return false;
	waiter->is_python = status != PYTHON_PENDING && process__announce(process, waiter->header.pid) &&
			    status == PYTHON_SUPPORTED;
	if (!waiter->header.tid || waiter->header.image != process->image)
		waiter->header = current_header(RECORD_WAIT, waiter->header.pid, process->image);
	return status != PYTHON_UNSUPPORTED;
}

/* Returns whether it took a stack. */
static __always_inline bool leave(void *context, struct task_struct *task, struct waiter *waiter, __u32 activity,
				  __u64 now, bool to_idle)
{
	struct process_state *process;
	bool takes_stack;

	if (task->flags & PF_EXITING || !task->mm)
		return false;
	if (!waiter->header.pid)
		waiter->header.pid = visible_pid(task);
	process = process__current(task, waiter->header.pid);
	if (!process || !switch__meet(waiter, process))
		return false;
	waiter->site = NO_SITE;
	waiter->activity = activity;
	waiter->is_deferred = waiter->is_python && wait_sampling__is_on();
	takes_stack = waiter->is_python && !waiter->is_deferred;
	count(COUNT_waits, waiter->is_python);
	if (takes_stack)
		waiter->site = take_stack(context, process, waiter, now);
	waiter->runtime_ns = task->se.sum_exec_runtime;
	barrier();
	/*
	 * Taking the stack holds up the next task, which would make this wait longer. If there is no next task, what
	 * the thread waits for goes on elsewhere meanwhile.
	 */
	waiter->since_ns = takes_stack && !to_idle ? bpf_ktime_get_ns() : now;
	return takes_stack;
}

/* Ends the wait, if there is one. Returns whether its stack is now due. */
__noinline int switch__come_back(struct waiter *waiter, __u64 now)
{
	/* A pass may be taking the time so far. */
	__u64 since_ns = waiter ? __sync_lock_test_and_set(&waiter->since_ns, 0) : 0;
	__u64 ns = now - at_most(since_ns, now), threshold_ns;

	if (!waiter || !since_ns)
		return false;
	threshold_ns = waiter->is_python ? wait_sampling__spend(waiter->is_deferred ? ns : ~0ull, now) : 0;
	if (!waiter->is_deferred) {
		waiter__report(waiter, since_ns, now, false);
		return false;
	}
	waiter->is_deferred = false;
	count(COUNT_wait_ns, ns);
	waiter->due = waiter__record(waiter, since_ns, now);
	waiter->due.weight_ns = wait_sampling__weigh(&waiter->stratum, ns, threshold_ns);
	return waiter->due.weight_ns != 0;
}

/* Not inlined, because the verifier would follow the rest of the program once for each ring. */
__noinline int switch__interrupt(void)
{
	return self_interrupt__raise();
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *previous = (struct task_struct *)arguments[1], *next = (struct task_struct *)arguments[2];
	struct waiter *leaving = waiter__find(previous), *coming = waiter__find(next);
	bool was_preempted = (__u8)arguments[0];
	__u64 now;

	if (!leaving && !(coming && coming->since_ns))
		return 0;
	now = bpf_ktime_get_ns();
	if (coming && switch__come_back(coming, stopped_ns ?: now) && !switch__interrupt())
		send_due_as_torn(coming, next);
	/* Now and then the kernel does not run this for a switch. The CPU time since tells when the thread came back.
	 */
	if (leaving && leaving->since_ns && !stopped_ns)
		switch__come_back(leaving, now - (previous->se.sum_exec_runtime - leaving->runtime_ns));
	if (leaving && leaving->due.weight_ns)
		send_due_as_torn(leaving, previous);
	if (stopped_ns)
		return 0;
	if (leaving && leave(arguments, previous, leaving,
			     was_preempted ? ACTIVITY_RUNNABLE : activity_of(previous, arguments[3]), now, !next->pid))
		count(COUNT_bpf_ns, bpf_ktime_get_ns() - now);
	else if (bpf_get_prandom_u32() % TIMING_INTERVAL == 0)
		count(COUNT_bpf_ns, (bpf_ktime_get_ns() - now) * TIMING_INTERVAL);
	return 0;
}

/*
 * on_switch() runs before the CPU has the next task's memory, and Linux 6.1 has no tracepoint after that. So it raises
 * an interrupt, which arrives when the scheduler turns interrupts back on: in that task, before it returns.
 */
SEC("tp_btf/irq_work_exit")
int on_interrupt(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct waiter *waiter = waiter__find(task);
	struct process_state *process;
	bool is_wanted;
	__u64 now;

	self_interrupt__acknowledge();
	if (!waiter || !waiter->due.weight_ns)
		return 0;
	now = bpf_ktime_get_ns();
	process = process__current(task, waiter->header.pid);
	is_wanted = process && switch__meet(waiter, process) && waiter->is_python;
	send_due(waiter, is_wanted ? take_stack(context, process, waiter, now) : NO_SITE);
	count(COUNT_bpf_ns, bpf_ktime_get_ns() - now);
	return 0;
}

/* A new thread or process begins by waiting for a CPU. It has never left one, so that wait is always deferred. */
SEC("tp_btf/sched_wakeup_new")
int on_new_task(__u64 *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct waiter *waiter = waiter__find(task);
	struct process_state *process;
	__u32 pid;

	if (!waiter || stopped_ns || !current_is_in_cgroup_scope())
		return 0;
	pid = visible_pid(task);
	process = bpf_map_lookup_elem(&processes, &pid);
	if (!process || process->status != PYTHON_SUPPORTED)
		return 0;
	count(COUNT_waits, 1);
	waiter->header = header_of(task, RECORD_WAIT, pid, process->image);
	waiter->site = NO_SITE;
	waiter->activity = ACTIVITY_RUNNABLE;
	waiter->is_python = waiter->is_deferred = true;
	barrier();
	waiter->since_ns = bpf_ktime_get_ns();
	return 0;
}
