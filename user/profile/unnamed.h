/* SPDX-License-Identifier: MIT */
/*
 * Native functions that have no name. A profile keeps each as its address, such as `0x4970 (libz.so.1)`, so that a
 * tool with the library's symbols can name it later. To a person the addresses say nothing, so the formats that people
 * read show each run of them in one library as one frame, `[libz.so.1]`. That frame is of KIND_NATIVE, and has no file.
 */
#pragma once

#include "profile/profile.h"

/* Whether it is an address, or the frame that stands for a run of them. */
bool function__is_unnamed(const struct function *function);

/*
 * Returns a copy of the profile, with its labels, timeline and base, in which each such run is one frame. Returns NULL
 * if the profile has no address, and so can be shown as it is.
 */
struct profile *unnamed__fold(const struct profile *profile);
