/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

SEC("uprobe")
int nothing(void)
{
	return 0;
}
