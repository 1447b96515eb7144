/* SPDX-License-Identifier: MIT */
/* A library's control flow: its machine code, reduced to the instructions that load an address or transfer control. */
#pragma once

#include "arch/arch.h"
#include "native/constants.h"

#define MAX_MARKS 64

/* The code of one unwind entry: a function, or the cold part that the compiler split off from one. */
struct code_part {
	struct address_range range;
	unsigned first_instruction;
	unsigned end_instruction;
	unsigned function; /* the index of the part at which its function is entered */
	bool is_entry;     /* it is called, or its address is taken */
};

/* An instruction that reads a constant pointer is recorded as loading the address that it points to. */
struct flow {
	GArray *parts;        /* of struct code_part, in order */
	GArray *instructions; /* of struct instruction, in order */
	unsigned *visited_by; /* for each instruction, the last search that reached it */
	unsigned search;
	size_t visits_left; /* for all searches together */
};

/* The result is empty if the library has too much code, since a function that lacks a part could get a wrong name. */
struct flow flow__read(const struct elf_file *file, const GArray *ranges, const struct constants *constants);
void flow__clear(struct flow *flow);

#define flow__part(flow, index) (&g_array_index((flow)->parts, struct code_part, index))
#define flow__instruction(flow, index) (&g_array_index((flow)->instructions, struct instruction, index))

/* Returns the part that starts exactly at the address, or NULL. */
struct code_part *flow__part_at(const struct flow *flow, uint64_t address);

/* An instruction that loads an address, with a label. A function's labels count up from 0, below MAX_MARKS. */
struct mark {
	uint64_t address;
	unsigned number;
};

/* Takes a function's marks, in order. Returns the number that comes last on the paths out of it, or -1 if in doubt. */
int flow__last_mark(struct flow *flow, unsigned function, const GArray *marks);
