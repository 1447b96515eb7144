/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds the running thread's state, whether or not it holds the GIL.
 *
 * Each interpreter lists its thread states, and each state names its thread by pthread_self(). Searching those lists
 * needs no knowledge of the C library's thread-local storage, and works the same on every version. The result is
 * remembered per thread and checked on each tick, so the search is rare.
 *
 * A thread has a state in every interpreter that it has entered. Before 3.13 it can also run on a state that another
 * thread made, and that still names the other. So the states with frames are put in order by their positions:
 * addresses on this thread's stack, where the innermost call has the lowest.
 */
#include "bpf/arch/arch.h"
#include "bpf/python/walk.h"

/* Lists this short are searched whole every time. */
#define SHORT_LIST 16

/* The most that native code is taken to put on the stack below Python. A thread's whole stack is larger. */
#define MAX_NATIVE_CALL_BYTES (1024 * 1024)

/* How much of the stack is searched for one frame, and for all those of one search. */
#define PAGES_PER_SCAN 16
#define MAX_SCANNED_PAGES 256

/* Positions that are no addresses. */
#define NOT_ON_THREAD 0
#define INNERMOST 1
#define IN_BETWEEN (~0ull - 2)
#define OUTERMOST (~0ull - 1)

static __always_inline __u64 field(const struct python_walk *walk, __u16 offset)
{
	return object__u64(&walk->thread, offset);
}

static __always_inline bool is_own(const struct python_walk *walk)
{
	return field(walk, walk->layout.thread_owner) == walk->pthread;
}

/* Where the interpreter itself records which state a thread entered last. */
static __always_inline bool knows_current(const struct python_walk *walk)
{
	return walk->layout.status_current_bit != ABSENT;
}

static __always_inline bool is_current(const struct python_walk *walk)
{
	return (object__u32(&walk->thread, walk->layout.thread_status) >> walk->layout.status_current_bit) & 1;
}

/* Whether the copy of `state` is outside the eval loop. It takes no further read. */
static __always_inline bool is_idle(const struct python_walk *walk, __u64 state)
{
	const struct python_layout *layout = &walk->layout;
	__u64 frame = field(walk, layout->thread_frame);

	if (layout->thread_frame == ABSENT)
		return field(walk, layout->thread_cframe) == state + layout->thread_root_cframe;
	return !frame || (layout->thread_sentinel != ABSENT && frame == field(walk, layout->thread_sentinel));
}

/* Sets walk->chain.frame from the copy of `state`, and returns whether there is a frame. */
static __always_inline bool find_innermost_frame(struct python_walk *walk, __u64 state)
{
	const struct python_layout *layout = &walk->layout;
	__u64 frame = 0;

	if (layout->thread_frame == ABSENT)
		target_memory__read_word(&walk->memory, &frame,
					 field(walk, layout->thread_cframe) + layout->cframe_frame);
	else if (!is_idle(walk, state))
		frame = field(walk, layout->thread_frame);
	walk->chain.frame = frame;
	return frame != 0;
}

/* The C library puts pthread_self() at the top of a thread's stack. The first thread's stack is above all others. */
static __always_inline bool is_on_stack(const struct python_walk *walk, __u64 address)
{
	return address - walk->stack_pointer < MAX_NATIVE_CALL_BYTES &&
	       (walk->pthread < walk->stack_pointer || address < walk->pthread);
}

/* Searches the rest of the page at walk->unread.address for a word. Moves on to that word, or else to the next page. */
__noinline int python_thread__find_word(struct python_walk *walk, __u64 value)
{
	const __u64 *words;
	__u64 size, offset = 0;

	if (!walk)
		return false;
	words = (const __u64 *)walk->window;
	size = at_most(PAGE_SIZE - walk->unread.address % PAGE_SIZE, PAGE_SIZE);
	/* A read that fails leaves zeros. */
	target_memory__read(&walk->memory, walk->window, size, walk->unread.address);
	while (offset < PAGE_SIZE && words[offset / sizeof(*words)] != value)
		offset += sizeof(*words);
	walk->unread.address += offset < size ? offset : size;
	return offset < size;
}

/* On 3.8 and 3.9 nothing in a state points to the C stack, but the function that runs a frame keeps its address there.
 */
static __always_inline __u64 position_of_frame(struct python_walk *walk)
{
	walk->unread.address = walk->stack_pointer & ~(sizeof(__u64) - 1);
	for (int i = 0; i < PAGES_PER_SCAN; i++) {
		walk->search.scanned_pages++;
		if (python_thread__find_word(walk, field(walk, walk->layout.thread_frame)))
			return walk->unread.address;
		if (!is_on_stack(walk, walk->unread.address))
			break;
	}
	return NOT_ON_THREAD;
}

