/* SPDX-License-Identifier: MIT */
/* An instruction with all of its operands, as Capstone decodes it. The destination is the first operand. */
#pragma once

#include <capstone/capstone.h>

#include "arch/arch.h"

struct disassembly {
	struct instruction instruction;
	x86_insn id;
	cs_detail detail;
};

/* Works as arch__decode() does, but is about twenty times slower. */
bool disassembly__next(struct machine_code *code, struct disassembly *result);
