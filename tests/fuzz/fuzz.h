/* SPDX-License-Identifier: MIT */
/* What the fuzz targets share. Each fuzz_NAME.c defines the first two functions. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "native/byte_reader.h"

/* Tries one input. */
void target__run(struct byte_reader input);

/* Called once, before the first input. Passes examples of sound input to fuzz__seed(). */
void target__prepare(void);

/* Puts an input into the directory that --seeds=DIRECTORY names, if there is that option. */
void fuzz__seed(const void *bytes, size_t size);
void fuzz__seed_texts(const char *const *texts); /* ends in NULL */

/* Ends the run as a crash does, so that libFuzzer keeps the input. */
#define check(condition) fuzz__check_sound((condition) ? NULL : "not so: " #condition, G_STRLOC)

/* The same for a function that returns what is wrong, or NULL. */
#define check_sound(fault) fuzz__check_sound(fault, G_STRLOC)

G_GNUC_NORETURN void fuzz__fail(const char *fault, const char *place);

static inline void fuzz__check_sound(const char *fault, const char *place)
{
	if (fault)
		fuzz__fail(fault, place);
}

static inline size_t fuzz__left(const struct byte_reader *input)
{
	return input->end - input->next;
}

/* The rest of the input, as a string to free. */
char *fuzz__text(struct byte_reader input);

/* A file in memory with this content, open at its start. It lasts until the next call. */
int fuzz__file(const void *bytes, size_t size);

/* What krait has said on stderr since the last call, or since the input began. It lasts until the next call. */
const char *fuzz__messages(void);
