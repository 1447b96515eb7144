/* SPDX-License-Identifier: MIT */
/* What the user asked of the tables of a profile. No file stores this. All zeros is the default. */
#pragma once

#include <stdbool.h>

/* The orders of a table of functions, each with its name for --sort. */
#define TABLE_ORDERS(X) X(TABLE_BY_SELF, "self") X(TABLE_BY_TOTAL, "total") X(TABLE_BY_NAME, "name")

enum table_order {
#define X(order, name) order,
	TABLE_ORDERS(X)
#undef X
};

struct table_options {
	enum table_order order;
	bool lists_unnamed; /* if not, the time of an unnamed frame counts for its nearest named caller */
	/* The packages that are the user's own code (own_code.h), sanitized. It is borrowed, and ends in NULL. */
	const char *const *own_packages;
};
