/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "../invariants/stacks.h"

TEST(a_process_that_is_named_like_a_comment_keeps_its_samples)
{
	static const char *const names[] = {"#", "# a", "# austin: 3", "\ufeff# a"};
	auto_free(profile) *profile = profile__new(), *read = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct function process = {.kind = KIND_PROCESS, .name = names[i], .file = ""};

		profile__add(profile, profile__intern_node(profile, NO_NODE, profile__intern(profile, &process, 0)), 1);
	}
	read = stacks__through(profile, folded__write);
	assert_non_null(read);
	assert_int_equal(read->total, G_N_ELEMENTS(names));
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		assert_string_equal(profile__function_at(read, i)->name, names[i]);
}

TEST(a_frame_that_ends_like_a_count_is_read_back_as_a_frame)
{
	struct function function = {.kind = KIND_NATIVE, .name = "worker (pool) 7", .file = ""};
	auto_free(profile) *profile = profile__new(), *read = NULL;

	profile__add(profile, profile__intern_node(profile, NO_NODE, profile__intern(profile, &function, 0)), 2);
	read = stacks__through(profile, folded__write);
	assert_non_null(read);
	assert_int_equal(read->total, 2);
	assert_string_equal(profile__function_at(read, 0)->name, function.name);
}

TEST(a_builtin_is_told_by_the_dot_in_its_name)
{
	static const char text[] = "python app.py;zlib.compress (zlib.so);list.sort (python3.11);f.cold (libf.so);"
				   "f.part.0 (libf.so);shop.ledger.audit (ledger.so) 1\n";
	auto_free(profile) *read = stacks__read(text, sizeof(text) - 1, NULL);

	assert_non_null(read);
	for (uint32_t node = 1; node <= 5; node++) {
		assert_int_equal(profile__function_at(read, node)->is_builtin, node <= 2);
		assert_int_equal(profile__function_at(read, node)->kind, node == 5 ? KIND_CYTHON : KIND_NATIVE);
	}
}
