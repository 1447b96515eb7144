/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <sys/mman.h>

#include "jit/numba.h"
#include "jit/perf_map.h"
#include "util/descriptor.h"

#define FLAGS "B38c8tJTIeFIjxB2IKSgI4CrvQClQZ6FczSBAA_3dE"

static const char *symbol_at(const struct jit_table *table, uint64_t address, uint64_t time_ns)
{
	const struct jit_function *function = jit_table__find(table, address, time_ns);

	return function ? function->symbol : "";
}

TEST(numbas_functions_and_their_wrappers_go_by_their_python_names)
{
	assert_text(numba__name("_ZN4shop6ledger3dotB2v8" FLAGS "5ArrayIdLi1E1C7mutable7alignedE"), "shop.ledger.dot");
	assert_text(numba__name("_ZN7cpython4shop3dotB3v18" FLAGS "x"), "shop.dot");
	assert_text(numba__name("cfunc._ZN4shop3dotB2v8" FLAGS "x"), "shop.dot");
	assert_text(numba__name("_ZN1m2mk12_3clocals_3e15gr_c3_b6_c3_9feB2v3" FLAGS "x"), "m.mk.<locals>.größe");
	assert_text(numba__name("_ZN1m10grid_3d_c3B2v3" FLAGS "x"), "m.grid_3d_c3");
	assert_text(numba__name("__gufunc__._ZN13_3cdynamic_3e36__numba_parfor_gufunc_0x7f2d2e18fa10B3v11" FLAGS),
		    "<parallel loop>");
}

TEST(other_symbols_are_not_numbas)
{
	assert_null(numba__name("NRT_decref"));
	assert_null(numba__name("_ZN4shop7balanceEv"));
	assert_null(numba__name("_ZN4shop4nameB5cxx11Ev"));
	assert_null(numba__name("_ZN4shop99999999999999999999999nameB2v1E"));
}

TEST(a_function_that_replaces_another_names_only_later_samples)
{
	size_t bytes = 0;
	struct jit_table *table = jit_table__new(&bytes);

	jit_table__add(table, (struct address_range){100, 200}, "old", 0, 10);
	jit_table__add(table, (struct address_range){200, 300}, "next", 0, 10);
	assert_string_equal(symbol_at(table, 199, 5), "old");
	jit_table__add(table, (struct address_range){150, 200}, "new", 0, 20);
	jit_table__add(table, (struct address_range){150, 200}, "new", 0, 30);
	assert_string_equal(symbol_at(table, 150, 19), "");
	assert_string_equal(symbol_at(table, 150, 20), "new");
	assert_string_equal(symbol_at(table, 149, 20), "");
	assert_string_equal(symbol_at(table, 200, 5), "next");
	jit_table__free(table);
	assert_int_equal(bytes, 0);
}

TEST(several_functions_that_replace_one_all_name_only_later_samples)
{
	size_t bytes = 0;
	struct jit_table *table = jit_table__new(&bytes);

	jit_table__add(table, (struct address_range){100, 200}, "old", 0, 10);
	jit_table__add(table, (struct address_range){100, 120}, "first", 0, 20);
	jit_table__add(table, (struct address_range){120, 200}, "second", 0, 20);
	jit_table__add(table, (struct address_range){200, 300}, "beside", 0, 20);
	assert_string_equal(symbol_at(table, 150, 19), "");
	assert_string_equal(symbol_at(table, 150, 20), "second");
	assert_string_equal(symbol_at(table, 200, 19), "beside");
	jit_table__free(table);
}

TEST(a_function_that_is_unregistered_names_only_earlier_samples)
{
	g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL);
	size_t bytes = 0;
	struct jit_table *table = jit_table__new(&bytes);

	for (uint64_t group = 1; group <= 3; group++)
		jit_table__add(table, (struct address_range){100 * group, 100 * group + 100}, "f", group, 10);
	g_hash_table_add(groups, GSIZE_TO_POINTER(1));
	g_hash_table_add(groups, GSIZE_TO_POINTER(3));
	jit_table__unregister(table, groups, 20);
	assert_string_equal(symbol_at(table, 100, 19), "f");
	assert_string_equal(symbol_at(table, 100, 20), "");
	jit_table__purge(table);
	assert_string_equal(symbol_at(table, 300, 19), "");
	assert_string_equal(symbol_at(table, 200, 20), "f");
	jit_table__free(table);
}

TEST(a_table_of_generated_code_is_bounded)
{
	size_t bytes = 0;
	struct jit_table *table = jit_table__new(&bytes);

	for (uint64_t address = 0; address < 100000; address++)
		jit_table__add(table, (struct address_range){address, address + 1}, "f", 0, 0);
	assert_in_range(bytes, 7 << 20, 8 << 20);
	jit_table__free(table);
}

TEST(a_perf_map_gives_its_whole_lines)
{
	static const char first[] =
		"1000 10 a b \r\nnonsense\n0x2000 0x10\tc\n-1 5 d\nffffffffffffffff 5 e\n3000 10 par";
	auto_close int fd = memfd_create("map", MFD_CLOEXEC);
	size_t bytes = 0;
	struct jit_table *table = jit_table__new(&bytes);
	struct perf_map *map = perf_map__new(table);

	assert_int_equal(write(fd, first, sizeof(first) - 1), sizeof(first) - 1);
	assert_true(perf_map__read(map, fd));
	assert_string_equal(symbol_at(table, 0x100f, 0), "a b");
	assert_string_equal(symbol_at(table, 0x1010, 0), "");
	assert_string_equal(symbol_at(table, 0x2000, 0), "c");
	assert_string_equal(symbol_at(table, 0x3000, 0), "");
	assert_int_equal(write(fd, "t\n", 2), 2);
	assert_true(perf_map__read(map, fd));
	assert_string_equal(symbol_at(table, 0x3000, 0), "part");
	perf_map__free(map);
	jit_table__free(table);
}
