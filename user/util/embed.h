/* SPDX-License-Identifier: MIT */
#pragma once

/* Declares a string that holds the content of a file. The Makefile sets the assembler's search path. */
#define EMBED(symbol, file)                                                                       \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
	extern const char(symbol)[] __attribute__((visibility("hidden")))
