/* SPDX-License-Identifier: MIT */
/* The input is a pprof profile that is not compressed, so that a small change to it stays small. */
#include <unistd.h>
#include <zlib.h>

#include "../invariants/random_profile.h"
#include "../invariants/stacks.h"
#include "import/input.h"
#include "pprof.pb-c.h"
#include "saved_profile.h"

#define SEED_BYTES 4096

void target__run(struct byte_reader input)
{
	struct profile *profile = profile__new();
	GError *error = NULL;

	if (!pprof__read(profile, input.next, fuzz__left(&input), &error))
		g_clear_pointer(&profile, profile__free);
	saved_profile__check(profile, error);
}

/* As other profilers write it: no kinds of frame, a number for a label, an address without a function. */
static void seed_foreign(const uint8_t *bytes, size_t size, bool has_huge_numbers)
{
	Pprof__Profile *file = pprof__profile__unpack(NULL, size, bytes);
	uint8_t packed[SEED_BYTES];

	for (size_t i = 0; i < file->n_functions; i++)
		file->functions[i]->kind = 0;
	for (size_t i = 0; i < file->samples[0]->n_labels; i++) {
		file->samples[0]->labels[i]->text = 0;
		file->samples[0]->labels[i]->number = 7;
	}
	/* No small change makes a number longer, since the lengths around it would have to change too. */
	if (has_huge_numbers) {
		file->period = file->samples[0]->values[file->samples[0]->n_values - 1] = INT64_MAX;
		file->locations[1]->lines[0]->line = file->time_ns = file->duration_ns = -1;
	}
	file->locations[0]->n_lines--;
	fuzz__seed(packed, pprof__profile__pack(file, packed));
	file->locations[0]->n_lines++;
	pprof__profile__free_unpacked(file, NULL);
}

void target__prepare(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (unsigned i = 0; i < 8; i++) {
		auto_free_profile struct profile *profile = random_profile(random, 1 + i % 2);
		g_autoptr(GBytes) zipped = pprof__encode(profile);
		gzFile file = gzdopen(dup(fuzz__file(g_bytes_get_data(zipped, NULL), g_bytes_get_size(zipped))), "r");
		uint8_t bytes[SEED_BYTES];
		int size = gzread(file, bytes, sizeof(bytes));

		check(size > 0 && size < SEED_BYTES && gzclose(file) == Z_OK);
		fuzz__seed(bytes, size);
		seed_foreign(bytes, size, i % 3 == 0);
	}
}
