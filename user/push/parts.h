/* SPDX-License-Identifier: MIT */
/* Parts of a window, as profiles of their own. */
#pragma once

#include "profile/profile.h"

/* With these of the window's shares, and only the frames that they use. */
struct profile *parts__take(const struct profile *window, const struct share *shares, unsigned count, bool drop_labels);
