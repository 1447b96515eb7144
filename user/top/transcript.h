/* SPDX-License-Identifier: MIT */
/* Keeps the last lines that were written to a descriptor, so that they stay off the screen. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct transcript;

/* Returns NULL after saying what failed. */
struct transcript *transcript__new(void);

/* Prints the lines that it has to stderr first. */
void transcript__close(struct transcript *transcript);

/* Where to write. It is a terminal of its own if the system has one, so that a program does not hold lines back. */
int transcript__fd(const struct transcript *transcript);

/* Starts the thread that reads, without which a writer would soon wait. */
void transcript__listen(struct transcript *transcript);

/* How many lines were ever ended. */
uint64_t transcript__count(struct transcript *transcript);

/* Appends the lines that it has, as harmless text for the array to free. */
void transcript__copy(struct transcript *transcript, GPtrArray *lines);
