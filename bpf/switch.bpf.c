/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs whenever a CPU goes from one task to another, with the scheduler's lock held. See waits.h. */
#include "sampler.h"
#include "waits.h"

#define NS_PER_SECOND 1000000000ull

/* The rate of waits is measured over this long. The stride follows at once when the period's share is used up. */
#define PERIOD_NS 10000000ull
#define PERIODS_PER_SECOND (NS_PER_SECOND / PERIOD_NS)

#define SIGNATURE_FRAMES 4
#define SITE_WAYS 4
#define OWNER_THREAD 0
#define DATA_STACK_ALIGNMENT 4096

/* A wait's first stretch is this many times its site's mean; or, without a site, this long. */
#define STRETCH_MEANS 4
#define STRETCH_WITHOUT_SITE_NS 20000000
#define MEAN_WEIGHT 16
#define MAX_MEAN_NS 1000000000

/* A thread's first sites always get a stack. That costs less than starting it did. */
#define FIRST_SITES 4

/* The most that chance can add to a site at once. A run of long waits would otherwise make it wild. */
#define MAX_WEIGHT_NS 4000000

/* A site is favoured: it gets a stack for about this much of its time, unless many threads make that too many. */
#define LONG_WAIT_NS 10000000

/* Reading the clock again would be a large part of a wait without a stack, so that is timed only now and then. */
#define TIMING_INTERVAL 16

struct wait_rate {
	__u64 period_began_ns;
	__u32 waits;
	__u32 last_waits;
	__u32 new_sites;
	__u32 favoured;
};

PER_CPU(wait_rates, struct wait_rate, 1);

/* Counts a wait, and returns for how many one stack should stand. */
static __always_inline __u32 stride_at(struct wait_rate *rate, __u64 now)
{
	__u64 elapsed_ns = now - rate->period_began_ns;

	if (!settings.waits_per_second)
		return 1;
	if (elapsed_ns >= PERIOD_NS)
		*rate = (struct wait_rate){.period_began_ns = now, .last_waits = rate->waits * PERIOD_NS / elapsed_ns};
	rate->waits++;
	return (rate->waits > rate->last_waits ? rate->waits : rate->last_waits) * PERIODS_PER_SECOND /
			       settings.waits_per_second
		       ?: 1;
}

/* Far cheaper than a stack, and different for nearly all that differ. */
__noinline int switch__signature(struct python_walk *walk, struct thread_state *thread, struct sample_buffer *sample,
				 __u64 hash)
{
	const struct python_layout *layout;
	__u64 frame;

	if (!walk || !sample)
		return 1;
	layout = &walk->layout;
	frame = python_walk__find_thread(walk, thread ? &thread->memo : NULL, sample) == THREAD_RUNS_PYTHON
			? walk->chain.frame
			: 0;
	for (int i = 0; i < SIGNATURE_FRAMES && frame && !read_object(&walk->text, layout->frame_bytes, frame); i++) {
		hash = mix(hash + object__u32(&walk->text, at_most(layout->frame_instruction, layout->frame_index)),
			   object__u64(&walk->text, layout->frame_code));
		/* From 3.11 calls leave the C stack alone. A frame's place in its page tells their depth instead. */
		if (layout->frame_owner != ABSENT &&
		    (__u8)object__u32(&walk->text, layout->frame_owner) == OWNER_THREAD)
			hash = mix(hash, frame % DATA_STACK_ALIGNMENT);
		frame = object__u64(&walk->text, layout->frame_previous);
	}
	return (int)(hash >> 32) | 1;
}

/* A thread with more places than it has sites replaces each before that has made up for what it owes. */
static __always_inline void replace_site(struct waiter *waiter, struct wait_site *site, __u32 signature)
{
	__s64 owed_ns = waiter->owed_ns + (site->mean_ns > BRIEF_WAIT_NS ? 0 : site->owed_ns);

	*site = (struct wait_site){.signature = signature, .owed_ns = owed_ns};
	waiter->owed_ns = 0;
}

