/* SPDX-License-Identifier: MIT */
/* What a report reads, or the base that it is compared with; and all that there is to say about reading it. */
#pragma once

#include "import/archive.h"

struct report_side {
	const char *const *paths;
	struct archive_query query; /* without callbacks */
	bool is_base;
};

/* Two ranges of the same files meet where only one of them has an end. Returns -1, after saying so, if they cannot. */
int report_side__divide(struct report_side *side, struct report_side *base_side);

/* Returns -1, after saying so, if the range ends before it begins. */
int report_side__check_range(const struct report_side *side);

/* Names the files that are left out, and sums up the others. Returns NULL, after saying why, if there is no sample. */
struct profile *report_side__read(const struct report_side *side);
