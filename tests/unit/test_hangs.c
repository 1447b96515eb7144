/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "proc/hangs.h"
#include "util/clock.h"

TEST(a_file_system_that_always_answers_just_in_time_is_refused_and_no_other)
{
	struct dependency slow = {ON_DEVICE, 1001}, other = {ON_DEVICE, 1002};
	uint64_t counted = hangs__count();

	for (int i = 0; i < 5; i++)
		hangs__charge(slow, 1900 * NS_PER_MS);
	assert_false(hangs__refuse(slow));
	for (int i = 0; i < 20; i++)
		hangs__charge(slow, 1900 * NS_PER_MS);
	assert_true(hangs__refuse(slow));
	assert_false(hangs__refuse(other));
	assert_int_equal(hangs__count(), counted + 1);
}
