/* SPDX-License-Identifier: MIT */
/* Decides where in a profile a thread's stacks go: under which root frames, with which labels, and on which track. */
#pragma once

#include "profile/profile.h"
#include "targets/processes.h"

/* Root frames under the process's, in this order. */
enum grouping {
	BY_CONTAINER = 1 << 0,
	BY_PID = 1 << 1,
	BY_THREAD = 1 << 2,
};

struct sample_labels {
	const struct processes *processes;
	unsigned grouping;
	/* The struct label that every sample gets beside those of its thread. With NULL it gets only `gil` and `state`.
	 */
	const GArray *labels;
	bool labels_state;
};

/* A node and a set of labels in a profile. */
struct attribution {
	uint32_t root;
	uint32_t labels;
};

bool sample_labels__separate_threads(const struct sample_labels *config);

/*
 * Refreshes the name of the sample's thread, if the profile uses names. A thread has one name in a profile, so a new
 * name replaces the old in its root frame, its labels and its track. sample_labels__find() does this too.
 */
void sample_labels__update_thread(const struct sample_labels *config, struct profile *profile,
				  const struct sample_record *sample);

/* These two return false if the sample's process is not known. */
bool sample_labels__find(const struct sample_labels *config, struct profile *profile,
			 const struct sample_record *sample, struct attribution *attribution);
bool sample_labels__find_track(const struct sample_labels *config, struct timeline *timeline,
			       const struct sample_record *sample, uint32_t *track);
