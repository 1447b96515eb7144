/* SPDX-License-Identifier: MIT */
/* Formats a row of a table. Percentages are of the profile's duration, so 100 is one thread that was always busy. */
#pragma once

#include "top/view.h"

/* What decides which columns a table has. */
struct columns {
	const struct profile *profile;
	enum pane pane;
	bool gil_only;  /* the profile has only the samples that held the GIL */
	unsigned width; /* of the terminal; a narrow one has fewer columns */
};

/* Returns the row's numbers, or the columns' titles if `row` is NULL, followed by `name`. Free it with g_free(). */
char *columns__line(const struct columns *columns, const struct row *row, const char *name);

/* Returns a time such as "0.25s", "12.3s", "4m05s" or "2h07m". Free it with g_free(). */
char *columns__time(uint64_t ns);
