/* SPDX-License-Identifier: MIT */
#include "format/wire.h"
#include "unit.h"

static struct wire_input input_of(const char *bytes, size_t size)
{
	return (struct wire_input){(const uint8_t *)bytes, (const uint8_t *)bytes + size};
}

TEST(a_nested_message_gets_its_length_whatever_bytes_that_takes)
{
	static const size_t sizes[] = {0, 1, 127, 128, 16383, 16384, 1 << 21};

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		g_autoptr(GString) nested = g_string_new(NULL), direct = g_string_new(NULL);
		g_autofree char *content = g_strnfill(sizes[i], 'x');
		size_t start = wire__begin(nested, 1001);
		struct wire_input read;

		g_string_append(nested, content);
		wire__end(nested, start);
		wire__text(direct, 1001, content);
		assert_true(g_string_equal(nested, direct));
		read = wire__find(input_of(nested->str, nested->len), 1001).content;
		assert_int_equal(read.end - read.next, sizes[i]);
	}
}

TEST(a_message_that_is_cut_within_a_field_leaves_input_over)
{
	/* These are fields 1 to 4: the varint 300, the text "ab", a fixed32 and a fixed64. */
	static const char message[] = "\x08\xac\x02\x12\x02"
				      "ab\x1dwxyz\x21stuvwxyz";

	assert_int_equal(wire__find(input_of(message, sizeof(message) - 1), 1).value, 300);
	for (size_t size = 0; size < sizeof(message); size++) {
		struct wire_field field = {.rest = input_of(message, size)};

		while (wire__next_field(&field))
			continue;
		assert_int_equal(field.rest.next == field.rest.end,
				 size == 0 || size == 3 || size == 7 || size == 12 || size == 21);
	}
}
