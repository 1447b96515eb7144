/* SPDX-License-Identifier: MIT */
/*
 * An executable or library, as far as naming its frames goes. What is wrong with it costs only its own names. Each
 * kind of knowledge is read when it is first needed, and each answer is kept while it is in use.
 */
#pragma once

#include <stdbool.h>

#include "cython/module.h"
#include "profile/profile.h"
#include "symbolize/role.h"
#include "symbolize/source.h"
#include "util/budget.h"

/* One function at an address: the one that holds it, or one that was inlined there. All text is harmless. */
struct site_frame {
	struct function function;
	int32_t line;
	enum cython_role cython;
	const char *symbol;       /* interned, so equal ones are the same pointer */
	struct interned interned; /* the one member that callers may change */
};

/* All that a site's names depend on. Without DWARF, a function's addresses share one site. */
struct site_key {
	uint64_t start; /* of the function */
	const char *symbol;
	uint64_t dwarf_address; /* or 0 */
	bool has_true_start;
};

struct site {
	struct site_key key;
	unsigned count;
	bool is_recent;             /* asked for since binary__age() */
	struct site_frame frames[]; /* outermost first */
};

struct binary;

/* Borrows the source. DWARF that is larger than `max_dwarf_bytes` is passed over, unless that is 0. */
struct binary *binary__open(const struct binary_source *source, uint64_t max_dwarf_bytes);
void binary__close(struct binary *binary);

/* Charges further work to this budget. While it has no time, new sites get only their raw symbols. */
void binary__set_budget(struct binary *binary, struct budget *budget);

/* Whether it keeps answers that lacked time, or very many. */
bool binary__needs_reopening(const struct binary *binary);

/* Naming a Cython module can take reading all of its code, however few symbols it has. */
bool binary__is_cython(const struct binary *binary);

/* These take an offset in the file. */
enum native_role binary__role(struct binary *binary, uint32_t offset);
struct site *binary__site(struct binary *binary, uint32_t offset);

/* Frees the sites that were not asked for since the last call. */
void binary__age(struct binary *binary);

/* See cython_module__qualify(). The result is harmless text, or NULL. */
const char *binary__qualify(struct binary *binary, uint32_t offset, const char *name, const char *path);

/*
 * The path that tells a Cython module's own source from its namesakes: that name, in the module's directory. It is NULL
 * for any other file, such as a .pxd that many modules include.
 */
const char *binary__source_path(struct binary *binary, const char *file);

/* Whether it is certain that the function there has rbp for its frame pointer. */
bool binary__has_frame_pointer(struct binary *binary, uint32_t offset, bool is_caller);

/* What has been found wrong with its symbols or DWARF so far, or NULL. */
const char *binary__problem(const struct binary *binary);

/* Reads all of it, unwind entries too. Returns the first thing that is wrong, or NULL. */
const char *binary__check(struct binary *binary);
