/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "bpf/unwind/generated.h"

#define BLOCK_BYTES 256
#define SEEN_BLOCKS 2048

/* CPython's own JIT makes new code all the time. So a process gets a burst of wake-ups, and then one each second. */
#define WAKEUP_BURST 128
#define WAKEUP_INTERVAL_NS NS_PER_SECOND

/* Hashes of an image, a block's address and its first word. The word changes when other code is put there. */
static __u32 seen_blocks[SEEN_BLOCKS];

__noinline int generated_code__is_new(struct process_state *process, __u64 address, __u64 now)
{
	REQUIRE(process);
	__u64 block = address - address % BLOCK_BYTES, hash = mix(mix(settings.seed, process->image), block), word;
	__u32 *seen = &seen_blocks[hash % SEEN_BLOCKS];

	target_memory__read_word(NULL, &word, block);
	hash = mix(hash, word) >> 32;
	if (*seen == hash || process->wakeups_until_ns > now + WAKEUP_BURST * WAKEUP_INTERVAL_NS)
		return false;
	*seen = hash;
	if (process->wakeups_until_ns < now)
		process->wakeups_until_ns = now;
	process->wakeups_until_ns += WAKEUP_INTERVAL_NS;
	return true;
}
