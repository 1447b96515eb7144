/* SPDX-License-Identifier: MIT */
/* An agent's window is named for its start in UTC: "krait-20261225T031000.123Z.pb.gz", or "...123Z-2.pb.gz". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `number` counts from 1 among the windows with the same start. Free the result with g_free(). */
char *window_name__make(uint64_t start_ns, unsigned number);

/* Returns false for any other name. The start is rounded down to a millisecond. */
bool window_name__parse(const char *name, uint64_t *start_ns);
