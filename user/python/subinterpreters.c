/* SPDX-License-Identifier: MIT */
#include "python/subinterpreters.h"

#include "proc/procfs.h"

/* Returns 0 if it cannot be read. */
static uint64_t pointer_at(pid_t pid, uint64_t address)
{
	uint64_t pointer;

	return procfs__read_memory(pid, address, &pointer, sizeof(pointer)) ? pointer : 0;
}

bool subinterpreters__exist(pid_t pid, const struct interpreter *interpreter, uint64_t text)
{
	const struct interpreter_info *descriptor = &interpreter->descriptor;
	uint64_t runtime = text + descriptor->runtime, newest;

	if (descriptor->runtime_is_indirect)
		runtime = pointer_at(pid, runtime);
	newest = pointer_at(pid, runtime + descriptor->layout.runtime_interpreters);
	return newest && pointer_at(pid, newest + descriptor->layout.interpreter_next);
}
