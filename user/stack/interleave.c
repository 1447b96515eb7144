/* SPDX-License-Identifier: MIT */
/*
 * Python frames come in runs, one for each call of the eval loop, and each run belongs in that call's native frame:
 * its host. From 3.11 a run's anchor is an address within the host. Before that, runs and hosts are counted off.
 */
#include "stack/interleave.h"

/* Bounds the last native frame when its end is not known. */
#define MAX_EVAL_FRAME_BYTES 4096

/* green_switch, g_switch, g_switchstack. */
#define FRAMES_OF_A_SWITCH 3

struct run {
	unsigned first; /* Python frames first to last */
	unsigned last;
	unsigned host;
};

struct placement {
	struct run runs[MAX_PYTHON_FRAMES];
	unsigned run_count;
	unsigned placed; /* the innermost runs have hosts */
	unsigned depth;  /* the native frames that are this stack's */
	bool is_by_count;
	bool is_greenlet;
	bool reaches_root;
	bool lacks_python; /* the native frames show calls of the eval loop that the chain does not have */
};

static void find_runs(const struct stack_shape *shape, struct placement *placement)
{
	placement->run_count = 0;
	placement->is_by_count = false;
	for (unsigned first = 0, i = 0; i < MIN(shape->python_depth, MAX_PYTHON_FRAMES); i++) {
		placement->is_by_count |= shape->anchors[i] == ANCHOR_BY_COUNT;
		if (shape->anchors[i] || i + 1 == shape->python_depth) {
			placement->runs[placement->run_count++] = (struct run){.first = first, .last = i};
			first = i + 1;
		}
	}
}

/* The first frame in [from, to) with this role, or `to`. */
static unsigned find_role(const struct stack_shape *shape, enum native_role role, unsigned from, unsigned to)
{
	while (from < to && shape->native[from].role != role)
		from++;
	return MIN(from, to);
}

/* Whether the frames from here on only start the thread, or the greenlet. The last of all is the entry point. */
static bool is_at_root(const struct stack_shape *shape, unsigned index, unsigned depth)
{
	while (index + 1 < depth &&
	       (shape->native[index].role == ROLE_STARTUP || shape->native[index].role == ROLE_INTERPRETER))
		index++;
	return index + 1 == depth || shape->native[index + 1].role == ROLE_GREENLET_ROOT;
}

static bool is_host(const struct stack_shape *shape, unsigned index, unsigned depth, uint32_t anchor)
{
	const struct native_shape *frame = &shape->native[index];

	if (anchor == ANCHOR_AT_ROOT)
		return is_at_root(shape, index, depth);
	if (!(anchor & 1))
		return frame->role == ROLE_EVAL;
	/* The subtractions wrap, so the low halves of the addresses are enough. */
	if (index + 1 == depth)
		return frame->role == ROLE_EVAL && anchor - frame->stack_pointer < MAX_EVAL_FRAME_BYTES;
	return (frame->role == ROLE_EVAL || frame->role == ROLE_INTERPRETER) &&
	       anchor - frame->stack_pointer < frame[1].stack_pointer - frame->stack_pointer;
}

static unsigned after_last_host(const struct placement *placement)
{
	return placement->placed ? placement->runs[placement->placed - 1].host + 1 : 0;
}

static void find_hosts(const struct stack_shape *shape, struct placement *placement, unsigned from)
{
	placement->placed = 0;
	for (unsigned i = from; i < placement->depth && placement->placed < placement->run_count; i++) {
		struct run *run = &placement->runs[placement->placed];

		if (is_host(shape, i, placement->depth, shape->anchors[run->last])) {
			run->host = i;
			placement->placed++;
		}
	}
}

static unsigned count_role(const struct stack_shape *shape, enum native_role role, unsigned depth)
{
	unsigned count = 0;

	for (unsigned i = 0; i < depth; i++)
		count += shape->native[i].role == role;
	return count;
}

