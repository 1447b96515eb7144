/* SPDX-License-Identifier: MIT */
/* Adapters for callers that do not follow util/error.h yet. */
#pragma once

#include <errno.h>

#include "util/error.h"

static inline int negative_errno(int result)
{
	return result < 0 ? -errno : result;
}

/* Evaluates a call that is given `&printed`, and prints that error. */
#define PRINTING(call)                            \
	({                                        \
		g_autoptr(GError) printed = NULL; \
		__auto_type outcome = call;       \
		if (printed)                      \
			error__print(printed);    \
		outcome;                          \
	})
