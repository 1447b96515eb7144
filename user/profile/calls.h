/* SPDX-License-Identifier: MIT */
/* What a trace knows of each function, beyond the profile's stacks. All text is harmless. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Each with its name for --sort. */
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

/* How the user wants to see them. */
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
	uint32_t frame; /* with its first line */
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
	bool has_slow_probes;
};

struct profile;

struct calls *calls__new(void);
void calls__free(struct calls *calls);

/* Returns the new row, which is valid until the next is added. Copies the path. */
struct called_function *calls__add(struct calls *calls, uint32_t frame, const char *path);

/* Sorts the functions, and each one's callers by their calls. */
void calls__sort(struct calls *calls, const struct profile *profile, enum call_order order);

/* A start and an end. */
uint64_t calls__probe_cost_ns(const struct calls *calls);

/* From 0 to 1. Returns 0 if no call has ended. */
uint64_t called_function__quantile_ns(const struct called_function *function, double share);

/* A glob is tried on a function's whole name, on each ending of that after a dot, and on its file. */
bool call_view__shows(const struct call_view *view, const char *name, const char *path);
