/* SPDX-License-Identifier: MIT */
/* Where in a profile a process's or thread's stacks go: under which root frames, with which labels, on which track. */
#pragma once

#include "profile/profile.h"
#include "targets/images.h"

/* Root frames under the process's, in this order. */
enum grouping {
	BY_CONTAINER = 1 << 0,
	BY_PID = 1 << 1,
	BY_THREAD = 1 << 2,
};

struct sample_labels {
	const struct images *images;
	unsigned grouping;
	const GArray *labels; /* of struct label, for every sample beside its own. NULL: only `gil` and `state`. */
	bool labels_state;
};

struct place {
	uint32_t root;
	uint32_t labels;
};

bool sample_labels__tell_threads_apart(const struct sample_labels *places);

/*
 * Keeps up with the name of the sample's thread, if the profile has any use for it. A thread has one name in a
 * profile: when it gets another, so do its root frame, its labels and its track. sample_labels__find() does this too.
 */
void sample_labels__meet_thread(const struct sample_labels *places, struct profile *profile,
				const struct sample_record *sample);

/* These two return false if the sample's process is not known. `name` is for a thread that was never met. */
bool sample_labels__find(const struct sample_labels *places, struct profile *profile,
			 const struct sample_record *sample, struct place *place);
bool sample_labels__find_thread(const struct sample_labels *places, struct timeline *timeline,
				const struct record_header *header, const char name[THREAD_NAME_BYTES],
				uint32_t *thread);
