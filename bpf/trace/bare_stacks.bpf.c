/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Stacks of calls that have no Python frame above them: those of a thread made in C, and of a greenlet whose function
 * is itself Cython. Nothing in a thread's state says which such greenlet is running, and they share addresses. But
 * the C stack above a call stands still while that is open, and a switch puts it back. So after a switch, the running
 * greenlet is the one whose first call finds that stretch most like it was.
 */
#include "bpf/trace/open_calls.h"

#define NO_STACK MAX_FRAMELESS_STACKS

#define BYTE_LOWS 0x0101010101010101ull
#define BYTE_HIGHS 0x8080808080808080ull
#define WORDS_PER_DIGEST_WORD 8

/* Of the 16 nearest words, some are the function's own variables. */
#define NEAREST_WORDS 16
#define MAX_CHANGED_NEAREST_WORDS 6

_Static_assert(DIGEST_WORDS *WORDS_PER_DIGEST_WORD * sizeof(__u64) <= OBJECT_BYTES, "the stretch is read as an object");

struct digest {
	__u64 words[DIGEST_WORDS];
};

struct choice {
	struct python_walk *walk;
	struct vantage *vantage;
	__u64 digest_address;
	__u64 fewest_changes;
	__u32 best;
	__u32 first_free;
	__u32 end; /* after the last that is in use */
};

static __always_inline __u64 owner_of(const struct python_walk *walk, __u32 number)
{
	return number == NO_STACK ? 0 : BARE_OWNER | (__u64)walk->header.tid * MAX_FRAMELESS_STACKS + number;
}

static __always_inline struct open_call *first_call_of(const struct python_walk *walk, __u32 number)
{
	return open_calls__at(open_calls__first(walk->header.image, owner_of(walk, number)));
}

static __always_inline __u64 switches_of(const struct python_walk *walk)
{
	return object__u64(&walk->thread, walk->layout.thread_switches);
}

/* A byte for each word of the stack. */
__noinline int bare_stacks__digest(struct python_walk *walk, struct digest *digest, __u64 address)
{
	if (!walk || !digest)
		return 0;
	read_object(&walk->text, OBJECT_BYTES, address & ~(sizeof(__u64) - 1));
#pragma nounroll
	for (int i = 0; i < DIGEST_WORDS; i++) {
		__u64 bytes = 0;

#pragma nounroll
		for (int j = 0; j < WORDS_PER_DIGEST_WORD; j++)
			bytes = bytes >> 8 |
				mix(0, object__u64(&walk->text, (i * WORDS_PER_DIGEST_WORD + j) * sizeof(__u64))) >>
					56 << 56;
		digest->words[i] = bytes;
	}
	return 0;
}

/* A bit for each word that differs. The nearest is the highest: far ones may be another greenlet's, and change. */
static __always_inline __u64 changes_between(const __u64 *a, const __u64 *b)
{
	__u64 changes = 0;

#pragma nounroll
	for (int i = 0; i < DIGEST_WORDS; i++) {
		__u64 difference = a[i] ^ b[i];
		__u64 nonzero = (difference | ((difference | BYTE_HIGHS) - BYTE_LOWS)) & BYTE_HIGHS;

		changes = changes << 8 | ((nonzero >> 7) * 0x8040201008040201ull) >> 56;
	}
	return changes;
}

static long consider(__u64 index, struct choice *choice)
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
	if (!open_call__may_be_running(first, walk, choice->vantage))
		return LOOP_ON;
	if (choice->digest_address != open_call__stack_address(first)) {
		choice->digest_address = open_call__stack_address(first);
		bare_stacks__digest(walk, digest, choice->digest_address);
	}
	changes = changes_between(first->digest, digest->words);
	if (changes <= choice->fewest_changes) {
		choice->fewest_changes = changes;
		choice->best = number;
	}
	return LOOP_ON;
}

/* A call that begins may be the first of a new greenlet. One that ends is in a known one. */
static __always_inline bool is_convincing(const struct choice *choice, const struct vantage *vantage)
{
	return choice->best != NO_STACK &&
	       (vantage->ended_code ||
		__builtin_popcountll(choice->fewest_changes >> (64 - NEAREST_WORDS)) <= MAX_CHANGED_NEAREST_WORDS);
}

__noinline int bare_stacks__find(struct python_walk *walk, struct thread_state *thread, struct vantage *vantage)
{
	struct choice choice = {.walk = walk, .vantage = vantage, .fewest_changes = ~0ull, .best = NO_STACK};
	struct open_call *first;

	if (!walk || !vantage)
		return false;
	vantage->owner = (struct owner){};
	if (!thread)
		return false;
	vantage->owner.frame = owner_of(walk, thread->last_bare_stack);
	first = thread->bare_stacks ? first_call_of(walk, thread->last_bare_stack) : NULL;
	if (first && first->switches == switches_of(walk))
		return true;

	choice.first_free = at_most(thread->bare_stacks, NO_STACK);
	bpf_loop(choice.first_free, consider, &choice, 0);
	/* A tick can come between a uprobe's choice of a number and its use, so only a uprobe may write. */
	if (vantage->new_state || vantage->ended_code)
		thread->bare_stacks = choice.end;
	if (!is_convincing(&choice, vantage)) {
		vantage->owner.frame = owner_of(walk, choice.first_free);
		return false;
	}
	vantage->owner.frame = owner_of(walk, choice.best);
	first = first_call_of(walk, choice.best);
	if (first && (vantage->new_state || vantage->ended_code)) {
		first->switches = switches_of(walk);
		thread->last_bare_stack = choice.best;
	}
	return true;
}

__noinline int bare_stacks__begin(struct python_walk *walk, struct thread_state *thread, struct open_call *call,
				  __u64 owner)
{
	if (!walk || !thread || !call)
		return 0;
	thread->last_bare_stack = owner % MAX_FRAMELESS_STACKS;
	if (thread->bare_stacks <= thread->last_bare_stack)
		thread->bare_stacks = thread->last_bare_stack + 1;
	call->switches = switches_of(walk);
	return bare_stacks__digest(walk, (struct digest *)call->digest, open_call__stack_address(call));
}
