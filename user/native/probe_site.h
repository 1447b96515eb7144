/* SPDX-License-Identifier: MIT */
/*
 * Where in a function a uprobe costs least. The kernel emulates a few kinds of instruction, and single-steps all
 * others at ten times the cost.
 */
#pragma once

#include "native/elf_file.h"

#define PROBED_ARGUMENTS 2

struct probe_site {
	uint64_t address;
	uint8_t argument_registers[PROBED_ARGUMENTS]; /* where the first arguments are there, as DWARF numbers them */
	uint32_t stack_bytes;                         /* between the stack pointer and the return address */
	bool is_emulated;
};

/*
 * The first emulated instruction that provably runs once in each call, with those arguments still in registers; or
 * else the entry. Some kernels emulate a call without updating a process's shadow stack: `avoid_calls` is for those.
 */
struct probe_site probe_site__find(const struct elf_file *file, uint64_t start, uint64_t size, bool avoid_calls);

/* Functions that do nothing and begin with an instruction of either sort, to time a uprobe on. */
void probe_site__emulated_example(void);
void probe_site__stepped_example(void);
