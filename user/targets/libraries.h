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
};

struct libraries {
	GHashTable *by_id;
	struct owner_budgets budgets;
	struct counters *counters;
	uint64_t free_slots; /* how many more files may be open, given the limit on descriptors */
};

/* Borrows the counters. See binary__open() for the limit. */
struct libraries *libraries__new(struct counters *counters, uint64_t max_dwarf_bytes);
void libraries__free(struct libraries *libraries);

/* Takes ownership of `source`. */
struct library *libraries__add(struct libraries *libraries, uint32_t id, struct binary_source source);
void libraries__remove(struct libraries *libraries, uint32_t id);

/* Returns NULL for an id that stands for no file. The result lasts until one of the next two functions is called. */
struct binary *libraries__binary(struct libraries *libraries, uint32_t id);

/* Unloads the symbols of small files that have been in no stack for this long. Call it when a profile is complete. */
void libraries__unload_small(struct libraries *libraries, uint64_t idle_ns);

/* Unloads the symbols of all files that have not been used since the last sweep. */
void libraries__sweep(struct libraries *libraries);

/* Whether the test holds for any of the files. */
bool libraries__any(const struct libraries *libraries, bool (*test)(const struct elf_file *file));

/* Whether its symbols or its unwind information turned out to be malformed. */
bool library__is_damaged(const struct library *library);
