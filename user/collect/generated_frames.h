/* SPDX-License-Identifier: MIT */
/*
 * Names a sample's frames in generated code. Unlike other native frames they are named at once, since their names are
 * in the process, which may end or put other code at the same address.
 */
#pragma once

#include "collect/collector.h"

/*
 * Returns NULL if the sample has no such frame. Otherwise it returns a copy to free, in which each has either
 * FILE_GENERATED and a frame of the current profile, or FILE_ANONYMOUS and no address.
 */
struct sample_record *generated_frames__name(const struct collection *collection, const struct sample_record *sample,
					     size_t size);

/* Moves the names of such a copy to a new profile. `kernel_frames` are its own, which its native frames follow. */
void generated_frames__move(const struct sample_record *sample, void *kernel_frames, const struct profile *old,
			    struct profile *profile);
