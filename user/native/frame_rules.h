/* SPDX-License-Identifier: MIT */
/* Interprets the call frame instructions of an .eh_frame entry, and gives an unwind rule for each range of its code. */
#pragma once

#include "native/eh_frame.h"
#include "unwind_table.h"

/* A rule holds from `start` up to the next rule or the entry's end. Equal rules are equal byte for byte. */
typedef void rule_handler(void *context, uint64_t start, const struct unwind_rule *rule);

/* Returns false if the instructions are malformed. From there on, the rule is RULE_UNSUPPORTED. */
bool frame_rules__run(const struct frame_entry *entry, rule_handler *handler, void *context);
