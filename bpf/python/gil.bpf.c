/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A thread that waits for the GIL waits on a futex within the GIL's own struct, which no stripping can hide. */
#include "bpf/python/walk.h"

/* Returns 0 if it cannot be read. */
static __always_inline __u64 find_gil(const struct python_walk *walk)
{
	__u64 address = walk->runtime;

	if (walk->layout.runtime_gil == ABSENT)
		target_memory__read_word(&walk->memory, &address,
					 object__u64(&walk->thread, walk->layout.thread_interpreter) +
						 walk->layout.interpreter_gil);
	else if (!walk->runtime_is_indirect || !target_memory__read_word(&walk->memory, &address, address))
		address += walk->layout.runtime_gil;
	return address;
}

static __always_inline bool holds_gil(struct python_walk *walk)
{
	const struct python_layout *layout = &walk->layout;

	if (layout->thread_holds_gil != ABSENT)
		return object__u32(&walk->thread, layout->thread_holds_gil) >> layout->holds_gil_bit & 1;
	return !python_walk__read_object(walk, &walk->text, layout->gil_is_locked + sizeof(__u32), find_gil(walk)) &&
	       object__u64(&walk->text, layout->gil_holder) == walk->state &&
	       object__u32(&walk->text, layout->gil_is_locked) == 1;
}

__noinline int python_gil__note(struct python_walk *walk, struct sample_buffer *sample, __u64 futex)
{
	if (!walk || !sample || !walk->state)
		return 0;
	/* One that hands the GIL over waits there too, until another has taken it. */
	if (futex && futex - find_gil(walk) < walk->layout.gil_bytes)
		sample->record.activity = ACTIVITY_GIL_WAIT;
	else
		sample->record.holds_gil = holds_gil(walk);
	return 0;
}
