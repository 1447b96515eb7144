/* SPDX-License-Identifier: MIT */
/* The part of a JIT compiler that keeps GDB's list. generating.py makes the code and the objects. */
#include <stdint.h>

struct entry {
	struct entry *next, *previous;
	const void *object;
	uint64_t size;
};

/* It is hidden, as it is in llvmlite, so only .symtab has it. */
__attribute__((visibility("hidden"))) struct {
	uint32_t version, action;
	struct entry *relevant, *first;
} __jit_debug_descriptor = {.version = 1};

static struct entry only;

/* The list has one entry, which is always at the same address. */
void register_object(const void *object, uint64_t size)
{
	only = (struct entry){.object = object, .size = size};
	__jit_debug_descriptor.first = __jit_debug_descriptor.relevant = &only;
}

void tie_list_into_a_loop(void)
{
	only.next = &only;
}
