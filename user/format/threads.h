/* SPDX-License-Identifier: MIT */
/* The output of `krait dump`, from a profile that has one labelled stack for each thread. Each is an output_writer. */
#pragma once

#include <stdio.h>

void threads__write_text(const void *profile, FILE *stream);
void threads__write_json(const void *profile, FILE *stream);
