/* SPDX-License-Identifier: MIT */
#include "unit.h"

static GArray *tests;

void unit__add(struct CMUnitTest test)
{
	if (!tests)
		tests = g_array_new(FALSE, FALSE, sizeof(test));
	g_array_append_val(tests, test);
}

int main(void)
{
	return _cmocka_run_group_tests("unit", (struct CMUnitTest *)tests->data, tests->len, NULL, NULL) != 0;
}
