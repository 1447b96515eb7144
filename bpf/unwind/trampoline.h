/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Under `python -X perf`, CPython calls the eval loop through a trampoline: a few instructions that it copies into
 * anonymous memory for each code object. They have no unwind entry, and their form varies even between patch
 * releases, so they are recognised by their bytes.
 */
#pragma once

#include "bpf/arch/arch.h"

/* The first eight bytes of `push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret`. */
#define TRAMPOLINE_WITH_RBP 0xc35dd1ffe5894855ull
/* The first eight bytes of `sub $8,%rsp; call *%rcx; add $8,%rsp; ret`. */
#define TRAMPOLINE_WITHOUT_RBP 0x8348d1ff08ec8348ull

/* Offsets of instructions in a trampoline. Builds with -fcf-protection put an `endbr64` in front of it. */
#define TRAMPOLINE_ENDBR (-4)
#define TRAMPOLINE_MOV 1
#define TRAMPOLINE_CALL 4
#define TRAMPOLINE_AFTER_CALL 6
#define TRAMPOLINE_RET_WITH_RBP 7
#define TRAMPOLINE_RET_WITHOUT_RBP 10

/* If `instruction` is `offset` bytes into a trampoline, sets the rule that holds there and returns true. */
static __always_inline bool trampoline__matches(const struct target_memory *memory, struct unwind_rule *rule,
						__u64 instruction, int offset)
{
	bool has_pushed = offset > 0 && offset <= TRAMPOLINE_AFTER_CALL;
	__u64 code;

	if (target_memory__read(memory, &code, sizeof(code), instruction - offset) ||
	    (code != TRAMPOLINE_WITH_RBP && code != TRAMPOLINE_WITHOUT_RBP))
		return false;
	*rule = (struct unwind_rule){.kind = RULE_REGISTER,
				     .cfa_register = REGISTER_SP,
				     .cfa_offset = has_pushed ? 16 : 8,
				     .saved[TRACKED_PC] = {.how = SAVED_AT_CFA, .value = -8}};
	if (has_pushed && code == TRAMPOLINE_WITH_RBP)
		rule->saved[TRACKED_FP] = (struct saved_register){.how = SAVED_AT_CFA, .value = -16};
	return true;
}

/*
 * Returns whether the instruction is in a trampoline, and if so sets its rule. A caller can only be just after the
 * call. Trampolines can lie back to back, so the offsets that could also reach into a neighbour are tried last.
 */
static __always_inline bool trampoline__find_rule(const struct target_memory *memory, struct unwind_rule *rule,
						  __u64 instruction, bool is_caller)
{
	if (trampoline__matches(memory, rule, instruction, TRAMPOLINE_AFTER_CALL))
		return true;
	return !is_caller && (trampoline__matches(memory, rule, instruction, 0) ||
			      trampoline__matches(memory, rule, instruction, TRAMPOLINE_MOV) ||
			      trampoline__matches(memory, rule, instruction, TRAMPOLINE_CALL) ||
			      trampoline__matches(memory, rule, instruction, TRAMPOLINE_RET_WITH_RBP) ||
			      trampoline__matches(memory, rule, instruction, TRAMPOLINE_RET_WITHOUT_RBP) ||
			      trampoline__matches(memory, rule, instruction, TRAMPOLINE_ENDBR));
}
