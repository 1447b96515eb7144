/* SPDX-License-Identifier: MIT */
#include "saved_profile.h"

#include "../invariants/faults.h"
#include "../invariants/stacks.h"
#include "profile/merge.h"

static void check_merging(const struct profile *profile)
{
	auto_free(profile) *sum = profile__new();
	bool fits_twice = profile->total <= MAX_TOTAL / MAX(profile->period, 1) / 2;

	check(profile__merge(sum, profile) == MERGED);
	check(profile__merge(sum, profile) == (fits_twice ? MERGED : MERGE_TOO_LARGE));
	check(sum->total == profile->total * (1 + fits_twice));
	check_sound(faults__of_profile(sum));
}

void saved_profile__check(struct profile *profile, GError *error)
{
	check(!profile != !error);
	if (error) {
		check_sound(faults__of_text(error->message));
		g_error_free(error);
		return;
	}
	check_sound(faults__of_profile(profile));
	check_sound(faults__through_folded(profile));
	check_sound(faults__through_pprof(profile));
	check_merging(profile);
	profile__free(profile);
}
