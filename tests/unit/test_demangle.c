/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "native/demangle.h"
#include "proc/helpers.h"

static void start_helpers(void)
{
	static bool have_started;

	if (!have_started)
		assert_true(helpers__init(NULL));
	have_started = true;
}

static char *name_of(const char *symbol)
{
	start_helpers();
	return demangle(symbol, &(unsigned){0}, &(struct budget){0});
}

TEST(cxx_without_parameters)
{
	assert_text(name_of("_ZN8greenlet12UserGreenlet13g_initialstubEPv"), "greenlet::UserGreenlet::g_initialstub");
	assert_text(name_of("_ZN4shop4BookIiE7balanceEv.isra.0.cold"), "shop::Book<int>::balance");
}

TEST(rust_in_both_schemes)
{
	assert_text(name_of("_ZN4shop6ledger13Book$LT$T$GT$7balance17h0123456789abcdefE.llvm.42"),
		    "shop::ledger::Book<T>::balance");
	assert_text(name_of("_RNvNtCs1234_4shop6ledger7balance"), "shop::ledger::balance");
}

TEST(c_loses_only_versions_and_the_suffixes_of_copies)
{
	assert_text(name_of("memcpy@@GLIBC_2.14"), "memcpy");
	assert_text(name_of("list_sort.constprop.0.part.1"), "list_sort");
	assert_text(name_of("runtime.main"), "runtime.main");
	assert_text(name_of("_Znot\x1b"), "_Znot\\x1b");
}

/* Each parameter of the template doubles the length of the name. */
TEST(a_name_that_would_be_endless_stays_mangled)
{
	g_autoptr(GString) symbol = g_string_new("_Z1fI1aI1bE");
	unsigned timeouts = 0;

	for (int previous = '2'; previous < 'Z'; previous = previous == '9' ? 'A' : previous + 1)
		g_string_append_printf(symbol, "S0_IS%c_S%c_E", previous, previous);
	g_string_append(symbol, "Evv");
	start_helpers();
	assert_text(demangle(symbol->str, &timeouts, &(struct budget){0}), symbol->str);
	assert_int_equal(timeouts, 0);
}

/* It binds 62^10 lifetimes in a part that is not printed. */
TEST(a_symbol_that_would_take_years_stays_mangled)
{
	static const char symbol[] = "_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE";
	struct budget budget = {.limit_ns = 200 * NS_PER_MS};
	unsigned timeouts = 0;

	start_helpers();
	for (int i = 0; i < 20; i++)
		assert_text(demangle(symbol, &timeouts, &budget), symbol);
	assert_int_equal(timeouts, 10);
	assert_false(budget__has_time(&budget));
	assert_text(name_of("_ZN4shop7balanceEv"), "shop::balance");
}
