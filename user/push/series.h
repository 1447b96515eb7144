/* SPDX-License-Identifier: MIT */
/*
 * Fits windows to Pyroscope's rules. It makes a series of each distinct set of labels, those of samples included, and
 * a tenant may have 5,000. It refuses a request over one wrong label, and cuts deep stacks without a trace.
 */
#pragma once

#include "profile/profile.h"
#include "push/counters.h"

#define MAX_SERIES_DEPTH 1000
#define MAX_SERIES_LABELS 28 /* of 30, since the server may add two */
#define MAX_SERIES_NAME_BYTES 1024
#define MAX_SERIES_VALUE_BYTES 2048

/* Any process can choose its service's name, so one host gets only so many series within so long a time. */
#define MAX_SERIES 500
#define SERIES_LIFE_SECONDS 600
#define SERVICE_OF_THE_REST "other"

/* The series that are in use. */
struct series;

struct series *series__new(void);
void series__free(struct series *series);

/* A copy of the window in which each set of labels is that of a series. `now_ns` is by any steady clock. */
struct profile *series__fit(struct series *series, const struct profile *window, uint64_t now_ns,
			    struct push_counters *counters);