/* For the copied state. The main interpreter is the last in the list. */
static __always_inline __u64 position_of_state(struct python_walk *walk)
{
	bool is_in_main = !walk->search.next_interpreter;
	__u64 position = is_own(walk) ? (is_in_main ? OUTERMOST : IN_BETWEEN) : NOT_ON_THREAD;
	__u64 cframe = field(walk, walk->layout.thread_cframe);

	if (knows_current(walk))
		return position && is_current(walk) ? INNERMOST : position;
	if (walk->layout.thread_cframe != ABSENT)
		return is_on_stack(walk, cframe) ? cframe : is_in_main ? position : NOT_ON_THREAD;
	/* The state that other threads borrow is the one that a subinterpreter was made with, the last in its list. */
	if (is_in_main || walk->search.next_state || !field(walk, walk->layout.thread_frame))
		return position;
	return position_of_frame(walk);
}

static __always_inline void add_active_state(struct thread_search *search, __u64 state, __u64 position)
{
	if (!search->active_states++ || position < search->innermost_position) {
		search->outer_state = search->innermost_state;
		search->innermost_state = state;
		search->innermost_position = position;
	} else {
		search->outer_state = state;
	}
}

static __always_inline int enter_next_interpreter(struct python_walk *walk)
{
	struct thread_search *search = &walk->search;

	if (!search->next_interpreter) {
		search->finished = true;
		return LOOP_STOP;
	}
	search->interpreter = search->next_interpreter;
	if (target_memory__read_word(&walk->memory, &search->next_interpreter,
				     search->interpreter + walk->layout.interpreter_next) ||
	    target_memory__read_word(&walk->memory, &search->next_state,
				     search->interpreter + walk->layout.interpreter_threads))
		return LOOP_STOP;
	return LOOP_ON;
}

/* Brent's method: the landmark moves at steps 1, 2, 4..., so a cycle leads back to it soon after it is entered. */
static __always_inline bool has_gone_round(struct thread_search *search)
{
	__u64 next = search->next_state ?: search->next_interpreter;

	if (next && next == search->landmark)
		return true;
	if (!(search->steps & (search->steps + 1)))
		search->landmark = next;
	search->steps++;
	return false;
}

/* Takes note of the copied state. Returns true if it is the one that the thread runs on, whatever follows. */
static __always_inline bool consider(struct python_walk *walk, __u64 state)
{
	struct thread_search *search = &walk->search;
	__u64 position = position_of_state(walk);

	if (position == NOT_ON_THREAD || !find_innermost_frame(walk, state)) {
		if (is_own(walk) && is_idle(walk, state) && !search->idle_state)
			search->idle_state = state;
		return false;
	}
	/* The thread holds the GIL in the main interpreter, so what was found on its stack is left from an earlier
	 * call. */
	if (position == OUTERMOST && state == search->running)
		search->active_states = 0;
	add_active_state(search, state, position);
	return search->single_interpreter && (position != OUTERMOST || walk->layout.runtime_running != ABSENT);
}

__noinline int python_thread__search_step(struct python_walk *walk)
{
	struct thread_search *search;
	__u64 state, serial;

	if (!walk || has_gone_round(&walk->search) || walk->search.scanned_pages > MAX_SCANNED_PAGES)
		return LOOP_STOP;
	search = &walk->search;
	state = search->next_state;
	if (!state)
		return enter_next_interpreter(walk);

	/* Another thread may have freed the state since the pointer to it was read. */
	if (python_walk__read_object(walk, &walk->thread, walk->layout.thread_bytes, state) ||
	    field(walk, walk->layout.thread_interpreter) != search->interpreter)
		return LOOP_STOP;
	search->next_state = field(walk, walk->layout.thread_next);
	serial = field(walk, walk->layout.thread_serial);
	if (serial > search->newest_serial)
		search->newest_serial = serial;
	if (++search->visited > SHORT_LIST && serial <= search->stop_serial) {
		search->finished = true;
		return LOOP_STOP;
	}
	search->finished = consider(walk, state);
	if (is_idle(walk, state) && state != search->idle_state)
		search->oldest_idle_serial = serial;
	return search->finished ? LOOP_STOP : LOOP_ON;
}

static long search_step(UNUSED __u64 index, struct python_walk **walk)
{
	return loop_result(python_thread__search_step(*walk));
}

