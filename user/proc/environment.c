/* SPDX-License-Identifier: MIT */
#include "proc/environment.h"