static void place(const struct stack_shape *shape, struct placement *placement, unsigned depth)
{
	placement->depth = depth;
	placement->is_greenlet = false;
	find_hosts(shape, placement, 0);

	/*
	 * A greenlet's Python chain holds only its own frames, so its root is the first one beyond them. One further in
	 * is in the act of starting another greenlet; those further out are stale copies.
	 */
	if (placement->placed == placement->run_count) {
		placement->depth = find_role(shape, ROLE_GREENLET_ROOT, after_last_host(placement), depth);
		placement->is_greenlet = placement->depth < depth;
	}
	placement->reaches_root =
		placement->is_greenlet || (depth == shape->native_depth && shape->native_end == NATIVE_COMPLETE);

	/* A call of the eval loop that is just beginning or ending has no Python frame. */
	if (placement->is_by_count && placement->reaches_root && placement->depth &&
	    shape->native[0].role == ROLE_EVAL && shape->python_end == CHAIN_COMPLETE &&
	    count_role(shape, ROLE_EVAL, placement->depth) == placement->run_count + 1)
		find_hosts(shape, placement, 1);
}

static bool fits(const struct placement *placement)
{
	return placement->reaches_root && placement->placed == placement->run_count;
}

static unsigned first_guess(const struct stack_shape *shape, unsigned depth)
{
	unsigned index = 0;

	while (index < depth && !shape->native[index].caller_is_guessed)
		index++;
	return index;
}

/*
 * During a switch the C stack is being overwritten, and the thread's state belongs to one greenlet or the other.
 * Returns how many native frames can be trusted if that is where the tick came, and else 0.
 */
static unsigned frames_of_switch(const struct stack_shape *shape, const struct placement *placement)
{
	unsigned end = find_role(shape, ROLE_EVAL, 0, placement->depth);
	unsigned first = find_role(shape, ROLE_GREENLET, 0, end);
	bool halves_agree = fits(placement) && shape->python_end == CHAIN_COMPLETE &&
			    count_role(shape, ROLE_EVAL, placement->depth) == placement->run_count;

	if (first == end)
		return 0;
	/* Two greenlets can be equally deep, so counting proves nothing in the switch itself. */
	if (placement->is_by_count &&
	    count_role(shape, ROLE_GREENLET, end) + count_role(shape, ROLE_GREENLET_ROOT, end) >= FRAMES_OF_A_SWITCH)
		halves_agree = false;
	/* An unwind table that is missing says nothing of a switch. */
	if (!placement->reaches_root &&
	    (shape->native_end == NATIVE_NO_TABLE || shape->native_end == NATIVE_TOO_DEEP) &&
	    shape->python_end == CHAIN_COMPLETE)
		return 0;
	return halves_agree ? 0 : first + 1;
}

static void add(struct steps *steps, enum step_kind kind, unsigned index)
{
	g_assert(steps->count < G_N_ELEMENTS(steps->of));
	steps->of[steps->count++] = (struct step){.kind = kind, .index = index};
}

static void add_python(struct steps *steps, unsigned first, unsigned end)
{
	for (unsigned i = first; i < end; i++)
		add(steps, STEP_PYTHON, i);
}

/* Returns whether a guess left a gap among them. */
static bool add_placed(const struct stack_shape *shape, const struct placement *placement, unsigned depth,
		       struct steps *steps)
{
	const struct run *run = placement->runs;
	bool has_gap = false;

	for (unsigned i = 0; i < depth; i++) {
		bool hosts_run = run < placement->runs + placement->placed && run->host == i;

		if (hosts_run) {
			add_python(steps, run->first, run->last + 1);
			run++;
		}
		add(steps, hosts_run || shape->native[i].is_trampoline ? STEP_HOST : STEP_NATIVE, i);
		if (shape->native[i].caller_is_guessed && fits(placement)) {
			add(steps, STEP_NATIVE_GAP, 0);
			has_gap = true;
		}
	}
	return has_gap;
}

