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

#include "calls.h"

struct uprobes;

/* Call it before the program is loaded. */
void uprobes__prepare(struct bpf_program *program);

/* Whether the probes of this program are links, and not perf events. */
bool uprobes__are_links(const struct bpf_program *program);

/* Attaches the program at these offsets of an open file. Returns NULL with errno set. */
struct uprobes *uprobes__attach(const struct bpf_program *program, pid_t pid, int file, const uint64_t *offsets,
				const union probe_cookie *cookies, unsigned count);

/* Returns when the probes are gone. The struct must still be freed. */
void uprobes__detach(struct uprobes *uprobes);

/* Returns at once. The probes are gone a moment later, and at the latest when krait has exited. */
void uprobes__free_later(struct uprobes *uprobes);

/* Measures what a probe costs when its program does nothing, on one of krait's own functions. Returns 0 on failure. */
uint64_t uprobes__time_trap(const struct bpf_program *program, void (*function)(void));
