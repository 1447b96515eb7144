/* SPDX-License-Identifier: MIT */
/* What the files of this directory share of a capture. */
#pragma once

#include <glib.h>

#include "source/bpf/capture.h"

#include "krait.skel.h"

struct krait_bpf *capture__programs(const struct capture *capture);

/* These return 0 or a negative errno. */

/* Runs an iterator program on every task in krait's pid namespace, and appends what it writes. */
int capture__visit_tasks(const struct bpf_program *program, GByteArray *output);

/* Runs a program that is not attached, in this thread. */
int capture__ask(const struct bpf_program *program, uint64_t argument);

/* Before loading: sizes the maps of the uprobes, which are all but empty unless settings.tracing is set. */
int tracing__prepare(struct krait_bpf *bpf);
