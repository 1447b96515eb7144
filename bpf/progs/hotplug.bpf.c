/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells user space of a CPU that has come online, and so needs perf events. Waking from a suspend does that too. */
#include "bpf/common.h"

/* It holds 4,096 records. */
#define HOTPLUG_RING_BYTES 65536

/* Of CPUs' numbers. It is apart from the samples' ring, so that the news waits for nothing. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, HOTPLUG_RING_BYTES);
} hotplug SEC(".maps");

/* The kernel takes a CPU through many steps. This is the last one on the way up, and the first on the way down. */
SEC("tp_btf/cpuhp_exit")
int on_hotplug(__u64 *arguments)
{
	__u32 cpu = arguments[0], step = arguments[2];

	if (step == bpf_core_enum_value(enum cpuhp_state, CPUHP_AP_ACTIVE))
		bpf_ringbuf_output(&hotplug, &cpu, sizeof(cpu), BPF_RB_FORCE_WAKEUP);
	return 0;
}
