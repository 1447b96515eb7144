/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Frameless stacks: Cython calls with no Python frame above them, as in a thread that C code made, or in a greenlet
 * whose own function is Cython. Each gets a number in place of a Python caller.
 *
 * Nothing in a thread's state says which such greenlet is running, and they use the same stack addresses. But the C
 * stack above a call does not change while the call is open, and a greenlet switch restores it. So each stack's first
 * call keeps a digest of that memory. After a switch, the running stack is the one whose digest matches best.
 */
#include "bpf/trace/open_calls.h"

#define NO_STACK MAX_FRAMELESS_STACKS

#define BYTE_LOWS 0x0101010101010101ull
#define BYTE_HIGHS 0x8080808080808080ull
#define WORDS_PER_DIGEST_WORD 8

/* Some of the words nearest to the call are the function's own variables, and may change. */
#define NEAREST_WORDS 16
#define MAX_CHANGED_NEAREST_WORDS 6

_Static_assert(DIGEST_WORDS *WORDS_PER_DIGEST_WORD * sizeof(__u64) <= OBJECT_BYTES, "one read must cover a digest");

struct digest {
	__u64 words[DIGEST_WORDS];
};

struct choice {
	struct python_walk *walk;
	struct position *position;
	__u64 digest_address;
	__u64 fewest_changes;
	__u32 best;
	__u32 first_free;
	__u32 end; /* one above the highest number in use */
};

static __always_inline __u64 frame_of(const struct python_walk *walk, __u32 number)
{
	return number == NO_STACK ? 0 : FRAMELESS | (__u64)walk->header.tid * MAX_FRAMELESS_STACKS + number;
}

static __always_inline struct open_call *first_call_of(const struct python_walk *walk, __u32 number)
{
	return open_calls__at(open_calls__first(walk->header.image, frame_of(walk, number)));
}

/* The digest has one byte of hash for each word of the stack from `address` up. */
__noinline int frameless__digest(struct python_walk *walk, struct digest *digest, __u64 address)
{
	REQUIRE(walk && digest);
	read_object(walk, &walk->scratch, OBJECT_BYTES, address & ~(sizeof(__u64) - 1));
#pragma nounroll
	for (int i = 0; i < DIGEST_WORDS; i++) {
		__u64 bytes = 0;

#pragma nounroll
		for (int j = 0; j < WORDS_PER_DIGEST_WORD; j++)
			bytes = bytes >> 8 |
				mix(0, object__u64(&walk->scratch, (i * WORDS_PER_DIGEST_WORD + j) * sizeof(__u64))) >>
					56 << 56;
		digest->words[i] = bytes;
	}
	return 0;
}

/* Returns a bit for each word that differs. Near words get the high bits, as far ones may be another greenlet's. */
static __always_inline __u64 changes_between(const __u64 *a, const __u64 *b)
{
	__u64 changes = 0;

#pragma nounroll
	for (int i = 0; i < DIGEST_WORDS; i++) {
		__u64 difference = a[i] ^ b[i];
		__u64 nonzero = (difference | ((difference | BYTE_HIGHS) - BYTE_LOWS)) & BYTE_HIGHS;

		/* The multiplication gathers one bit from each byte. */
		changes = changes << 8 | ((nonzero >> 7) * 0x8040201008040201ull) >> 56;
	}
	return changes;
}

/* Compares one frameless stack's digest with the running C stack, and keeps the best match. */
static long compare_stack(__u64 index, struct choice *choice)
{
	struct python_walk *walk = choice->walk;
	struct digest *digest = (struct digest *)&walk->code; /* the BPF stack has no room for it */
	__u32 number = index;
	struct open_call *first = first_call_of(walk, number);
	__u64 changes;

	if (!first) {
		choice->first_free = at_most(choice->first_free, number);
		return LOOP_ON;
	}
	choice->end = number + 1;
	if (!open_call__may_be_running(first, walk, choice->position))
		return LOOP_ON;
	if (choice->digest_address != open_call__stack_address(first)) {
		choice->digest_address = open_call__stack_address(first);
		frameless__digest(walk, digest, choice->digest_address);
	}
	changes = changes_between(first->digest, digest->words);
	if (changes <= choice->fewest_changes) {
		choice->fewest_changes = changes;
		choice->best = number;
	}
	return LOOP_ON;
}

__noinline int frameless__find(struct python_walk *walk, struct thread_state *thread, struct position *position)
{
	REQUIRE(walk && position);
	struct choice choice = {.walk = walk, .position = position, .fewest_changes = ~0ull, .best = NO_STACK};
	struct open_call *first;
	bool is_in_uprobe;
	int near_changes;

	position->caller = (struct python_caller){};
	if (!thread)
		return false;
	position->caller.frame = frame_of(walk, thread->last_frameless_stack);
	first = thread->frameless_stacks ? first_call_of(walk, thread->last_frameless_stack) : NULL;
	/* If the thread has not switched greenlets since, it is still in the same stack. */
	if (first && first->switches == state_field(walk, thread_switches))
		return true;

	choice.first_free = at_most(thread->frameless_stacks, NO_STACK);
	bpf_loop(choice.first_free, compare_stack, &choice, 0);
	/* A tick can come between a uprobe's choice of a number and its use, so only a uprobe may write. */
	is_in_uprobe = position->new_state || position->ended_code;
	if (is_in_uprobe)
		thread->frameless_stacks = choice.end;
	/* A poor match may mean a new greenlet. But a call that is ending must be in a known one. */
	near_changes = __builtin_popcountll(choice.fewest_changes >> (64 - NEAREST_WORDS));
	if (choice.best == NO_STACK || (!position->ended_code && near_changes > MAX_CHANGED_NEAREST_WORDS)) {
		position->caller.frame = frame_of(walk, choice.first_free);
		return false;
	}
	position->caller.frame = frame_of(walk, choice.best);
	first = first_call_of(walk, choice.best);
	if (first && is_in_uprobe) {
		first->switches = state_field(walk, thread_switches);
		thread->last_frameless_stack = choice.best;
	}
	return true;
}

__noinline int frameless__begin(struct python_walk *walk, struct thread_state *thread, struct open_call *call,
				__u64 frame)
{
	if (!walk || !thread || !call)
		return 0;
	thread->last_frameless_stack = frame % MAX_FRAMELESS_STACKS;
	if (thread->frameless_stacks <= thread->last_frameless_stack)
		thread->frameless_stacks = thread->last_frameless_stack + 1;
	call->switches = state_field(walk, thread_switches);
	return frameless__digest(walk, (struct digest *)call->digest, open_call__stack_address(call));
}
