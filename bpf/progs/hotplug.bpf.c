/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tells user space when a CPU comes online, and so needs perf events. That also happens after a suspend. */
#include "bpf/common.h"

/* It holds 4,096 CPU numbers. It is separate from the samples' ring, so that they never wait behind samples. */
RING(hotplug, RINGBUF, 65536);

/* The kernel takes a CPU through many steps. This is the last one on the way up, and the first on the way down. */
SEC("tp_btf/cpuhp_exit")
int on_hotplug(__u64 *arguments)
{
	__u32 cpu = arguments[0], step = arguments[2];

	if (step == bpf_core_enum_value(enum cpuhp_state, CPUHP_AP_ACTIVE))
		bpf_ringbuf_output(&hotplug, &cpu, sizeof(cpu), BPF_RB_FORCE_WAKEUP);
	return 0;
}
