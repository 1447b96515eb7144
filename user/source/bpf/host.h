/* SPDX-License-Identifier: MIT */
/* What krait needs of a host, and how to tell the user what is missing. */
#pragma once

#include <stdbool.h>

struct finding {
	char *text;         /* what was found, good or bad; free it with g_free() */
	const char *remedy; /* NULL if all is well */
};

enum check_timing {
	CHECK_BEFORE_LOADING,
	CHECK_UNLESS_OVERRIDDEN, /* before loading too, unless --allow-unsafe-kernel is given */
	CHECK_TO_EXPLAIN,        /* too slow to make first; it explains a failure to load */
	CHECK_TO_EXPLAIN_CLOCKS, /* or to start, when the capabilities that the others need are gone */
};

struct host_check {
	const char *name;
	struct finding (*run)(void);
	enum check_timing timing;
	bool is_prerequisite; /* if it fails, the checks to explain would fail only because of that */
};

/* The last has no name. */
extern const struct host_check host_checks[];

/* Says what the first failing check of this timing found, and returns -1; or returns 0. */
int host__check(enum check_timing timing);
