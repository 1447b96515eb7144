/* SPDX-License-Identifier: MIT */
/* The unwinder's search, on the pages that user space makes. */
#include "property.h"

#include "bpf/unwind/files.h"

#include "native/unwinding.h"
#include "walker/walker.h"

#define RULES 500
#define LOOKUPS 2000

static bool keep_page(void *pages, uint32_t number, const struct unwind_page *page)
{
	return g_hash_table_insert(pages, GUINT_TO_POINTER(number), g_memdup2(page, sizeof(*page)));
}

static bool give_page(void *pages, const struct unwind_page_key *key, struct unwind_page *page)
{
	const struct unwind_page *found = g_hash_table_lookup(pages, GUINT_TO_POINTER(key->page));

	if (found)
		*page = *found;
	return found;
}

static struct unwinding random_table(GRand *random, unsigned rows)
{
	struct unwinding table = {.rows = g_array_new(FALSE, FALSE, sizeof(struct unwind_row)),
				  .rules = g_array_new(FALSE, FALSE, sizeof(struct unwind_rule))};
	struct unwind_row row = {0};

	for (struct unwind_rule rule = {0}; rule.cfa_offset < RULES; rule.cfa_offset++)
		g_array_append_val(table.rules, rule);
	while (table.rows->len < rows) {
		row.target = g_rand_int_range(random, 0, RULES);
		g_array_append_val(table.rows, row);
		row.start += g_rand_int_range(random, 1, 40);
	}
	return table;
}

static void expect_row(struct walker *walker, const struct unwinding *table, unsigned index)
{
	const struct unwind_row *row = &g_array_index(table->rows, struct unwind_row, index);
	uint32_t end = index + 1 < table->rows->len ? row[1].start : UINT32_MAX;
	const uint32_t offsets[] = {row->start, end - 1};

	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
		struct rule_span span;

		assert_true(native_files__rule(walker, &span, FIRST_USER_GIVEN_FILE, offsets[i]));
		assert_int_equal(span.rule.cfa_offset, row->target);
		assert_int_equal(span.start, row->start);
		assert_int_equal(span.end, end);
	}
}

PROPERTY(an_offset_gets_the_rule_and_the_span_of_its_row_at_every_height, 3)
{
	static const unsigned sizes[] = {
		1, 9, ROWS_PER_PAGE - 1, ROWS_PER_PAGE, ROWS_PER_PAGE + 1, 20000, ROWS_PER_PAGE * (ROWS_PER_PAGE + 2)};

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		g_autoptr(GHashTable) pages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		struct walked_process process = {.context = pages, .unwind_page = give_page};
		struct unwinding table = random_table(random, sizes[i]);
		struct walker *walker = walker__new();

		walker__open(walker, &process);
		assert_true(unwinding__for_each_page(&table, keep_page, pages));
		for (unsigned k = 0; k < MIN(LOOKUPS, sizes[i]); k++) {
			expect_row(walker, &table, sizes[i] - 1 - k);
			expect_row(walker, &table, g_rand_int_range(random, 0, (int)sizes[i]));
		}
		walker__free(walker);
		unwinding__clear(&table);
	}
}
