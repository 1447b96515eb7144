/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The variables that several files share. The headers that declare them say what they are. */
#include "bpf/common.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings = {};

__u64 stopped_ns = 0;
__u64 native_files_epoch = 0;
