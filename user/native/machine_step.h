/* SPDX-License-Identifier: MIT */
/* An instruction, reduced to the address that it loads or to where control goes. Faster than a struct decoder. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum machine_step_kind {
	STEP_OTHER,
	STEP_LOAD, /* puts the target's address in a register */
	STEP_READ, /* puts the word at the target in a register */
	STEP_CALL,
	STEP_JUMP,
	STEP_BRANCH, /* a jump with a condition */
	STEP_RETURN,
	STEP_STOP, /* a trap, or a jump to somewhere unknown */
};

/* What one instruction does. */
struct machine_step {
	uint64_t address;
	uint64_t target; /* meaningless unless the kind has one */
	enum machine_step_kind kind;
};

/* Returns the instruction's length, or 0 if there is no valid one. */
size_t machine_step__decode(const uint8_t *bytes, size_t size, uint64_t address, struct machine_step *step);

/* The same, all by Zydis, which is much slower over the common instructions. */
size_t machine_step__decode_fully(const uint8_t *bytes, size_t size, uint64_t address, struct machine_step *step);
