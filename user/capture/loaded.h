/* SPDX-License-Identifier: MIT */
/* What the files of this folder share of a capture. */
#pragma once

#include "capture/capture.h"

#include "krait.skel.h"

struct krait_bpf *capture__programs(const struct capture *capture);

/* Before loading: sizes the maps of the uprobes, which are all but empty unless settings.tracing is set. */
int tracing__prepare(struct krait_bpf *bpf);
