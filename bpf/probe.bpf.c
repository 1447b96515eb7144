/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs at the uprobes in the functions through which Cython tells the interpreter of a call's start and end. */
#include "arch.h"
#include "event.h"
#include "process.h"

/* Cython passes each event its own element of a call's array of states. That of PY_RESUME is the eighth. */
#define RESUME_STATE_OFFSET 14

/* Not one for each CPU: this program can be preempted, and another thread then runs it on the same CPU. */
TRACE_MAP(events, BPF_MAP_TYPE_ARRAY, __u32, struct event);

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
static __always_inline void prepare(struct event *event, struct task_struct *task, struct thread_state *thread,
				    union probe_cookie cookie)
{
	struct thread_memo no_memo = {};
	int found = python_thread__find(&event->walk, thread ? &thread->memo : &no_memo);

	arch_user_registers(task, event->registers);
	event->kind = cookie.event;
	event->code = event->registers[at_most(cookie.code_register, REGISTERS - 1)];
	event->state = event->registers[at_most(cookie.state_register, REGISTERS - 1)] -
		       (cookie.event == EVENT_RESUME ? RESUME_STATE_OFFSET : 0);
	event->return_address_at = event->registers[REGISTER_RSP] + cookie.stack_bytes;
	event->vantage = (struct vantage){.stack_pointer = event->return_address_at};
	if (found != THREAD_RUNS_PYTHON)
		event->walk.chain.frame = 0;
	event->vantage.owner.frame = event->walk.chain.frame;
	if (found == THREAD_UNKNOWN)
		event->sample.record.python_end = CHAIN_THREAD_LIST;
}

__noinline int probe__handle(struct event *event, struct process_state *process, __u32 pid, __u64 cookie)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread;

	if (!event || !process || process__recognise(process, &event->mapping, pid) != VERDICT_PYTHON ||
	    !process__announce(process, pid)) {
		count(COUNT_events_lost, 1);
		return 0;
	}
	thread = thread__of(task);
	sample__begin(&event->sample, current_header(RECORD_SAMPLE, pid, process->image), task, event->now);
	python_walk__begin(&event->walk, process, &event->sample.record.header, arch_pthread_self(task),
			   arch_user_stack(task));
	prepare(event, task, thread, (union probe_cookie){.word = cookie});
	if (event->kind == EVENT_START || event->kind == EVENT_RESUME)
		return shadow__begin_call(event, thread);
	return shadow__end_call(event, thread);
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
	probe__handle(event, process, pid, cookie.word);
	barrier();
	event->is_taken = false;
	count(COUNT_probes_ns, bpf_ktime_get_ns() - began);
	return 0;
}
