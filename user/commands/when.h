/* SPDX-License-Identifier: MIT */
/* A point in time, as a person types it. */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * "2h" or "2h ago"; "now"; "03:10" or "03:10:30"; "today" or "yesterday", with or without such a time; "2026-12-25",
 * likewise; "@1798168200". A time may end in "Z", " UTC" or an offset; otherwise it is in the zone of `now`.
 *
 * A time without a day is the last such before now or, if `after_ns` is not 0, the first after that. Returns
 * nanoseconds since 1970, or 0 after saying what is wrong and what would do.
 */
uint64_t when__parse(const char *option, const char *text, GDateTime *now, uint64_t after_ns);