static void add_root(const struct stack_shape *shape, bool is_greenlet, bool lacks_python, struct steps *steps)
{
	if (lacks_python || shape->python_end == CHAIN_LACKS_CALLERS)
		add(steps, STEP_PYTHON_MISSING, 0);
	else if (shape->python_end == CHAIN_TRUNCATED)
		add(steps, STEP_TRUNCATED, 0);
	else if (shape->python_end != CHAIN_COMPLETE)
		add(steps, STEP_TORN, 0);
	else if (!shape->python_depth && !is_greenlet)
		add(steps, STEP_NO_PYTHON, 0);
	if (is_greenlet)
		add(steps, STEP_GREENLET, 0);
}

/*
 * Whether the native stack has a call of the eval loop beyond the last Python frame. That does not count for a thread
 * that holds the GIL and has no frames, since it is only entering or leaving its first such call.
 */
static bool has_eval_loop_beyond_chain(const struct stack_shape *shape, const struct placement *placement)
{
	return shape->python_end == CHAIN_COMPLETE && placement->placed == placement->run_count &&
	       (shape->python_depth || !shape->holds_gil) &&
	       find_role(shape, ROLE_EVAL, after_last_host(placement), placement->depth) < placement->depth;
}

static enum gap_reason add_mixed(const struct stack_shape *shape, struct placement *placement, struct steps *steps)
{
	enum gap_reason gap = placement->reaches_root ? GAP_UNMATCHED : GAP_UNWINDING;
	unsigned guess = first_guess(shape, shape->native_depth);
	bool lacks_callers;
	unsigned depth;

	/* What follows a guess counts only if it led to the root, through every Python frame's host. */
	if (!fits(placement) && guess < shape->native_depth) {
		place(shape, placement, guess + 1);
		gap = GAP_NO_ENTRY;
	}
	/* With a frame too many or too few, the count may be off anywhere. */
	if (placement->is_by_count && gap == GAP_UNMATCHED && !fits(placement))
		placement->placed = 0;

	placement->lacks_python = has_eval_loop_beyond_chain(shape, placement);
	lacks_callers = placement->lacks_python || shape->python_end != CHAIN_COMPLETE;

	/* Native frames beyond an eval loop whose Python frames are missing or misplaced would be out of order. */
	depth = placement->depth;
	if (lacks_callers && placement->placed && placement->placed == placement->run_count)
		depth = after_last_host(placement);
	else if (lacks_callers || placement->placed < placement->run_count)
		depth = find_role(shape, ROLE_EVAL, after_last_host(placement), depth);

	if (add_placed(shape, placement, depth, steps))
		return GAP_NO_ENTRY;
	if (placement->placed == placement->run_count &&
	    (placement->reaches_root || (lacks_callers && placement->placed)))
		return GAP_NONE;
	add(steps, STEP_NATIVE_GAP, 0);
	if (placement->placed < placement->run_count)
		add_python(steps, placement->runs[placement->placed].first, shape->python_depth);
	return gap;
}

struct interleaving interleave(const struct stack_shape *shape, struct steps *steps)
{
	struct interleaving result = {0};
	struct placement placement;
	unsigned trusted;

	steps->count = 0;
	if (shape->native_end == NATIVE_OFF) {
		add_python(steps, 0, shape->python_depth);
		add_root(shape, false, false, steps);
		return result;
	}
	find_runs(shape, &placement);
	place(shape, &placement, shape->native_depth);

	trusted = frames_of_switch(shape, &placement);
	if (trusted) {
		for (unsigned i = 0; i < trusted; i++)
			add(steps, STEP_NATIVE, i);
		add(steps, STEP_GREENLET, 0);
		result.was_switching = true;
		return result;
	}
	result.gap = add_mixed(shape, &placement, steps);
	add_root(shape, placement.is_greenlet, placement.lacks_python, steps);
	return result;
}
