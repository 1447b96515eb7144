/* SPDX-License-Identifier: MIT */
/* The call counts and latencies of each traced function. A profile owns them, and all their text is sanitized. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The orders of the table, each with its name for --sort. */
#define CALL_ORDERS(X)                    \
	X(ORDER_TOTAL, "total")           \
	X(ORDER_SELF, "self")             \
	X(ORDER_CALLS, "calls")           \
	X(ORDER_P50, "p50")               \
	X(ORDER_P99, "p99")               \
	X(ORDER_EXCEPTIONS, "exceptions") \
	X(ORDER_NAME, "name")

enum call_order {
#define X(order, name) order,
	CALL_ORDERS(X)
#undef X
};

/* Which functions the user wants to see, and how. */
struct call_view {
	enum call_order order;
	GPtrArray *globs; /* a function is shown if it matches one, or if there are none */
	bool show_histograms;
};

struct latency_bucket {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t count;
};

struct caller {
	uint32_t frame;
	uint64_t calls;
	uint64_t total_ns;
};

struct called_function {
	uint32_t frame; /* its line is the function's first */
	char *path;
	uint64_t calls;
	uint64_t resumes;
	uint64_t exceptions;
	uint64_t unfinished;
	uint64_t total_ns;
	uint64_t self_ns;
	GArray *histogram; /* the buckets that are not empty, in order */
	GArray *callers;
};

struct calls {
	GArray *functions;
	bool show_histograms;
	/* What one event costs the thread that fires it, in the kernel's trap and in the BPF program. */
	uint64_t trap_ns;
	uint64_t program_ns;
	bool has_slow_probes; /* some probe is on an instruction that the kernel must single-step */
};

struct profile;

struct calls *calls__new(void);
void calls__free(struct calls *calls);

/* Returns the new row, which is valid until the next is added. Copies the path. */
struct called_function *calls__add(struct calls *calls, uint32_t frame, const char *path);

/* Sorts the functions in that order, and each function's callers by their number of calls. */
void calls__sort(struct calls *calls, const struct profile *profile, enum call_order order);

/* Returns what the probes add to one call, which fires two events. */
uint64_t calls__probe_cost_ns(const struct calls *calls);

/* `fraction` is from 0 to 1. Returns 0 if no call has ended. */
uint64_t called_function__quantile_ns(const struct called_function *function, double fraction);

/* A glob may match the function's whole name, any part of it that follows a dot, its path or its file's name. */
bool call_view__shows(const struct call_view *view, const char *name, const char *path);
