/* SPDX-License-Identifier: MIT */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether the text consists of Python identifiers with dots between them, like "shop.ledger.Book". */
static inline bool dotted_name__is_valid(const char *name)
{
	bool at_start = true;

	for (; *name; name++) {
		bool is_letter = g_ascii_isalpha(*name) || *name == '_' || *name & 0x80;

		if (!is_letter && (at_start || (*name != '.' && !g_ascii_isdigit(*name))))
			return false;
		at_start = *name == '.';
	}
	return !at_start;
}
