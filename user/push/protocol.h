/* SPDX-License-Identifier: MIT */
/* What differs between the kinds of receiver. */
#pragma once

#include "profile/profile.h"
#include "push/http.h"
#include "push/options.h"

struct request {
	GBytes *body;
	uint64_t plain_bytes; /* what the receiver has after decompressing, which its limits are about */
};

/* What the body of an answer comes to. */
struct remark {
	char *text; /* raw; NULL if the body is not in the protocol's form, or says nothing */
	uint64_t rejected_profiles;
};

struct protocol {
	const char *name;
	const char *path;
	const char *headers[3]; /* ends with NULL */
	bool has_series;        /* windows go through series__fit() */
	uint64_t max_age_ns;    /* 0 if there is none */
	struct request (*encode)(const struct profile *part);
	bool (*is_retried)(long status);
	struct remark (*read_answer)(const struct answer *answer);
};

extern const struct protocol pyroscope_protocol, otlp_protocol;

const struct protocol *receiver__protocol(enum receiver receiver);

static inline bool answer__is_success(const struct answer *answer)
{
	return answer->status / 100 == 2;
}
