/* SPDX-License-Identifier: MIT */
/*
 * The Python names of a file's C functions, such as "zlib.compress" or "list.sort". They come from the tables through
 * which CPython calls the functions, so they need no symbols.
 *
 * A builtin often has no frame while its work is done: it has ended with a jump to another function (a tail call), or
 * has jumped to its cold part. The caller's instruction and the jumps in the file can still prove that it was called.
 */
#pragma once

#include "native/elf_file.h"

/* A function that Python code can call. It lives as long as its struct builtins. */
struct builtin {
	const char *name;    /* sanitized; of a function that has several, all: "set.union or frozenset.union" */
	const char *symbol;  /* its C name; NULL if it has none */
	bool only_runs_code; /* like `exec`, it says nothing that the Python frame which it calls does not say */
};

/* What is known of one address. It is all zeros for most. */
struct builtin_site {
	const struct builtin *function; /* the builtin that contains the address, or else the one that jumps there */
	const struct builtin *callee;   /* the builtin that a direct call at the address calls */
	bool is_jumped_to;              /* it is not in `function` itself */
	bool has_exported_entry;        /* an exported function jumps there too */
	bool bypasses_builtins;         /* it is a direct call of a function that a builtin jumps to */
};

struct builtins;

/* Whether the file may have builtins. This is cheap. */
bool builtins__are_possible(const struct elf_file *file);

/*
 * Takes a file's ranges from eh_frame__ranges() and its sorted symbols, and borrows only the symbols' names. `path`
 * gives a module its package. Returns NULL if the file has no builtins.
 */
struct builtins *builtins__open(const struct elf_file *file, const GArray *ranges, const GArray *symbols,
				const char *path);
void builtins__close(struct builtins *builtins);

/* For a frame that is not the innermost, give the address of the last byte of its call. */
struct builtin_site builtins__site(const struct builtins *builtins, uint64_t address);

/*
 * Returns the builtin that was called between a frame and its caller but has no frame, or NULL if none is certain.
 * `caller` is NULL if that is in another file.
 */
const struct builtin *builtin_site__elided(const struct builtin_site *frame, const struct builtin_site *caller);
