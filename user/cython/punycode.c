/* SPDX-License-Identifier: MIT */
#include "cython/punycode.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define BASE 36
#define MIN_THRESHOLD 1
#define MAX_THRESHOLD 26
#define SKEW 38
#define FIRST_DAMPING 700
#define FIRST_BIAS 72
#define FIRST_CHARACTER 0x80
#define LAST_CHARACTER 0x10ffff

static bool read_number(const char **text, int bias, uint64_t *number)
{
	uint64_t weight = 1;

	*number = 0;
	for (int k = BASE; weight <= UINT32_MAX; k += BASE) {
		int threshold = CLAMP(k - bias, MIN_THRESHOLD, MAX_THRESHOLD);
		char letter = *(*text)++;
		int digit = g_ascii_islower(letter) ? letter - 'a' : letter - '0' + 26;

		if (!g_ascii_islower(letter) && !g_ascii_isdigit(letter))
			return false;
		*number += digit * weight;
		if (digit < threshold)
			return true;
		weight *= BASE - threshold;
	}
	return false;
}

static int next_bias(uint64_t delta, unsigned length, bool is_first)
{
	int bias = 0;

	delta /= is_first ? FIRST_DAMPING : 2;
	delta += delta / length;
	for (; delta > (BASE - MIN_THRESHOLD) * MAX_THRESHOLD / 2; bias += BASE)
		delta /= BASE - MIN_THRESHOLD;
	return bias + (int)(BASE * delta / (delta + SKEW));
}

char *punycode__decode(const char *text)
{
	g_autoptr(GArray) characters = g_array_new(TRUE, FALSE, sizeof(gunichar));
	const char *delimiter = strrchr(text, '_');
	uint64_t code = FIRST_CHARACTER, position = 0;
	int bias = FIRST_BIAS;

	if (!delimiter || !g_str_is_ascii(text))
		return NULL;
	for (; text < delimiter; text++)
		g_array_append_vals(characters, &(gunichar){(unsigned char)*text}, 1);
	for (text++; *text; position++) {
		bool is_first = text == delimiter + 1;
		unsigned length = characters->len + 1;
		uint64_t delta;

		if (!read_number(&text, bias, &delta))
			return NULL;
		bias = next_bias(delta, length, is_first);
		code += (position + delta) / length;
		position = (position + delta) % length;
		if (code > LAST_CHARACTER || !g_unichar_validate(code))
			return NULL;
		g_array_insert_vals(characters, position, &(gunichar){code}, 1);
	}
	return g_ucs4_to_utf8((gunichar *)characters->data, characters->len, NULL, NULL, NULL);
}
