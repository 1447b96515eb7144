/* SPDX-License-Identifier: MIT */
/*
 * Records from a fuzzer's input. They keep to what the BPF programs see to: sizes, bounds and enums. All that a target
 * can influence is free, and so is their order. Their pids are ones that no process can have.
 */
#pragma once

#include "fuzz.h"
#include "source/source.h"

#define MADE_INTERPRETERS 4

/* Returns NULL if the kernel sends no such record with these options. */
GBytes *made_records__next(enum record_type type, const struct source_options *options, struct byte_reader *input);
