/* SPDX-License-Identifier: MIT */
/* The work of `krait report`: reads its inputs, sums them up on stderr, and writes the profile or the comparison. */
#pragma once

#include "import/archive.h"
#include "output/destinations.h"
#include "report/report_sources.h"

/* The files and the time range of the profile, or of the base that it is compared with. */
struct report_input {
	const char *const *paths;
	struct archive_query query; /* without callbacks */
	struct table_options tables;
	const struct report_sources *sources; /* NULL unless source text is to be embedded */
	bool is_base;
};

/* For two inputs from the same files: where only one range has a bound between them, the other gets it too. */
bool report_input__divide(struct report_input *now, struct report_input *base, GError **error);

/* Fails if the range ends before it begins. */
bool report_input__check_range(const struct report_input *input, GError **error);

/* Names on stderr the files that are left out, and sums up the others. Fails if there are no samples. */
struct profile *report_input__read(const struct report_input *input, GError **error);

/* `base` may be NULL. Returns the exit status. If an output fails, that has been printed and `error` is not set. */
int report__write(struct destinations *destinations, struct report_input *now, const struct report_input *base,
		  enum basis basis, GError **error);
