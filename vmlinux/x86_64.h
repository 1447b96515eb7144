/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The kernel types that differ between architectures. See kernel.h. */
#pragma once

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	unsigned long ip;
	unsigned long sp;
};

struct thread_struct {
	unsigned long fsbase;
};

#pragma clang attribute pop
