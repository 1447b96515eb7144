/* SPDX-License-Identifier: MIT */
/*
 * Any user can map thousands of files, so the memory for symbols and DWARF, and the time for symbolizing, are budgeted
 * per file owner.
 */
#pragma once

#include "symbolize/binary.h"

/* Initialize it with OWNER_BUDGETS(), which takes the limit of binary__open(), and free `by_owner`. */
struct owner_budgets {
	uint64_t max_dwarf_bytes;
	GHashTable *by_owner;
};

#define OWNER_BUDGETS(limit) ((struct owner_budgets){limit, g_hash_table_new_full(NULL, NULL, NULL, g_free)})

/* What one open binary has taken from its owner's budget. */
struct budget_share {
	uid_t owner;
	uint64_t bytes;
	bool fell_short; /* the binary lacks its DWARF, or all of its names, because they did not fit */
};

/* These wrap binary__open() and binary__close(). */
struct binary *owner_budgets__open(struct owner_budgets *budgets, struct binary_source source,
				   struct budget_share *share);
void owner_budgets__close(struct owner_budgets *budgets, struct binary *binary, struct budget_share *share);

void owner_budgets__renew_time(struct owner_budgets *budgets);
