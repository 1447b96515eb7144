/* SPDX-License-Identifier: MIT */
/* A row as a line of text. A percentage is of the profile's duration, so 100 is one thread for all of that. */
#pragma once

#include "top/view.h"

struct columns {
	const struct profile *profile;
	enum pane pane;
	bool gil_only;  /* the samples are only those that hold the GIL */
	unsigned width; /* of the terminal; a narrow one has fewer columns */
};

/* Free these with g_free(). The name comes last, and is not cut. */
char *columns__heading(const struct columns *columns, const char *name);
char *columns__row(const struct columns *columns, const struct row *row);

/* As "0.25s", "12.3s", "4m05s" or "2h07m". */
char *columns__time(uint64_t ns);
