/* SPDX-License-Identifier: MIT */
/* Deprecated: include proc/service.h. */
#pragma once

#include "proc/service.h"
