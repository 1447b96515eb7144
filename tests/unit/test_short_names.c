/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "profile/short_names.h"

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

static char *short_text(const char *name)
{
	return function__short_text(&(struct function){.kind = KIND_NATIVE, .name = name, .file = ""}, 0);
}

static char *without_hash(const char *name)
{
	char *text = short_text(name), *hash = g_strrstr(text, " #");

	assert_non_null(hash);
	*hash = '\0';
	return text;
}

TEST(a_name_that_fits_is_whole)
{
	assert_text(short_text("std::vector<std::pair<int, long> >::push_back"),
		    "std::vector<std::pair<int, long> >::push_back");
}

TEST(the_deepest_arguments_go_first)
{
	assert_text(without_hash("std::map<" STRING ", " STRING " >::find"),
		    "std::map<std::__cxx11::basic_string<...>, std::__cxx11::basic_string<...> >::find");
	assert_text(without_hash("std::tuple<" STRING ", " STRING ", " STRING " >::swap"), "std::tuple<...>::swap");
}

TEST(operators_and_arrows_are_no_brackets)
{
	assert_text(without_hash("std::operator<< <" STRING ", " STRING ", " STRING " >"), "std::operator<< <...>");
	assert_text(without_hash("Less<fn(u8) -> u8, " STRING ", " STRING ", " STRING " >::operator()"),
		    "Less<...>::operator()");
}

TEST(a_rust_method_keeps_its_type_and_trait)
{
	assert_text(
		without_hash("<core::iter::adapters::map::Map<core::slice::iter::Iter<polars_core::series::Series>, "
			     "polars_ops::join::{closure#0}> as core::iter::traits::iterator::Iterator>::fold"),
		"<core::iter::adapters::map::Map<...> as core::iter::traits::iterator::Iterator>::fold");
}

TEST(functions_that_differ_only_in_what_is_left_out_read_differently)
{
	g_autofree char *first = short_text("f<" STRING ", " STRING ", " STRING ", int>");
	g_autofree char *second = short_text("f<" STRING ", " STRING ", " STRING ", long>");

	assert_true(g_str_has_prefix(first, "f<...> #") && g_str_has_prefix(second, "f<...> #"));
	assert_string_not_equal(first, second);
}

TEST(any_name_ends_up_short_and_valid)
{
	static const char *const pieces[] = {"é", "<", ">", "(", "a::", "<impl ", "operator<"};

	for (size_t i = 0; i < G_N_ELEMENTS(pieces); i++) {
		g_autoptr(GString) name = g_string_new(NULL);
		g_autofree char *text = NULL;

		while (name->len < 2000)
			g_string_append(name, pieces[i]);
		text = short_text(name->str);
		assert_true(g_utf8_validate(text, -1, NULL));
		assert_in_range(g_utf8_strlen(text, -1), 10, 100);
	}
}
