/* SPDX-License-Identifier: MIT */
#pragma once

/* Orders two numbers as strcmp() orders strings. Subtracting them could overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
