/* SPDX-License-Identifier: MIT */
/*
 * Reads the stack of a thread that is asleep, without stopping it. The kernel can read only the memory of the task that
 * is running, so this is the BPF programs' own walker and unwinder, built for user space. One can be open at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "records.h"

struct walked_process {
	pid_t thread; /* any that lives */
	uint64_t image;
	const struct interpreter_descriptor *interpreter;
	uint64_t text; /* as in struct process_state */
	struct second_interpreter second;
	bool native;

	void *context;
	void (*on_code)(void *context, const struct code_record *record, size_t size);
	uint32_t (*file_id)(void *context, uint64_t start, uint64_t end); /* of the file that is mapped there */
	bool (*unwind_page)(void *context, const struct unwind_page_key *key, struct unwind_page *page);
};

/* Borrows the process. */
void walker__open(const struct walked_process *process);
void walker__close(void);

/* The sample lasts until the next walk. Whether the thread stayed asleep meanwhile is for the caller to find out. */
const struct sample_record *walker__walk(const struct sleeper_record *sleeper, size_t *size);
