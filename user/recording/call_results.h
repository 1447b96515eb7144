/* SPDX-License-Identifier: MIT */
/* Turns a finished trace into a profile: stacks with their self time in microseconds, the table, and the timeline. */
#pragma once

#include "profile/calls.h"
#include "recording/call_tree.h"
#include "recording/traced_names.h"

/* The tree must be harvested. It gives up its timeline. */
void call_results__fill(struct profile *profile, struct call_tree *tree, struct traced_names *names,
			const struct call_view *view);
