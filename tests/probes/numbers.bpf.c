/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

/* Returns 0 if the number fitted into the ring. */
SEC("raw_tp")
int send(struct bpf_raw_tracepoint_args *context)
{
	__u64 number = context->args[0];

	return bpf_ringbuf_output(&ring, &number, sizeof(number), BPF_RB_NO_WAKEUP) != 0;
}
