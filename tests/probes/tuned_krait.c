/* SPDX-License-Identifier: MIT */
/*
 * krait itself, except that the environment can change two constants which a test could not otherwise reach:
 *
 *   TUNED_FILE_SWEEP_MS      how often the agent releases the files that are out of use
 *   TUNED_WAITS_PER_SECOND   how many waits on each CPU get a stack before they are subsampled; 0 for all
 *
 * The linker sends the session's call of source__open() here.
 */
#include "source/source.h"
#include "util/clock.h"

struct source *__real_source__open(const struct source_options *options, struct processes *processes, GError **error);

struct source *__wrap_source__open(const struct source_options *options, struct processes *processes, GError **error)
{
	const char *sweep_ms = g_getenv("TUNED_FILE_SWEEP_MS"), *waits = g_getenv("TUNED_WAITS_PER_SECOND");
	struct source_options tuned = *options;

	if (sweep_ms)
		tuned.file_sweep_ns = g_ascii_strtoull(sweep_ms, NULL, 10) * NS_PER_MS;
	if (waits)
		tuned.waits_per_second = g_ascii_strtoull(waits, NULL, 10);
	return __real_source__open(&tuned, processes, error);
}
