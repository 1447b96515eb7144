/* SPDX-License-Identifier: MIT */
/* All that user space knows of the processor: x86-64. */
#pragma once

#include <elf.h>

#ifndef __x86_64__
#error "krait runs on x86-64 only"
#endif

#define ARCH_RELOCATION_GOT R_X86_64_GLOB_DAT