/* Sets the waiter's site, multiplier and stretch. The choice never depends on how long this wait will be. */
__noinline int switch__choose(struct waiter *waiter, __u32 signature, __u64 now)
{
	struct wait_rate *rate = entry_of(&wait_rates, 0);
	__u32 set = (signature >> 8) % (WAIT_SITES / SITE_WAYS) * SITE_WAYS;
	__u32 share = settings.waits_per_second / PERIODS_PER_SECOND;
	__u32 stride, own_stride, number = NO_SITE, mean_ns, random = bpf_get_prandom_u32();

	if (!waiter || !rate)
		return 0;
	stride = stride_at(rate, now);
	for (__u32 way = 0; way < SITE_WAYS; way++) {
		if (site_at(waiter, set + way)->signature == signature)
			number = set + way;
	}
	waiter->stretch_ns = STRETCH_WITHOUT_SITE_NS;
	if (number != NO_SITE) {
		mean_ns = site_at(waiter, number)->mean_ns;
		own_stride = LONG_WAIT_NS / (mean_ns + 1) ?: 1;
		waiter->stretch_ns = (__u64)STRETCH_MEANS * mean_ns;
		if (own_stride < stride && rate->favoured < share) {
			stride = own_stride;
			rate->favoured += random % stride == 0;
		} else if (own_stride < stride) {
			waiter->stretch_ns = 0;
		}
	} else if (stride == 1 || waiter->next_site < FIRST_SITES || rate->new_sites++ < share) {
		stride = 1;
	}
	if (number != NO_SITE)
		waiter->stretch_ns = at_most(waiter->stretch_ns, MAX_WEIGHT_NS / stride);
	waiter->multiplier = random % stride ? 0 : stride;
	if (number == NO_SITE && waiter->multiplier) {
		number = set + waiter->next_site++ % SITE_WAYS;
		replace_site(waiter, site_at(waiter, number), signature);
	}
	waiter->site = number;
	return 0;
}

/* The multiplier stays, since the waits that this one stood for are lost with it. */
static __always_inline void lose_stack(struct waiter *waiter)
{
	site_at(waiter, waiter->site)->signature = 0;
	waiter->site = NO_SITE;
}

static __always_inline __u64 futex_of(struct task_struct *task, __u32 activity)
{
	return activity == ACTIVITY_STOPPED ? 0 : arch_futex(task);
}

/* Begins the walk and the sample, and decides whether they are to be finished. */
__noinline int switch__begin(struct waiter *waiter, struct process_state *process, struct thread_state *thread,
			     __u32 activity, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sample_buffer *sample = entry_of(&samples, 0);
	struct python_walk *walk = sampler__walk();
	/* A thread is preempted at any instruction, and its Python frames tell enough. */
	__u64 place = activity == ACTIVITY_RUNNABLE ? 0 : arch_user_stack(task) ^ arch_user_instruction(task) << 16;

	if (!waiter || !process || !sample || !walk)
		return 0;
	sample__begin(sample, waiter->header, task, now);
	sample->record.header.type = RECORD_SAMPLE;
	python_walk__begin(walk, process, &sample->record.header, arch_pthread_self(task), arch_user_stack(task));
	switch__choose(waiter,
		       switch__signature(walk, thread, sample, mix(mix(activity, futex_of(task, activity)), place)),
		       now);
	sample->record.python_end = CHAIN_COMPLETE;
	sample->record.activity = activity;
	sample->record.wait_site = waiter->site;
	return 0;
}

/* Returns how much longer it took than for a wait without a stack. */
static __always_inline __u64 take_stack(void *context, struct process_state *process, struct waiter *waiter,
					__u32 activity, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = bpf_task_storage_get(&threads, task, NULL, 0);
	struct sample_buffer *sample;
	struct python_walk *walk;

	count(COUNT_waits, 1);
	switch__begin(waiter, process, thread, activity, now);
	if (!waiter->multiplier || !(sample = entry_of(&samples, 0)) || !(walk = sampler__walk()))
		return 0;
	now = bpf_ktime_get_ns();
	count(COUNT_waits_sampled, 1);
	waiter->has_own_stack = (!runs_user_code(task) ||
				 sampler__add_python(walk, process, thread, sample, futex_of(task, activity))) &&
				sampler__finish(context, task, process, thread, walk, sample);
	if (!waiter->has_own_stack)
		lose_stack(waiter);
	return bpf_ktime_get_ns() - now;
}

