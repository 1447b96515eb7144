/* SPDX-License-Identifier: MIT */
/*
 * A profile as nested slices of time, on a track for each thread.
 *
 * In a sampled profile, a slice lasts while a function stays at one place in the stack, on whichever line, and time off
 * the CPU is a gap. In a trace, a slice is a call. A profile without a timeline has one track, with its stacks laid end
 * to end.
 */
#pragma once

#include "profile/profile.h"
#include "profile/timeline.h"

struct slice {
	/* These count the sample type's unit from the profile's start, or samples if the period is unknown. */
	uint64_t start;
	uint64_t end;
	uint32_t node;
	uint32_t depth; /* how many slices contain it */
};

/* A track's slices come in order of their start, outer ones first. A thread without slices has no track. */
struct slice_visitor {
	void (*begin_track)(void *context, const struct timeline_thread *thread);
	void (*slice)(void *context, const struct slice *slice);
	void (*end_track)(void *context); /* may be NULL */
};

void slices__visit(const struct profile *profile, const struct slice_visitor *visitor, void *context);
