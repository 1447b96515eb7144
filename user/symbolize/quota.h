/* SPDX-License-Identifier: MIT */
/*
 * Bounds the symbol tables and DWARF that are in memory at once, and the time that naming takes, for each owner of
 * files. Anybody can make many.
 */
#pragma once

#include "symbolize/binary.h"

/* Beyond the most DWARF that one file may have. */
#define QUOTA_BYTES (384u << 20)

struct quota;

/* What one binary has of it. It must stay in place while that is open. */
struct quota_share {
	uid_t owner;
	uint64_t bytes;
	bool fell_short;
	struct binary_source source;
};

/* See binary__open() for the limit. */
struct quota *quota__new(uint64_t max_dwarf_bytes);
void quota__free(struct quota *quota);

/* As binary__open(). If not all fits it leaves out the DWARF, or else all names. */
struct binary *quota__open(struct quota *quota, const struct binary_source *source, struct quota_share *share);
void quota__close(struct quota *quota, struct binary *binary, struct quota_share *share);

void quota__renew_time(struct quota *quota);
