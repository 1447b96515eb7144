/* SPDX-License-Identifier: MIT */
/*
 * What the BPF source needs of a host, and how to tell the user what is missing. `krait doctor` uses this header, which
 * is the only one of this directory that code outside it may include.
 */
#pragma once

#include "source/source.h"

/* The kernel refuses a program if its verifier has to go through more instructions than this. */
#define VERIFIER_BUDGET 1000000

struct finding {
	char *text;         /* what was found, good or bad; free it with g_free() */
	const char *remedy; /* NULL if all is well */
};

enum check_timing {
	CHECK_BEFORE_LOADING,
	CHECK_UNLESS_OVERRIDDEN, /* before loading too, unless --allow-unsafe-kernel is given */
	CHECK_TO_EXPLAIN,        /* only after loading has failed, since it is slow */
	CHECK_TO_EXPLAIN_TICKS,  /* only after starting has failed, when krait lacks the privileges for the others */
};

struct host_check {
	const char *name;
	struct finding (*run)(void);
	enum check_timing timing;
	bool is_prerequisite; /* If it fails, the slow checks would fail for that reason alone. */
};

/* The last has no name. */
extern const struct host_check host_checks[];

/* Runs the checks that have this timing, up to the first that fails. */
bool host__check(enum check_timing timing, GError **error);

/* Loads and attaches every program, with no process in scope. */
bool host__try_programs(GError **error);

struct program_size {
	const char *name;      /* static */
	uint32_t instructions; /* that the verifier went through; 0 if these options do not load the program */
};

/* Loads the programs, attaches none, and appends a struct program_size for each, always in the same order. */
bool host__measure_programs(const struct source_options *options, GArray *sizes, GError **error);
