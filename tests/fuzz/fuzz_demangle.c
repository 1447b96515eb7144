/* SPDX-License-Identifier: MIT */
/* The input is a symbol. As in krait, a helper process demangles it, and is killed if that takes too long. */
#include "../invariants/faults.h"
#include "bounds.h"
#include "fuzz.h"
#include "native/demangle.h"
#include "proc/helpers.h"
#include "util/text.h"

static char *name_of(const char *symbol)
{
	return demangle(symbol, &(unsigned){0}, &(struct budget){0});
}

static bool is_named(const char *symbol, const char *expected)
{
	g_autofree char *name = name_of(symbol);

	return strcmp(name, expected) == 0;
}

void target__run(struct byte_reader input)
{
	g_autofree char *symbol = fuzz__text(input), *name = name_of(symbol);

	check_sound(faults__of_text(name));
	check(strlen(name) <= MAX_NAME_BYTES * MAX_ESCAPE_BYTES);
	/* Whatever the input did to the helper, the next symbol is demangled. */
	check(is_named("_ZN4shop7balanceEv", "shop::balance"));
}

void target__prepare(void)
{
	check(helpers__init(NULL));
	fuzz__seed_texts((const char *const[]){
		"_ZN4shop4BookIiE7balanceEv.isra.0.cold",
		"_Z1fI1aI1bES0_IS2_S2_ES0_IS3_S3_EEvv",
		"_ZN4shop6ledger13Book$LT$T$GT$7balance17h0123456789abcdefE.llvm.42",
		"_RNvNtCs1234_4shop6ledger7balance",
		"_RNvC1a1bINvC1a1bFGzzzzzzzzzz_EuE",
		"memcpy@@GLIBC_2.14",
		NULL,
	});
}
