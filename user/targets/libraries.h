/* SPDX-License-Identifier: MIT */
/*
 * The files that Python processes map as code, by the ids that native frames have for them. The source adds each file
 * while some process still maps it, and removes it when none does. Its symbols are read when a frame is first named.
 */
#pragma once

#include "counters.h"
#include "symbolize/owner_budgets.h"

struct library {
	struct binary_source source; /* If the file could not be opened, only its name is known. */
	struct binary *binary;       /* NULL while its symbols are not loaded */
	struct budget_share share;
	uint64_t idle_since_ns;  /* 0 if the current profile has a frame in it */
	bool is_used;            /* since the last sweep */
	_Atomic bool is_damaged; /* The thread that builds unwind tables sets this too. */

	/* libraries__note_in_stack() sets these. */
	bool was_in_stack;
	char *wanted_build_id; /* NULL unless it is stripped and still has no debug file */
	int foreign_root;      /* with `keeps_roots`, the root of such a file's process; -1 if that is krait's own */
};

struct libraries {
	GHashTable *by_id;
	struct owner_budgets budgets;
	struct counters *counters;
	uint64_t free_slots; /* how many more files may be open, given the limit on descriptors */

	/* The session sets these three. */
	bool keeps_roots;
	bool lists_stripped;
	bool keeps_symbols; /* Others point into them, so those that are loaded are not loaded anew for a debug file. */
	GQueue newly_stripped; /* with `lists_stripped`, the ids that have got a `wanted_build_id`, for the caller to
				  take */
};

/* Borrows the counters. See binary__open() for the limit. */
struct libraries *libraries__new(struct counters *counters, uint64_t max_dwarf_bytes);
void libraries__free(struct libraries *libraries);

/* Takes ownership of `source`. */
struct library *libraries__add(struct libraries *libraries, uint32_t id, struct binary_source source);
void libraries__remove(struct libraries *libraries, uint32_t id);

/* Returns NULL for an id that stands for no file. */
struct library *libraries__find(const struct libraries *libraries, uint32_t id);

/* The source calls this when the file is first in a stack, which is one of that thread. */
void libraries__note_in_stack(struct libraries *libraries, uint32_t id, pid_t thread);

/* Returns NULL for an id that stands for no file. The result lasts until one of the next three functions is called. */
struct binary *libraries__binary(struct libraries *libraries, uint32_t id);

/* Gives a stripped library its debug file, and that file's supplementary one unless it is -1. Takes over both. */
void libraries__add_debug_file(struct libraries *libraries, uint32_t id, int debug_fd, int shared_fd);

/* Unloads the symbols of small files that have been in no stack for this long. Call it when a profile is complete. */
void libraries__unload_small(struct libraries *libraries, uint64_t idle_ns);

/* Unloads the symbols of all files that have not been used since the last sweep. */
void libraries__sweep(struct libraries *libraries);

/* Whether the test holds for any of the files. */
bool libraries__any(const struct libraries *libraries, bool (*test)(const struct elf_file *file));

/* Whether its symbols or its unwind information turned out to be malformed. */
bool library__is_damaged(const struct library *library);
