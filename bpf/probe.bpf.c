/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs at the uprobes in the functions through which Cython tells the interpreter of a call's start and end. */
#include "arch.h"
#include "event.h"
#include "process.h"

/* Cython passes each event its own element of a call's array of states. That of PY_RESUME is the eighth. */
#define RESUME_STATE_OFFSET 14

/*
 * From Linux 6.13 a program may get a stack for each CPU in place of the thread's, which preemption would corrupt
 * just the same. One with a tail call does not. This array is empty, so the call does nothing.
 */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} no_programs SEC(".maps");

/* Detaching takes a while. */
__u32 probes_are_stopped = false;

struct claim {
	__u32 first;
	__u32 slot;
	__u32 succeeded;
};

static long try_slot(__u64 index, struct claim *claim)
{
	struct event *event;

	claim->slot = (claim->first + (__u32)index) % settings.workspaces;
	event = entry_of(&events, claim->slot);
	claim->succeeded = event && !__sync_lock_test_and_set(&event->is_taken, 1);
	return loop_result(claim->succeeded);
}

/* Reads the arguments, and finds the thread's innermost Python frame. */
__noinline int probe__prepare(struct event *event, struct thread_state *thread, __u64 word)
{
	union probe_cookie cookie = {.word = word};

	if (!event)
		return 0;
	arch_user_registers(bpf_get_current_task_btf(), event->registers);
	event->kind = cookie.event;
	event->code = event->registers[at_most(cookie.code_register, REGISTERS - 1)];
	event->state = event->registers[at_most(cookie.state_register, REGISTERS - 1)] -
		       (cookie.event == EVENT_RESUME ? RESUME_STATE_OFFSET : 0);
	event->return_address_at = event->registers[REGISTER_RSP] + cookie.stack_bytes;
	event->site_is_wanted_for = 0;
	if (python_walk__find_thread(&event->walk, thread ? &thread->memo : NULL, &event->sample) != THREAD_RUNS_PYTHON)
		event->walk.chain.frame = 0;
	event->vantage =
		(struct vantage){.stack_pointer = event->return_address_at, .owner.frame = event->walk.chain.frame};
	return 0;
}

__noinline int probe__enter_process(struct event *event, struct process_state *process, __u32 pid)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!event || !process || process__recognise(process, &event->mapping, pid) != VERDICT_PYTHON ||
	    !process__announce(process, pid))
		return false;
	sample__begin(&event->sample, current_header(RECORD_SAMPLE, pid, process->image), task, event->now);
	python_walk__begin(&event->walk, process, &event->sample.record.header, arch_pthread_self(task),
			   arch_user_stack(task));
	return true;
}

static __always_inline void handle(struct event *event, struct thread_state *thread, __u64 cookie)
{
	probe__prepare(event, thread, cookie);
	if (event->kind == EVENT_START || event->kind == EVENT_RESUME) {
		if (!shadow__find_parent_in_own_frame(event, thread)) {
			python_frames__follow(&event->walk, &event->sample);
			shadow__find_parent_after_walk(event, thread);
		}
		shadow__begin_call(event, thread);
	} else {
		shadow__end_call(event, thread);
	}
	if (event->site_is_wanted_for)
		call_counts__note_site(event);
}

SEC("uprobe")
int on_event(void *context)
{
	__u64 began = bpf_ktime_get_ns();
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = visible_pid(task);
	struct process_state *process = process__current(task, pid);
	struct claim claim = {.first = bpf_get_smp_processor_id()};
	union probe_cookie cookie = {.word = bpf_get_attach_cookie(context)};
	struct event *event;

	/* krait probes itself with no event, to time the trap. */
	if (!process || probes_are_stopped || cookie.event >= EVENT_KINDS)
		return 0;
	count(COUNT_events, 1);
	bpf_loop(settings.workspaces, try_slot, &claim, 0);
	event = claim.succeeded ? entry_of(&events, claim.slot) : NULL;
	if (!event) {
		count(COUNT_events_lost, 1);
		return 0;
	}
	event->now = began;
	event->walk.slot = settings.cpus + claim.slot;
	if (probe__enter_process(event, process, pid))
		handle(event, thread__of(task), cookie.word);
	else
		count(COUNT_events_lost, 1);
	barrier();
	event->is_taken = false;
	count(COUNT_probes_ns, bpf_ktime_get_ns() - began);
	bpf_tail_call(context, &no_programs, 0);
	return 0;
}
