/* SPDX-License-Identifier: MIT */
/* Parts of a window, as profiles of their own. */
#pragma once

#include "profile/profile.h"

/* With these of the window's shares, and only the frames that they use. */
struct profile *parts__take(const struct profile *window, const struct labelled_sample *samples, unsigned count,
			    bool drop_labels);

/*
 * Copies a window that has labels, for a receiver, which gets only the short name of each source file. The names tell
 * apart the files of each service, so they do not change with what other services run.
 */
struct profile *parts__name_files(const struct profile *window);