/* Returns whether the thread's waits may be wanted, and sets waiter->is_python if they are. */
__noinline int switch__meet(struct waiter *waiter, struct process_state *process)
{
	int verdict;

	if (!waiter || !process)
		return false;
	verdict = process__recognise(process, entry_of(&mappings, CONTEXT_TICK), waiter->header.pid);
	if (verdict == VERDICT_NOT_PYTHON)
		return false;
	waiter->is_python = verdict != VERDICT_PENDING && process__announce(process, waiter->header.pid) &&
			    verdict == VERDICT_PYTHON;
	if (!waiter->header.tid || waiter->header.image != process->image) {
		__builtin_memset(waiter->sites, 0, sizeof(waiter->sites));
		waiter->owed_ns = 0;
		waiter->header = current_header(RECORD_WAIT, waiter->header.pid, process->image);
	}
	waiter->has_own_stack = waiter->multiplier = waiter->stretch_ns = 0;
	waiter->site = NO_SITE;
	return verdict != VERDICT_UNSUPPORTED;
}

static __always_inline void leave(void *context, struct task_struct *task, struct waiter *waiter, __u32 activity,
				  __u64 now, bool to_idle)
{
	struct process_state *process;
	__u64 stack_ns = 0;

	if (task->flags & PF_EXITING || !task->mm)
		return;
	if (!waiter->header.pid)
		waiter->header.pid = visible_pid(task);
	process = process__current(task, waiter->header.pid);
	if (!process || !switch__meet(waiter, process))
		return;
	if (waiter->is_python)
		stack_ns = take_stack(context, process, waiter, activity, now);
	waiter->runtime_ns = task->se.sum_exec_runtime;
	barrier();
	/*
	 * Taking the stack holds up the next task, and so makes this wait longer than those that it stands for. If
	 * there is no next task, what the thread waits for goes on elsewhere meanwhile.
	 */
	waiter->overlap_ns = to_idle && waiter->multiplier > 1 ? stack_ns : 0;
	waiter->since_ns = to_idle ? now : now + stack_ns;
}

__noinline int switch__come_back(struct waiter *waiter, __u64 now)
{
	/* A sweep may be taking the time so far. */
	__u64 since_ns = waiter ? __sync_lock_test_and_set(&waiter->since_ns, 0) : 0;
	__u64 ns = at_most(now - at_most(since_ns, now), MAX_MEAN_NS);
	struct wait_site *site;

	if (!waiter || !since_ns)
		return 0;
	site = site_at(waiter, waiter->site);
	/* What the thread waited for may have come before the stack was done. The site's other waits tell. */
	if (waiter->site < WAIT_SITES && site->mean_ns && ns > site->mean_ns)
		since_ns += at_most(ns - site->mean_ns, waiter->overlap_ns);
	waiter__report(waiter, since_ns, now, false);
	if (waiter->site >= WAIT_SITES)
		return 0;
	/* One long wait among short ones moves the mean only a little. */
	if (site->mean_ns)
		ns = site->mean_ns - site->mean_ns / MEAN_WEIGHT +
		     at_most(ns, (__u64)MEAN_WEIGHT * site->mean_ns) / MEAN_WEIGHT;
	site->mean_ns = ns;
	return 0;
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
	if (coming)
		switch__come_back(coming, stopped_ns ?: now);
	if (stopped_ns)
		return 0;
	/* Now and then the kernel does not run this for a switch. The CPU time since tells when the thread came back.
	 */
	if (leaving && leaving->since_ns)
		switch__come_back(leaving, now - (previous->se.sum_exec_runtime - leaving->runtime_ns));
	if (leaving)
		leave(arguments, previous, leaving,
		      was_preempted ? ACTIVITY_RUNNABLE : activity_of(previous, arguments[3]), now, !next->pid);
	if (leaving && leaving->since_ns && leaving->multiplier)
		count(COUNT_bpf_ns, bpf_ktime_get_ns() - now);
	else if (mix(0, now) % TIMING_INTERVAL == 0)
		count(COUNT_bpf_ns, (bpf_ktime_get_ns() - now) * TIMING_INTERVAL);
	return 0;
}
