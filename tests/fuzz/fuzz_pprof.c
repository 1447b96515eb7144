/* SPDX-License-Identifier: MIT */
/* The input is a pprof profile that is not compressed, so that a small change to it stays small. */
#include <unistd.h>
#include <zlib.h>

#include "../invariants/random_profile.h"
#include "../invariants/stacks.h"
#include "format/pprof.h"
#include "format/wire.h"
#include "import/input.h"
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

/*
 * Adds to a profile what only other profilers write: a function without a kind, an address without a function, a number
 * for a label, and lists that are not packed. Huge numbers need a seed, since no small mutation makes a number longer.
 */
static void seed_foreign(const uint8_t *bytes, size_t size, bool has_huge_numbers)
{
	enum {
		NAMED = 1000,
		UNNAMED
	};
	g_autoptr(GString) file = g_string_new_len((const char *)bytes, (gssize)size);
	size_t outer = wire__begin(file, PROFILE_FUNCTION), inner;

	wire__number(file, PPROF_ID, NAMED);
	wire__number(file, FUNCTION_SYSTEM_NAME, 1);
	wire__end(file, outer);
	for (unsigned id = NAMED; id <= UNNAMED; id++) {
		outer = wire__begin(file, PROFILE_LOCATION);
		wire__number(file, PPROF_ID, id);
		wire__number(file, LOCATION_MAPPING, 1);
		if (id == NAMED) {
			inner = wire__begin(file, LOCATION_LINE);
			wire__number(file, LINE_FUNCTION, NAMED);
			wire__number(file, LINE_NUMBER, has_huge_numbers ? UINT64_MAX : 7);
			wire__end(file, inner);
		}
		wire__end(file, outer);
	}
	outer = wire__begin(file, PROFILE_SAMPLE);
	wire__number(file, SAMPLE_LOCATIONS, NAMED);
	wire__number(file, SAMPLE_LOCATIONS, UNNAMED);
	for (struct wire_field field = {.rest = {bytes, bytes + size}}; wire__next_field(&field);) {
		if (field.number == PROFILE_SAMPLE_TYPE)
			wire__number(file, SAMPLE_VALUES, has_huge_numbers ? INT64_MAX : 1000);
	}
	inner = wire__begin(file, SAMPLE_LABEL);
	wire__number(file, LABEL_KEY, 1);
	wire__number(file, LABEL_NUMBER, 7);
	wire__end(file, inner);
	wire__end(file, outer);
	wire__number(file, PROFILE_PERIOD, has_huge_numbers ? INT64_MAX : 0);
	wire__number(file, PROFILE_TIME, has_huge_numbers ? UINT64_MAX : 0);
	wire__number(file, PROFILE_DURATION, has_huge_numbers ? UINT64_MAX : 0);
	fuzz__seed(file->str, file->len);
}

void target__prepare(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (unsigned i = 0; i < 8; i++) {
		auto_free(profile) *profile = random_profile(random, 1 + i % 2);
		g_autoptr(GBytes) zipped = pprof__encode(profile);
		gzFile file = gzdopen(dup(fuzz__file(g_bytes_get_data(zipped, NULL), g_bytes_get_size(zipped))), "r");
		uint8_t bytes[SEED_BYTES];
		int size = gzread(file, bytes, sizeof(bytes));

		check(size > 0 && size < SEED_BYTES && gzclose(file) == Z_OK);
		fuzz__seed(bytes, size);
		seed_foreign(bytes, size, i % 3 == 0);
	}
}
