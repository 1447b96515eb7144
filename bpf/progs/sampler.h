/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Takes a sample of the current task: on a tick, or as it leaves its CPU. Neither can interrupt the other. */
#pragma once

#include "bpf/arch/task.h"
#include "bpf/process/process.h"
#include "bpf/process/thread.h"
#include "bpf/trace/open_calls.h"
#include "bpf/unwind/unwind.h"

/* By CPU. It is too large for a per-CPU map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct python_walk);
} walks SEC(".maps") __weak;

PER_CPU(unwinders, struct native_unwinder, 1) __weak;
PER_CPU(samples, struct sample_buffer, 1) __weak;

/* The kernel's workers for a process, such as io_uring's, keep the thread pointer of the thread that made them. */
static __always_inline bool runs_user_code(struct task_struct *task)
{
	return task->mm && !(task->flags & (PF_IO_WORKER | PF_USER_WORKER));
}

static __always_inline struct python_walk *sampler__walk(void)
{
	struct python_walk *walk = entry_of(&walks, bpf_get_smp_processor_id());

	if (walk)
		walk->slot = bpf_get_smp_processor_id();
	return walk;
}

/* After python_walk__begin(). Returns false if the interpreter is no longer there. */
static __always_inline bool sampler__add_python(struct python_walk *walk, struct process_state *process,
						struct thread_state *thread, struct sample_buffer *sample, __u64 futex)
{
	if (process->second_scan.address || process->second_scan.pages != process->interpreter_scan.pages)
		process__find_second(process, sample->record.header.pid);
	python_walk__run(walk, process, thread ? &thread->memo : NULL, sample, futex);
	/* One library can replace another without changing the number of executable pages. */
	return !walk->found_no_runtime ||
	       process__check_interpreter(process, entry_of(&mappings, CONTEXT_TICK), sample->record.header.pid);
}

/* It changes with the process's mappings, and with the ids of files. The kernel counts the former from 6.4. */
static __always_inline __u64 version_of_regions(struct task_struct *task, __u64 image)
{
	struct mm_struct___until_6_13 *older = (void *)task->mm;
	__u32 changes;

	if (bpf_core_field_exists(task->mm->mm_lock_seq.sequence))
		changes = task->mm->mm_lock_seq.sequence;
	else if (bpf_core_field_exists(older->mm_lock_seq))
		changes = older->mm_lock_seq;
	else
		return NO_VERSION;
	return mix(mix(settings.seed, image), native_files_epoch << 32 | changes);
}

/* `context` is NULL for a tick that came in user space, and so has no kernel frames. */
static __always_inline void sampler__add_kernel_frames(void *context, struct sample_buffer *sample)
{
	long bytes =
		context ? bpf_get_stack(context, sample__kernel_frames(sample), MAX_KERNEL_FRAMES * sizeof(__u64), 0)
			: 0;

	sample->record.kernel_depth = bytes > 0 ? bytes / sizeof(__u64) : 0;
	sample->record.native_end = NATIVE_COMPLETE;
}

static __always_inline void add_native_frames(void *context, struct task_struct *task, struct process_state *process,
					      struct thread_state *thread, struct sample_buffer *sample)
{
	struct native_unwinder *unwinder = entry_of(&unwinders, 0);
	struct regions *regions;

	sampler__add_kernel_frames(context, sample);
	if (!unwinder || !runs_user_code(task))
		return;
	arch_user_registers(task, unwinder->registers);
	native_unwinder__begin(unwinder, (__u64)task->mm, arch_vdso(task), sample->record.header.pid);
	regions = thread ? &thread->regions : &unwinder->no_regions;
	regions__renew(regions, version_of_regions(task, sample->record.header.image));
	native_unwinder__run(unwinder, regions, sample);
	if (process->file_scan.address || process->file_scan.pages != process->interpreter_scan.pages)
		native_files__list(&unwinder->mapping, process, sample->record.header.pid);
}

/* Adds the other frames, and sends it. Returns false if the ring is full. */
static __always_inline bool sampler__finish(void *context, struct task_struct *task, struct process_state *process,
					    struct thread_state *thread, struct python_walk *walk,
					    struct sample_buffer *sample)
{
	/* User space must ask for the thread's name while that lives, and once it has run enough Python to have one. */
	bool is_early = settings.names_threads && thread && thread->early_samples < EARLY_SAMPLES &&
			sample->record.python_depth;

	if (settings.native)
		add_native_frames(context, task, process, thread, sample);
	if (settings.tracing && runs_user_code(task))
		open_calls__add_to_sample(walk, thread, sample);
	if (is_early)
		thread->early_samples++;
	return !bpf_ringbuf_output(&ring, sample, sample__size(sample),
				   is_early ? BPF_RB_FORCE_WAKEUP : wakeup_if_filling());
}
