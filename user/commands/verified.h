/* SPDX-License-Identifier: MIT */
/* How many instructions this kernel's verifier goes through, for each BPF program in each mode. */
#pragma once

#include <stdint.h>

struct verified;

/* Loads the programs once for each mode, and attaches none. Returns NULL after saying what failed. */
struct verified *verified__measure(void);
void verified__free(struct verified *verified);

uint32_t verified__largest(const struct verified *verified);

/* A table, to stdout. */
void verified__print(const struct verified *verified);
