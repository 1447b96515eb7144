/* SPDX-License-Identifier: MIT */
/*
 * A profile: a tree of stacks in which equal functions, frames and prefixes are stored once, and named by index.
 * All its text is harmless (util/text.h). Read the arrays freely; change them only through these functions.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "profile/sample_type.h"

#define FRAME_KINDS(X)             \
	X(KIND_PROCESS, "process") \
	X(KIND_PYTHON, "python")   \
	X(KIND_CYTHON, "cython")   \
	X(KIND_NATIVE, "native")   \
	X(KIND_KERNEL, "kernel")   \
	X(KIND_MARKER, "marker")

enum frame_kind {
#define X(kind, name) kind,
	FRAME_KINDS(X)
#undef X
};

/* What a profile covers. A merge covers the last of these that any of its parts does. */
enum coverage {
	COVERS_RUNS,    /* commands, each from its start to its end */
	COVERS_UNKNOWN, /* its file does not say */
	COVERS_SPAN,    /* a part of the life of its processes */
};

/* What is compared of two profiles. */
enum basis {
	BASIS_AUTO,   /* only in a request: whichever of the others fits */
	BASIS_TOTALS, /* the time in a run */
	BASIS_RATES,  /* the time in each second */
	BASIS_SHARES, /* the parts of each side's total */
};

/* The parent of a root. */
#define NO_NODE UINT32_MAX

/* An executable or library. */
struct module {
	const char *name;
	const char *path;
	const char *build_id; /* in hex; empty if there is none */
};

struct function {
	enum frame_kind kind;
	const char *name;
	const char *file; /* or a module's name; empty if there is none */
	/*
	 * The whole path of a source file, which identifies it, and the short one that it was imported as. Both are
	 * NULL if only `file` is known. Otherwise `file` is the name that file_names__assign() chose, or the short
	 * path.
	 */
	const char *path;
	const char *import_path;
	/* Of a native function; NULL if they are not known. Its frames' lines are in `source`. */
	const char *source;
	const struct module *module;
};

struct frame {
	uint32_t function;
	int32_t line; /* 0 if there is none */
};

/* A stack: its innermost frame, and the stack without that. A parent's index is lower than its child's. */
struct node {
	uint32_t parent;
	uint32_t frame;
	uint64_t self;
};

struct label {
	const char *key;
	const char *value;
};

/* Sorted by key. */
struct label_set {
	unsigned count;
	struct label labels[];
};

/* The part of a node's own value that has one set of labels. */
struct labelled_sample {
	uint32_t node;
	uint32_t labels;
	uint64_t value;
};

struct profile {
	char *title;
	char *host;
	/* Of a profile that was read from a file, the start, the duration and the period may be unknown, and 0. */
	uint64_t start_ns; /* since 1970 */
	uint64_t duration_ns;
	enum sample_type sample_type;
	union {
		uint64_t period; /* what a value of 1 stands for, in the sample type's unit */
		uint64_t period_ns;
	};
	uint64_t total;
	enum coverage coverage;
	uint32_t recordings; /* how many were added up; 0 unless the profile is a merge */
	char *filter;        /* NULL unless samples were left out on purpose; see filter.h */
	double filtered_out; /* the value of those */

	GPtrArray *functions;
	GArray *frames;
	GArray *nodes;
	GPtrArray *label_sets;
	union {
		GArray *shares;
		GArray *samples;
	};                         /* empty, or they add up to the total */
	struct timeline *timeline; /* NULL unless the order in time was kept; freed with the profile */
	struct profile *base;      /* NULL unless this is a comparison (comparison.h); likewise */
	enum basis basis;          /* of a comparison */
	struct calls *calls;       /* NULL except from a trace; freed with the profile */
	struct profile_indexes *indexes;
};

/* What a function and line last became. All zero if they have not been interned yet. */
struct interned {
	uint64_t profile; /* a number that no other profile gets */
	uint32_t frame;
};

struct profile *profile__new(void);
void profile__free(struct profile *profile);

/* Each of these finds or adds. Strings and modules are copied. */
uint32_t profile__intern(struct profile *profile, const struct function *function, int32_t line); /* a frame */
uint32_t profile__intern_node(struct profile *profile, uint32_t parent, uint32_t frame);

uint32_t profile__intern_labels(struct profile *profile, const struct label *labels, unsigned count); /* any order */

/*
 * As profile__intern(), without looking at the same text twice. The first is for a function with a hash that no other
 * has, and the second for a function and line that have `last` to themselves.
 */
uint32_t profile__intern_by_hash(struct profile *profile, const struct function *function, int32_t line, uint64_t hash);
uint32_t profile__intern_again(struct profile *profile, const struct function *function, int32_t line,
			       struct interned *last);

/* These two change what was interned, and so all that refers to it. The first does nothing if the name is taken. */
void profile__rename(struct profile *profile, const struct function *function, const char *name);
void profile__relabel(struct profile *profile, uint32_t labels, const char *key, const char *value);

/* Only for a function that has a path. */
void profile__set_file(struct profile *profile, uint32_t function, const char *file);

/* Use only one of these two on a profile. */
void profile__add(struct profile *profile, uint32_t node, uint64_t value);
void profile__add_labelled(struct profile *profile, uint32_t node, uint32_t labels, uint64_t value);

static inline const struct function *profile__function(const struct profile *profile, uint32_t index)
{
	return profile->functions->pdata[index];
}

static inline const struct frame *profile__frame(const struct profile *profile, uint32_t index)
{
	return &g_array_index(profile->frames, struct frame, index);
}

static inline const struct node *profile__node(const struct profile *profile, uint32_t index)
{
	return &g_array_index(profile->nodes, struct node, index);
}

static inline const struct label_set *profile__labels(const struct profile *profile, uint32_t index)
{
	return profile->label_sets->pdata[index];
}

static inline const struct function *profile__function_at(const struct profile *profile, uint32_t node)
{
	return profile__function(profile, profile__frame(profile, profile__node(profile, node)->frame)->function);
}

/* What tells the function's file from all others. */
static inline const char *function__path(const struct function *function)
{
	return function->path ?: function->file;
}

/* The function of a stack's outermost frame. */
const struct function *profile__root_of(const struct profile *profile, uint32_t node);

/* function__text() of a frame, with its line. */
char *profile__frame_text(const struct profile *profile, uint32_t frame);

/* Whether the values count samples. If not they are microseconds, as CPU time is once several rates are mixed. */
bool profile__counts_samples(const struct profile *profile);
const char *profile__unit(const struct profile *profile);

/* Returns NULL if there is no such label. */
const char *label_set__find(const struct label_set *set, const char *key);

const char *frame_kind__name(enum frame_kind kind);

/* As "Book.balance (shop/ledger.py:42)" or, never with a line, "deflate (libz.so.1)". Free it with g_free(). */
char *function__text(const struct function *function, int32_t line);

/* For formats that have a field for the file: the name alone, but a kernel function's as in its text. Free it too. */
char *function__name(const struct function *function);

/* ALIASES of the former names, while their last users are converted. */
#define measure sample_type
#define share labelled_sample
#define only_measure only_type
#define MEASURE_CPU SAMPLE_TYPE_CPU
#define MEASURE_WALL SAMPLE_TYPE_WALL
#define MEASURE_OFF_CPU SAMPLE_TYPE_OFF_CPU
#define MEASURE_TRACED SAMPLE_TYPE_TRACED
#define measure__name(type) sample_types[type].name
#define measure__words(type) sample_types[type].words
#define profile__merge_shares profile__merge_samples
