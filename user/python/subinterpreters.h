/* SPDX-License-Identifier: MIT */
/* Deprecated: include python/remote_script.h. */
#pragma once

#include "python/remote_script.h"

#define subinterpreters__exist remote_script__misses_interpreters
