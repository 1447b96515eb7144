/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Never attached. User space runs it to have the kernel name one of its own addresses. That spares reading all of
 * /proc/kallsyms, knows modules that were loaded since, and works where kptr_restrict hides the addresses there.
 */
#include "bpf/common.h"

char kernel_symbol[MAX_FILE_NAME_BYTES] = {};

SEC("raw_tp")
int name_kernel_address(struct bpf_raw_tracepoint_args *context)
{
	static const char format[] = "%ps";
	__u64 address = context->args[0];

	return bpf_snprintf(kernel_symbol, sizeof(kernel_symbol), format, &address, sizeof(address)) <= 0;
}
