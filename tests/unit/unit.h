/* SPDX-License-Identifier: MIT */
#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void unit__add(struct CMUnitTest test);

/* Defines a test and registers it. */
#define TEST(name)                                                     \
	static void name(void **state);                                \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		unit__add((struct CMUnitTest)cmocka_unit_test(name));  \
	}                                                              \
	static void name(G_GNUC_UNUSED void **state)

/* Takes a string that must be freed. */
#define assert_text(made, expected)                     \
	do {                                            \
		g_autofree char *text_ = (made);        \
		assert_non_null(text_);                 \
		assert_string_equal(text_, (expected)); \
	} while (0)
