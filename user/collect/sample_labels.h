/* SPDX-License-Identifier: MIT */
/*
 * Decides where in a profile a thread's stacks go: under which root frames, with which labels, and on which track.
 *
 * A label from profile/labels.h gets its value in a row of labels_of(). If that value can differ between two samples of
 * one thread, it must also be in the key of attribution_of() in aggregator.c, which caches the result.
 */
#pragma once

#include "collect/collector.h"

/* Every pid that Linux gives out fits into this many bits. */
#define TID_BITS 22

/* Whom a stack belongs to: the profile's node for its last root frame, and its set of labels. */
struct attribution {
	uint32_t root;
	uint32_t labels;
};

static inline bool sample_labels__separate_threads(const struct recording_options *options)
{
	return options->grouping & BY_THREAD || options->labels || options->labels_threads;
}

/*
 * Refreshes and returns the name of the sample's thread, or NULL if its process is not known or the profile uses no
 * names. A thread has one name in a profile, so a new name replaces the old in its root frame, labels and track.
 */
const char *sample_labels__name_thread(const struct collection *collection, struct profile *profile,
				       const struct sample_record *sample);

/* These two return false if the sample's process is not known. */
bool sample_labels__find(const struct collection *collection, struct profile *profile,
			 const struct sample_record *sample, struct attribution *attribution);
bool sample_labels__find_track(const struct collection *collection, struct profile *profile,
			       const struct sample_record *sample, uint32_t *track);
