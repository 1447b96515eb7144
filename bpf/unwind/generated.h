/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The names of generated code are in its process, and go when that ends. So user space must not leave a sample in the
 * ring if it has code that was not seen before.
 */
#pragma once

#include "bpf/task/mapping.h"

/* Whether a sample of the current process with this address of generated code should wake user space. */
int generated_code__is_new(struct process_state *process, __u64 address, __u64 now);
