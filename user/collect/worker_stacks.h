/* SPDX-License-Identifier: MIT */
/* Names a worker's sample: under its caller and [worker threads], or else under its thread and library. */
#pragma once

#include "collect/workers.h"
#include "stack/stack.h"

/* As stack__intern(), for a sample whose Python frames are those that workers__examine() has added. */
uint32_t worker_stacks__intern(const struct collection *collection, const struct worker *worker,
			       const struct stack_namer *namer, const struct raw_stack *raw, uint32_t root,
			       uint64_t count);
