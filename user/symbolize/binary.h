/* SPDX-License-Identifier: MIT */
/*
 * Symbolizes the addresses of one executable or library. Symbols, DWARF and Cython's names are each read when they are
 * first needed, and results are cached. No call fails: a damaged file gives fewer names, or only addresses.
 */
#pragma once

#include "builtins/builtins.h"
#include "cython/module.h"
#include "profile/profile.h"
#include "symbolize/role.h"
#include "symbolize/source.h"
#include "util/budget.h"

/* The function that contains an address, or one that was inlined there. The text in `function` is sanitized. */
struct site_frame {
	struct function function;
	int32_t line;
	enum cython_role cython;
	const char *symbol; /* interned, so equal symbols have the same address */
	uint64_t hash;      /* for profile__intern_by_hash(); 0 at first, and the only member that callers may change */
};

/* Everything that a site's frames depend on. Without DWARF, all addresses of a function share one site. */
struct site_key {
	uint64_t start; /* of the function */
	const char *symbol;
	uint64_t dwarf_address; /* 0 without DWARF */
	bool has_true_start;    /* otherwise `start` is only the end of the previous function */
};

/* A symbolized address. */
struct site {
	struct site_key key;
	unsigned count;
	bool is_recent;             /* it was looked up since the last binary__age() */
	struct site_frame frames[]; /* outermost first */
};

struct binary;

/* Borrows the source's path and descriptors. DWARF of more than `max_dwarf_bytes` is ignored, unless that is 0. */
struct binary *binary__open(const struct binary_source *source, uint64_t max_dwarf_bytes);
void binary__close(struct binary *binary);

/* Charges further work to this budget. While it has no time, new sites get only their mangled symbols. */
void binary__set_budget(struct binary *binary, struct budget *budget);

/* Whether its cache has grown very large, or holds sites that were made while the budget had no time. */
bool binary__needs_reopening(const struct binary *binary);

/* A Cython module is costly to reopen however few symbols it has, since all of its code may have to be decoded. */
bool binary__is_cython(const struct binary *binary);

/* These take an offset in the file. The last is true only if the function has certainly set up a frame pointer. */
enum native_role binary__role(struct binary *binary, uint32_t offset);
struct site *binary__site(struct binary *binary, uint32_t offset);
bool binary__has_frame_pointer(struct binary *binary, uint32_t offset, bool is_caller);

/* This needs no DWARF of an interpreter, so it is cheap for frames that are otherwise hidden. */
struct builtin_site binary__builtin_site(struct binary *binary, uint32_t offset);
const struct module *binary__module(const struct binary *binary);

/* Frees the sites that were not looked up since the last call. */
void binary__age(struct binary *binary);

/* See cython_module__qualify(). The result is NULL, or sanitized text that belongs to the binary. */
const char *binary__qualify(struct binary *binary, uint32_t offset, const char *name, const char *path);

/*
 * Modules in different packages can have source files of the same name. If `file` is this module's own, this returns a
 * path in the module's directory to tell them apart. It returns NULL for others, such as a .pxd that many include.
 */
const char *binary__source_path(struct binary *binary, const char *file);

/* Returns the first fault that was found so far, or NULL. binary__check() first reads the whole file to find any. */
const GError *binary__damage(const struct binary *binary);
const GError *binary__check(struct binary *binary);
