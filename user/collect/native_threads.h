/* SPDX-License-Identifier: MIT */
/*
 * Recognises the samples of threads that a native library runs, and tells which library that is. It reads no symbols,
 * so it is fast enough for each sample as it arrives.
 */
#pragma once

#include "records.h"
#include "targets/libraries.h"

/* How a Python thread's stack relates to a library. */
enum position {
	POSITION_UNKNOWN, /* Frames are missing, or the library has called back into the interpreter. */
	POSITION_OUTSIDE,
	POSITION_INSIDE, /* The call that the innermost Python frame makes is in the library. */
};

struct native_threads;

/* Borrows `libraries`. */
struct native_threads *native_threads__new(const struct libraries *libraries);
void native_threads__free(struct native_threads *threads);

/* Whether the sample is of a thread other than the main one, and has no frame of Python or of the interpreter. */
bool native_threads__include(struct native_threads *threads, const struct sample_record *sample);

/*
 * Returns the file of the outermost frame beyond the C and C++ runtimes, or FILE_UNKNOWN. If the stack is whole, that
 * library started the thread.
 */
uint32_t native_threads__outermost_library(struct native_threads *threads, const struct sample_record *sample);

enum position native_threads__position(struct native_threads *threads, const struct sample_record *sample,
				       uint32_t library);

/* Returns a marker such as "[thread polars-* of _polars_runtime]", to free. A pool's threads get the same one. */
char *native_threads__name(const struct native_threads *threads, const struct sample_record *sample, uint32_t library);

/* Forgets the files that are gone. */
void native_threads__trim(struct native_threads *threads);

static inline const struct native_frame *native_frames_of(const struct sample_record *sample)
{
	const struct python_frame *python = (const struct python_frame *)(sample + 1);

	return (const struct native_frame *)((const uint64_t *)(python + sample->python_depth) + sample->kernel_depth);
}

/* Whether the native frames reach the root with no guess in between. */
bool native_frames_are_whole(const struct sample_record *sample);
