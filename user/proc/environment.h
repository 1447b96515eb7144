/* SPDX-License-Identifier: MIT */
/* Deprecated: include proc/procfs.h. */
#pragma once

#include "proc/procfs.h"

#define environment__find procfs__find_variable
#define environment__read procfs__getenv
