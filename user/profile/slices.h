/* SPDX-License-Identifier: MIT */
/*
 * A profile as nested slices of time, on a track for each thread.
 *
 * Of samples, a slice is a run in which a function stays at one place in the stack, whichever line it is on; time off
 * the CPU is a gap. Of traced calls, it is a call. A profile without a timeline has one track, on which its stacks lie
 * end to end.
 */
#pragma once

#include "profile/profile.h"
#include "profile/timeline.h"

struct slice {
	/* Nanoseconds since the profile's start; samples, if its period is not known. */
	uint64_t start;
	uint64_t end;
	uint32_t node;
	uint32_t depth; /* how many slices it lies in */
};

/* A track's slices come by start, each before those that it holds. A thread without any has no track. */
struct slice_visitor {
	void (*begin_track)(void *context, const struct timeline_thread *thread);
	void (*slice)(void *context, const struct slice *slice);
	void (*end_track)(void *context); /* may be NULL */
};

void slices__visit(const struct profile *profile, const struct slice_visitor *visitor, void *context);
