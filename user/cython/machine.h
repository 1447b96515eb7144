/* SPDX-License-Identifier: MIT */
/* All that the naming of Cython functions needs to know of the processor. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum step_kind {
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
struct step {
	uint64_t address;
	uint64_t target;
	enum step_kind kind;
};

/* Returns the instruction's length, or 0 if there is no valid one. */
size_t machine__decode(const uint8_t *bytes, size_t size, uint64_t address, struct step *step);

/* Whether a relocation of this type stands for its addend, as an address in the same file. */
bool machine__is_relative(uint32_t relocation_type);
