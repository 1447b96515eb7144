/* SPDX-License-Identifier: MIT */
/* The processor: x86-64. All else that user space knows of it is in this directory too; see docs/architecture.md. */
#pragma once

#include <elf.h>

#ifndef __x86_64__
#error "krait runs on x86-64 only"
#endif

#define ARCH_RELOCATION_GOT R_X86_64_GLOB_DAT
#define ARCH_RELOCATION_PLT R_X86_64_JUMP_SLOT
#define ARCH_RELOCATION_RELATIVE R_X86_64_RELATIVE /* stands for its addend, as an address in the same file */
