/* SPDX-License-Identifier: MIT */
/*
 * Uprobes that exist in one process only. Where the kernel has it, one link holds them all. Before Linux 6.10 each is
 * a perf event, which takes about a tenth of a second to close.
 */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct uprobes;

/* Call it before the program is loaded. */
void uprobes__prepare(struct bpf_program *program);

/* Or else perf events. */
bool uprobes__are_links(const struct bpf_program *program);

/* At these offsets of an open file. Returns NULL with errno set. */
struct uprobes *uprobes__attach(const struct bpf_program *program, pid_t pid, int file, const uint64_t *offsets,
				const uint64_t *cookies, unsigned count);

/* Returns at once. The probes are gone a moment later, and at the latest when krait has exited. */
void uprobes__detach(struct uprobes *uprobes);

/* Returns when they are gone. */
void uprobes__detach_now(struct uprobes *uprobes);
