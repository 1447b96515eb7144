/* SPDX-License-Identifier: MIT */
/*
 * Sums native code as a Python programmer sees it: the time in deflate() is the time of the zlib.compress that called
 * it. Both functions return an array of struct function_total (totals.h).
 */
#pragma once

#include "profile/totals.h"

/*
 * A builtin's self time includes the native and kernel code that it calls, and its waiting. Outside a builtin, the time
 * of [off-CPU] counts for the native function that blocked.
 */
GArray *builtin_totals__all(const struct profile *profile);

/* Splits that self time of one builtin among the functions that it is spent in. */
GArray *builtin_totals__inside(const struct profile *profile, uint32_t builtin);
