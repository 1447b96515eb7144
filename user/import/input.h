/* SPDX-License-Identifier: MIT */
/*
 * Reads saved profiles: pprof and folded, from krait or from other tools. The files are untrusted. Nothing here
 * prints or keeps state, so any thread may call it. An error says what is wrong, without the file's name.
 */
#pragma once

#include "profile/profile.h"

#define MAX_INPUT_MIB 256     /* of a file, once it is decompressed */
#define MAX_UNPACKED_MIB 1024 /* of memory, for a pprof file's messages */
#define MAX_LINE_MIB 4
#define MAX_INPUT_DEPTH 16384
#define MAX_INPUT_NODES (16u << 20)
#define MIB ((size_t)1 << 20)

/* For a sample whose stack is empty. */
#define MARKER_NO_STACK "[no stack]"

#define INPUT_ERROR g_quark_from_static_string("krait-input")

enum input_error {
	INPUT_DAMAGED,
	INPUT_UNREADABLE, /* read() failed, and may succeed another time */
};

/* Sets the error, and is false. */
#define input__refuse(error, ...) (g_set_error(error, INPUT_ERROR, INPUT_DAMAGED, __VA_ARGS__), false)

/*
 * Tells the format, and whether it is gzipped, from the content. Reads to the end of `fd`, and leaves it open. The
 * result's title and host may be NULL. Returns NULL with `error` set unless all of the file is sound. An error
 * that is not of the domain INPUT_ERROR is no fault of the file, but a lack of descriptors or memory.
 */
struct profile *input__read(int fd, GError **error);

/* These fill a new profile, which is of no use if they return false. The text ends in a NUL, and is overwritten. */
bool pprof__read(struct profile *profile, const uint8_t *bytes, size_t size, GError **error);
bool folded__read(struct profile *profile, char *text, GError **error);

/* For the readers. Refuses a stack of that depth, or a value of that size, if it takes the profile past a limit. */
bool input__check_limits(const struct profile *profile, size_t depth, uint64_t value, GError **error);
