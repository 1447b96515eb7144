/* SPDX-License-Identifier: MIT */
/*
 * Parses durations, sizes and points in time as a person types them. `option` is the name of the long option that the
 * text was given for, which an error repeats.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes "10", "1.5s", "500ms", "2m", "1h30m", "7d" or "1w". */
bool values__parse_duration(const char *option, const char *text, uint64_t *ns, GError **error);

/* Takes "500M", "1.5G", "64KiB", or a number of bytes. Each unit is 1024 of the one before. */
bool values__parse_size(const char *option, const char *text, uint64_t *bytes, GError **error);

/*
 * Takes "2h" or "2h ago"; "now"; "03:10" or "03:10:30"; "today", "yesterday" or "2026-12-25", with or without such a
 * time; or "@1798168200". A time may end in "Z", " UTC" or an offset. Otherwise it is in the time zone of `now`.
 *
 * A time without a day is its last occurrence before `now` or, if `after_ns` is not 0, its first after that. Returns
 * nanoseconds since 1970, or 0 on failure.
 */
uint64_t values__parse_time(const char *option, const char *text, GDateTime *now, uint64_t after_ns, GError **error);
