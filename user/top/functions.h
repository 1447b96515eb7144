/* SPDX-License-Identifier: MIT */
/* Sums a profile into tables of functions (rows.h). A recursive stack counts only once in a row's total. */
#pragma once

#include "top/rows.h"

/* The orders of the table, each with its name for --sort. */
#define FUNCTION_ORDERS(X) X(BY_SELF_TIME, "self") X(BY_TOTAL_TIME, "total") X(BY_GIL_TIME, "gil") X(BY_NAME, "name")

enum function_order {
#define X(order, name) order,
	FUNCTION_ORDERS(X)
#undef X
	FUNCTION_ORDER_COUNT,
};

struct function_query {
	const char *group; /* whose samples count; see services.h */
	enum function_order order;
	bool with_native;   /* if not, native and kernel functions count as self time of their Python caller */
	bool lists_unnamed; /* if not, so do unnamed ones for their nearest named caller */
	bool by_line;
};

GPtrArray *functions__table(const struct profile *profile, const struct function_query *query, const char *filter);

/*
 * Lists the function with this text, and then its callers, callees and lines under headings, each by total time. A
 * caller's row has the function's time when called from there. A callee's has its own time under the function.
 */
GPtrArray *functions__details(const struct profile *profile, const struct function_query *query, const char *function);
