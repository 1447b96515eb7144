/* SPDX-License-Identifier: MIT */
#include "proc/container.h"
