/* SPDX-License-Identifier: MIT */
/* Turns a raw sample into named frames. It changes nothing but its result. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "profile/profile.h"
#include "python/code_cache.h"
#include "records.h"

#define MARKER_NO_PYTHON "[no Python frames]"
#define MARKER_TRUNCATED "[truncated]"
#define MARKER_TORN "[torn]"
#define MARKER_UNNAMED "[unnamed]"

/* The strings are borrowed, and last until the next record is handled. */
struct named_frame {
	struct function function;
	int32_t line;
};

static inline const struct python_frame *sample__python(const struct sample_record *sample)
{
	return (const struct python_frame *)(sample + 1);
}

static inline bool sample__is_torn(const struct sample_record *sample)
{
	return sample->python_end != CHAIN_COMPLETE && sample->python_end != CHAIN_TRUNCATED;
}

/* Appends to an array of struct named_frame, outermost first. Returns false if one of them is MARKER_UNNAMED. */
bool stack__name(const struct sample_record *sample, const struct code_cache *codes, GArray *frames);
