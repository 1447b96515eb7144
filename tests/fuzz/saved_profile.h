/* SPDX-License-Identifier: MIT */
/* What the targets for saved profiles share. */
#pragma once

#include "fuzz.h"
#include "profile/profile.h"

/* Takes a reader's result, and frees it. A refusal says why in sanitized text; a profile is sound, and can be passed
 * on. */
void saved_profile__check(struct profile *profile, GError *error);
