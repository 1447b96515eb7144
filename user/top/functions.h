/* SPDX-License-Identifier: MIT */
/* The tables of functions. A stack counts once in a row's total, however often the row is in it. */
#pragma once

#include "top/rows.h"

/* Each with its name for --sort. */
#define FUNCTION_ORDERS(X)        \
	X(BY_SELF_TIME, "self")   \
	X(BY_TOTAL_TIME, "total") \
	X(BY_GIL_TIME, "gil")     \
	X(BY_NAME, "name")

enum function_order {
#define X(order, name) order,
	FUNCTION_ORDERS(X)
#undef X
	FUNCTION_ORDER_COUNT,
};

struct function_query {
	const char *owner; /* see owners.h */
	enum function_order order;
	bool with_native; /* if not, time in native and kernel functions is their Python caller's own */
	bool by_line;
};

const char *function_order__name(enum function_order order);

GPtrArray *functions__table(const struct profile *profile, const struct function_query *query, const char *filter);

/*
 * The function with this text, then its callers, its callees and its lines, each under a heading and by total time. A
 * caller has the function's time when called from there, and a callee its own time when called from the function.
 */
GPtrArray *functions__details(const struct profile *profile, const struct function_query *query, const char *function);
