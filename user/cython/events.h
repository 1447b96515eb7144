/* SPDX-License-Identifier: MIT */
/* The interpreter's functions through which a module that was built with profile=True reports its calls. */
#pragma once

#include "calls.h"
#include "native/elf_file.h"

struct event_sites {
	uint64_t offsets[EVENT_KINDS]; /* in the file */
	union probe_cookie cookies[EVENT_KINDS];
	bool are_emulated; /* the kernel emulates all of them; see arch/arch.h */
};

/* Finds where to put their uprobes. Returns false if the interpreter's file does not export them all. */
bool events__find_sites(const struct elf_file *file, bool avoid_calls, struct event_sites *sites);

bool events__are_fired_by(const struct elf_file *module);
