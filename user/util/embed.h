/* SPDX-License-Identifier: MIT */
#pragma once

/* Declares a string with the content of a file. The Makefile gives the assembler the directories to look in. */
#define EMBED(symbol, file)                                                                       \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
	extern const char(symbol)[] __attribute__((visibility("hidden")))
