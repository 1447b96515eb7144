/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "native/machine_step.h"

#define ADDRESS 0x100000
#define MOST_BYTES 15

static void assert_as_by_zydis(const uint8_t bytes[MOST_BYTES])
{
	struct machine_step quick, full;
	size_t length = machine_step__decode_fully(bytes, MOST_BYTES, ADDRESS, &full);

	assert_int_equal(machine_step__decode(bytes, MOST_BYTES, ADDRESS, &quick), length);
	if (!length)
		return;
	assert_int_equal(quick.address, ADDRESS);
	assert_int_equal(quick.kind, full.kind);
	if (full.kind != STEP_OTHER && full.kind != STEP_RETURN && full.kind != STEP_STOP)
		assert_int_equal(quick.target, full.target);
}

TEST(every_opcode_and_addressing_mode_is_decoded_as_zydis_does)
{
	static const char *const starts[] = {"", "\x0f", "\x41", "\x48", "\x4f", "\x44\x0f", "\x48\x0f", "\x66"};
	/* As a SIB byte, the first has a base register and the second may have none. */
	static const uint8_t tails[][4] = {{0x24, 0x02, 0x03, 0x04}, {0xe5, 0xfe, 0xff, 0xff}};

	for (size_t i = 0; i < G_N_ELEMENTS(starts) * G_N_ELEMENTS(tails); i++) {
		const char *start = starts[i / G_N_ELEMENTS(tails)];
		size_t at = strlen(start);
		uint8_t bytes[MOST_BYTES];

		memset(bytes, 0x91, sizeof(bytes));
		memcpy(bytes, start, at + 1);
		memcpy(bytes + at + 2, tails[i % G_N_ELEMENTS(tails)], sizeof(tails[0]));
		for (unsigned pair = 0; pair <= UINT16_MAX; pair++) {
			bytes[at] = pair >> 8;
			bytes[at + 1] = pair;
			assert_as_by_zydis(bytes);
		}
	}
}

TEST(an_instruction_that_is_cut_short_is_none)
{
	static const uint8_t call[] = {0xe8, 0xfb, 0xff, 0xff, 0xff};
	struct machine_step step;

	assert_int_equal(machine_step__decode(call, sizeof(call) - 1, ADDRESS, &step), 0);
	assert_int_equal(machine_step__decode(call, sizeof(call), ADDRESS, &step), sizeof(call));
	assert_int_equal(step.kind, STEP_CALL);
	assert_int_equal(step.target, ADDRESS);
}
