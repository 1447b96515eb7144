/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

#include "python/interpreter.h"

/* Whether the process has more than its main interpreter now. `text` is where that is loaded. */
bool subinterpreters__exist(pid_t pid, const struct interpreter *interpreter, uint64_t text);