/* Returns false if the runtime has no interpreter: before Py_Initialize(), or after Py_Finalize(). */
static __always_inline bool begin_search(struct python_walk *walk)
{
	struct thread_search *search = &walk->search;
	__u64 runtime = walk->runtime;
	__u64 second = 0;

	*search = (struct thread_search){0};
	if (walk->runtime_is_indirect && target_memory__read_word(&walk->memory, &runtime, runtime))
		return false;
	if (target_memory__read_word(&walk->memory, &search->next_interpreter,
				     runtime + walk->layout.runtime_interpreters) ||
	    !search->next_interpreter)
		return false;
	target_memory__read_word(&walk->memory, &second, search->next_interpreter + walk->layout.interpreter_next);
	search->single_interpreter = !second;
	if (second && walk->layout.runtime_running != ABSENT)
		target_memory__read_word(&walk->memory, &search->running, runtime + walk->layout.runtime_running);
	return true;
}

__noinline int python_walk__use(struct python_walk *walk, const struct process_state *process, __u32 is_second)
{
	const struct interpreter_info *interpreter;
	__u64 text;

	if (!walk || !process)
		return 0;
	interpreter = is_second ? &process->second.descriptor : &process->interpreter;
	text = is_second ? process->second.text : process->text;
	walk->interpreter = interpreter->id;
	walk->runtime = text + interpreter->runtime;
	walk->runtime_is_indirect = interpreter->runtime_is_indirect;
	walk->layout = interpreter->layout;
	walk->code_type = is_second ? text + interpreter->code_type : process->code_type;
	return 0;
}

static __always_inline __u64 runtime_of(struct python_walk *walk, const struct interpreter_info *interpreter,
					__u64 text)
{
	__u64 runtime = text + interpreter->runtime;

	return interpreter->runtime_is_indirect && target_memory__read_word(&walk->memory, &runtime, runtime) ? 0
													      : runtime;
}

__noinline int python_walk__has_second(struct python_walk *walk, const struct process_state *process)
{
	return walk && process &&
	       runtime_of(walk, &process->second.descriptor, process->second.text) !=
		       runtime_of(walk, &process->interpreter, process->text);
}

__noinline int python_thread__enter(struct python_walk *walk, __u64 state)
{
	if (!walk)
		return false;
	walk->state =
		state && !python_walk__read_object(walk, &walk->thread, walk->layout.thread_bytes, state) ? state : 0;
	return walk->state && find_innermost_frame(walk, state);
}

/*
 * A busy native thread beside a thousand Python threads should not walk past them all on every tick. New states come
 * first in the list, and of the old ones only an idle one can still become this thread's.
 */
static __always_inline void remember_search(const struct thread_search *search, struct thread_memo *memo)
{
	__u64 state = search->innermost_state ?: search->idle_state ?: memo->state;

	if (search->single_interpreter && !search->active_states && (!memo->state || state == memo->state))
		memo->searched_serial =
			search->oldest_idle_serial ? search->oldest_idle_serial - 1 : search->newest_serial;
	memo->state = state;
	memo->main_interpreter = search->interpreter;
}

__noinline int python_thread__find(struct python_walk *walk, struct thread_memo *memo)
{
	struct thread_search *search;
	bool has_frames;

	if (!walk || !memo)
		return THREAD_UNKNOWN;
	search = &walk->search;
	walk->caller_state = walk->lacks_callers = 0;
	if (memo->image != walk->header.image)
		*memo = (struct thread_memo){.image = walk->header.image};

	has_frames = python_thread__enter(walk, memo->state);
	if (memo->state && !(walk->state && is_own(walk))) {
		memo->state = memo->searched_serial = 0;
		has_frames = false;
	}
	if (has_frames && knows_current(walk) && is_current(walk) &&
	    field(walk, walk->layout.thread_interpreter) == memo->main_interpreter)
		return THREAD_RUNS_PYTHON;
	if (!begin_search(walk)) {
		walk->state = 0;
		walk->found_no_runtime = true;
		return THREAD_RUNS_NO_PYTHON;
	}
	if (has_frames && search->single_interpreter && !knows_current(walk))
		return THREAD_RUNS_PYTHON;

	if (search->single_interpreter && !has_frames)
		search->stop_serial = memo->searched_serial;
	memo->searched_serial = walk->state = 0;
	bpf_loop(MAX_THREAD_STATES, search_step, &walk, 0);
	if (!search->finished) {
		walk->found_no_runtime = true;
		return THREAD_UNKNOWN;
	}
	remember_search(search, memo);
	if (!python_thread__enter(walk, memo->state) || !search->active_states)
		return THREAD_RUNS_NO_PYTHON;

	/* A subinterpreter's chain of frames goes on in the state that entered it. */
	if (search->active_states == 2 && field(walk, walk->layout.thread_interpreter) != memo->main_interpreter)
		walk->caller_state = search->outer_state;
	else if (search->active_states > 1 && !search->single_interpreter)
		walk->lacks_callers = true;
	return THREAD_RUNS_PYTHON;
}
