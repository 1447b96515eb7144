/* SPDX-License-Identifier: MIT */
/* Runs the little program that an .eh_frame entry holds, and gives the unwind rule for each stretch of its code. */
#pragma once

#include "native/eh_frame.h"
#include "unwind_table.h"

/* The rule holds from `start` up to the next call's, or the entry's end. Equal rules are equal byte for byte. */
typedef void rule_handler(void *context, uint64_t start, const struct unwind_rule *rule);

/* Returns false if the program is malformed. From there on, the rule is RULE_UNSUPPORTED. */
bool frame_rules__run(const struct frame_entry *entry, rule_handler *handler, void *context);
