/* SPDX-License-Identifier: MIT */
/* The processor: x86-64. What else user space knows of it is in frame_rules.c and the machine_code files. */
#pragma once

#include <elf.h>

#ifndef __x86_64__
#error "krait runs on x86-64 only"
#endif

#define ARCH_RELOCATION_GOT R_X86_64_GLOB_DAT
#define ARCH_RELOCATION_PLT R_X86_64_JUMP_SLOT
