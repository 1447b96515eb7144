/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "import/window_name.h"

TEST(a_window_name_gives_its_start)
{
	uint64_t start_ns;

	assert_true(window_name__parse("krait-20261225T031000.123Z-2.pb.gz", &start_ns));
	assert_int_equal(start_ns, UINT64_C(1798168200123000000));
}

/* The agent would delete such a file when its supposed time had passed. */
TEST(a_name_that_no_start_gives_is_no_window)
{
	uint64_t start_ns;

	assert_false(window_name__parse("krait-20261225T031060.123Z.pb.gz", &start_ns));
	assert_false(window_name__parse("krait-25600101T000000.000Z.pb.gz", &start_ns));
	assert_false(window_name__parse("krait-19691231T235959.000Z.pb.gz", &start_ns));
}
