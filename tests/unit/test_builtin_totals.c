/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "profile/builtin_totals.h"
#include "profile_text.h"

/* Returns each row that has self time, as "name self/total". Frees the rows. */
static char *text_of(const struct profile *profile, GArray *rows)
{
	GString *text = g_string_new(NULL);

	for (unsigned i = 0; i < rows->len; i++) {
		const struct function_total *row = &g_array_index(rows, struct function_total, i);

		if (row->self)
			g_string_append_printf(text, "%s%s %lu/%lu", text->len ? ", " : "",
					       profile__function(profile, row->function)->name, row->self, row->total);
	}
	g_array_unref(rows);
	return g_string_free(text, FALSE);
}

TEST(a_builtin_has_the_time_of_the_native_code_that_it_calls)
{
	auto_free(profile) *profile =
		profile_from("f (a.py:1);zlib.compress (zlib.so);deflate (libz.so.1);0x10 (libz.so.1) 50\n"
			     "f (a.py:1);zlib.compress (zlib.so);malloc (libc.so.6);page_fault_[k] 8\n"
			     "f (a.py:1);zlib.compress (zlib.so);[off-CPU] 1\n"
			     "f (a.py:1);zlib.compress (zlib.so);[garbage collection];visit (python3) 4\n"
			     "f (a.py:1);zlib.compress (zlib.so);callback (a.py:2);deflate (libz.so.1) 2\n");
	uint32_t index = 1; /* of zlib.compress, which is the second function */

	((struct function *)profile->functions->pdata[index])->is_builtin = true;
	assert_text(text_of(profile, builtin_totals__all(profile)), "zlib.compress 59/65, visit 4/4, deflate 2/52");
	assert_text(text_of(profile, builtin_totals__inside(profile, index)),
		    "deflate 50/50, page_fault 8/8, [off-CPU] 1/1");
}

TEST(a_wait_outside_any_builtin_counts_for_the_native_function_that_blocked)
{
	auto_free(profile) *profile =
		profile_from("f (a.py:1);recv (libc.so.6);0x10 (libc.so.6);schedule_[k];[off-CPU] 9\n"
			     "f (a.py:1);[off-CPU] 2\n");

	assert_text(text_of(profile, builtin_totals__all(profile)), "recv 9/9, [off-CPU] 2/11");
}

TEST(a_builtin_is_one_function_whether_or_not_a_stack_tells_its_source)
{
	static const char *const sources[] = {NULL, "bltinmodule.c", "bltinmodule.c.h"};
	static const int lines[] = {0, 7, 0};
	auto_free(profile) *profile = profile__new();

	for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
		struct function sorted = {KIND_NATIVE, .is_builtin = true, .name = "sorted", .file = "python3",
					  .source = sources[i]};
		uint32_t frame = profile__intern(profile, &sorted, sources[i] ? 7 : 0);

		assert_int_equal(profile__frame(profile, frame)->line, lines[i]);
	}
	assert_int_equal(profile->functions->len, 1);
	assert_string_equal(profile__function(profile, 0)->source, "bltinmodule.c");
}
