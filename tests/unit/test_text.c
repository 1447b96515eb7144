/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "util/text.h"

TEST(valid_utf8_is_kept)
{
	assert_text(text__from_string("größe 函数 🐍 a\\b"), "größe 函数 🐍 a\\b");
}

TEST(invalid_bytes_are_spelled_out)
{
	assert_text(text__from_string("a\xff\xc3"), "a\\xff\\xc3");
	assert_text(text__from_string("\xc0\xaf"), "\\xc0\\xaf");
	assert_text(text__from_string("\xed\xa0\x80"), "\\xed\\xa0\\x80");
	assert_text(text__from_bytes("a\0b", 3), "a\\x00b");
}

TEST(controls_are_spelled_out)
{
	assert_text(text__from_string("\t\n\x1b\x7f\xc2\x9b\xe2\x80\xa8"), "\\x09\\x0a\\x1b\\x7f\\x9b\\u2028");
}

TEST(code_points_of_every_width)
{
	const uint32_t wide[] = {0x1f40d, 0x110000, 0xdcff, 0x202e};

	assert_text(text__from_code_points("caf\xe9", 4, 1), "café");
	assert_text(text__from_code_points((uint16_t[]){0x51fd, 'x'}, 4, 2), "函x");
	assert_text(text__from_code_points(wide, sizeof(wide), 4), "🐍\\U00110000\\udcff\\u202e");
	assert_text(text__from_code_points(wide, 7, 4), "🐍");
}
