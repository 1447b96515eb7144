/* SPDX-License-Identifier: MIT */
/* Turns a finished trace into a profile: stacks with their self time in microseconds, the table, and the timeline. */
#pragma once

#include "collect/call_tree.h"
#include "collect/traced_names.h"
#include "profile/calls.h"

/* The tree must be harvested. It gives up its timeline. */
void call_results__fill(struct profile *profile, struct call_tree *tree, struct traced_names *names,
			const struct call_view *view);
