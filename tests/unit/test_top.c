/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <locale.h>
#include <string.h>

#include "profile/labels.h"
#include "top/cells.h"
#include "top/columns.h"
#include "top/page.h"
#include "top/pruning.h"
#include "top/services.h"
#include "util/clock.h"

/* One second, in which a value of 1 is a millisecond. */
static struct profile *new_slice(void)
{
	struct profile *slice = profile__new();

	slice->period = NS_PER_MS;
	slice->duration_ns = NS_PER_SECOND;
	return slice;
}

/* Frames are separated by spaces; a native one begins with "_", or is an address. */
static void add(struct profile *slice, const char *service, const char *pid, const char *stack, uint64_t value)
{
	const struct label labels[] = {{LABEL_SERVICE, service}, {LABEL_PID, pid}, {LABEL_GIL, GIL_HELD}};
	struct function function = {.kind = KIND_PROCESS, .name = "python", .file = ""};
	uint32_t node = profile__intern_node(slice, NO_NODE, profile__intern(slice, &function, 0));
	g_auto(GStrv) names = g_strsplit(stack, " ", 0);

	for (char **name = names; *name; name++) {
		function.name = *name;
		function.kind = strchr("_0", **name) ? KIND_NATIVE : KIND_PYTHON;
		node = profile__intern_node(slice, node, profile__intern(slice, &function, 0));
	}
	profile__add_labelled(slice, node, profile__intern_labels(slice, labels, function.kind == KIND_NATIVE ? 2 : 3),
			      value);
}

static struct profile *shop(void)
{
	struct profile *slice = new_slice();

	add(slice, "shop", "1", "main walk walk leaf", 40);
	add(slice, "shop", "1", "main walk", 10);
	add(slice, "shop", "12", "main pack _deflate", 30);
	add(slice, "mail", "3", "send leaf", 5);
	return slice;
}

/* Each row as "name self/total", in milliseconds. Frees the table. */
static char *text_of(GPtrArray *table)
{
	GString *text = g_string_new("");

	for (unsigned i = 0; i < table->len; i++) {
		const struct row *row = table->pdata[i];

		g_string_append_printf(text, "%s%s", i ? ", " : "", row->id && row->depth ? row->id : row->text);
		if (row->key)
			g_string_append_printf(text, " %d", (int)(row->self.time / NS_PER_MS));
		if (row->total)
			g_string_append_printf(text, "/%d", (int)(row->total / NS_PER_MS));
	}
	g_ptr_array_unref(table);
	return g_string_free(text, FALSE);
}

TEST(top_counts_recursion_once_and_gives_native_time_to_its_caller)
{
	struct profile *profile = shop();
	struct function_query query = {.group = ALL_GROUPS};

	assert_text(text_of(functions__table(profile, &query, "")),
		    "leaf 45/45, pack 30/30, walk 10/50, main 0/80, send 0/5");
	query = (struct function_query){.group = "shop\n12\n", .with_native = true, .order = BY_NAME};
	assert_text(text_of(functions__table(profile, &query, "")), "_deflate 30/30, main 0/30, pack 0/30");
	query = (struct function_query){.group = "shop\n1\n", .order = BY_TOTAL_TIME};
	assert_text(text_of(functions__table(profile, &query, "L")), "walk 10/50, leaf 40/40");
	query = (struct function_query){.group = "shop\n", .order = BY_GIL_TIME};
	assert_text(text_of(functions__table(profile, &query, "k")), "walk 10/50, pack 30/30");
	profile__free(profile);
}

TEST(top_gives_unnamed_frames_to_their_nearest_named_caller)
{
	struct profile *profile = new_slice();
	struct function_query query = {.group = ALL_GROUPS, .with_native = true};

	add(profile, "shop", "1", "pack _deflate 0x10 0x4970", 30);
	add(profile, "shop", "1", "pack 0x20", 5);
	assert_text(text_of(functions__table(profile, &query, "")), "_deflate 30/30, pack 5/35");
	query.lists_unnamed = true;
	assert_text(text_of(functions__table(profile, &query, "0x")), "0x4970 30/30, 0x20 5/5, 0x10 0/30");
	profile__free(profile);
}

TEST(top_has_callers_and_callees)
{
	struct profile *profile = shop();
	struct function_query query = {.group = ALL_GROUPS};

	assert_text(text_of(functions__details(profile, &query, "walk")),
		    "walk 10/50, Callers, main 10/50, walk 0/40, Callees, leaf 40/40, walk 0/40");
	assert_text(text_of(functions__details(profile, &query, "_deflate")), "_deflate 30/30, Callers, pack 30/30");
	assert_text(text_of(functions__details(profile, &query, "absent")), "");
	profile__free(profile);
}

TEST(top_lists_services_and_keeps_the_selected_one)
{
	struct profile *profile = shop(), *selected = services__select(profile, "shop\n1\n");

	assert_text(text_of(services__table(profile, ALL_GROUPS, "")), "all 85, shop 80, 1 50, 12 30, mail 5");
	assert_text(text_of(services__table(profile, ALL_GROUPS, "12")), "all 85, shop 80, 12 30");
	assert_text(text_of(services__table(profile, "gone\n7\n", "MAIL")), "all 85, mail 5, gone 0, 7 0");
	assert_int_equal(selected->total, 50);
	assert_string_equal(selected->title, "shop, pid 1");
	profile__free(selected);
	profile__free(profile);
}

static void assert_span(const struct top_history *history, enum span span, uint64_t seconds, uint64_t total)
{
	struct profile *profile = top_history__copy(history, span);

	assert_int_equal(profile->duration_ns, seconds * NS_PER_SECOND);
	assert_int_equal(profile->total, total);
	profile__free(profile);
}

TEST(top_remembers_the_last_seconds_and_all)
{
	struct top_history *history = &(struct top_history){.recent_ns = 3 * NS_PER_SECOND, .max_size = 1000};

	for (int i = 0; i < 5; i++)
		top_history__add(history, shop());
	top_history__add(history, new_slice());
	assert_span(history, SPAN_RECENT, 3, 2 * 85);
	assert_span(history, SPAN_ALL, 6, 5 * 85);
	top_history__clear(history);
	assert_span(history, SPAN_RECENT, 0, 0);
	assert_span(history, SPAN_ALL, 0, 0);
}

TEST(top_stays_bounded_among_ever_new_stacks_processes_and_services)
{
	const size_t max_size = 4000;
	struct top_history *history = &(struct top_history){.max_size = max_size};
	struct function_query query = {.group = ALL_GROUPS};
	struct profile *all = NULL;

	for (int second = 0; second < 200; second++) {
		struct profile *slice = shop();

		for (int i = 0; i < 50; i++) {
			g_autofree char *id = g_strdup_printf("%d", 100 + 50 * second + i);
			g_autofree char *stack = g_strdup_printf("f%s g%s %s", id, id, i % 2 ? "hot _c" : id);

			add(slice, i < 10 ? id : "jobs", id, stack, 1);
		}
		top_history__add(history, slice);
		profile__free(all);
		all = top_history__copy(history, SPAN_ALL);
		assert_in_range(pruning__size(all), 1, max_size);
	}
	assert_span(history, SPAN_ALL, 200, 200 * (85 + 50));
	assert_text(text_of(functions__table(all, &query, "hot")), "hot 5000/5000");
	assert_text(text_of(functions__table(all, &query, "walk")), "walk 2000/10000");
	assert_text(text_of(services__table(all, ALL_GROUPS, "shop")), "all 27000, shop 16000, 1 10000, 12 6000");
	profile__free(all);
	top_history__clear(history);
}

static const char *under_cursor(const struct view *view)
{
	const struct list *list = &view->lists[view->pane];

	return ((const struct row *)list->rows->pdata[list->cursor])->text;
}

static void press(struct view *view, const char *keys)
{
	for (; *keys; keys = g_utf8_next_char(keys))
		assert_int_equal(view__press(view, g_utf8_get_char(keys)), ACTION_NOTHING);
}

TEST(top_keeps_the_cursor_on_its_function)
{
	struct profile *profile = shop();
	struct view *view = view__new(&(struct function_query){0});

	view__show(view, profile);
	press(view, "jj");
	add(profile, "shop", "1", "main walk", 100);
	view__show(view, profile);
	assert_string_equal(under_cursor(view), "walk");
	press(view, "\nj\n");
	assert_string_equal(view__focus(view), "main");
	press(view, "\x1b");
	assert_string_equal(view__focus(view), "walk");
	assert_string_equal(under_cursor(view), "main");
	press(view, "\x1b/seqé\x7f\x7f\n");
	assert_string_equal(under_cursor(view), "send");
	view__free(view);
	profile__free(profile);
}

TEST(top_fills_any_screen_after_any_keys)
{
	static const char keys[] = "jjkgG\n\n\t\x1b\x1b/snlt?oa";
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autoptr(GPtrArray) output = g_ptr_array_new();
	struct profile *profiles[] = {shop(), shop(), profile__new()};
	struct view *view = view__new(&(struct function_query){0});

	for (int i = 0; i < 20000; i++) {
		struct status status = {.target = "", .output = output, .lost_samples = i % 2, .loss_reason = ""};
		unsigned height = g_rand_int_range(random, 1, 16), cursors = 0;
		g_autoptr(GArray) page = NULL;

		if (i % 7 == 0)
			view__show(view, profiles[i % 3]);
		view__press(view, keys[g_rand_int_range(random, 0, (int)strlen(keys))]);
		page = page__for_screen(view, &status, g_rand_int_range(random, 1, 130), height);
		assert_int_equal(page->len, height);
		for (unsigned j = 0; j < height; j++)
			cursors += g_array_index(page, struct line, j).style == STYLE_CURSOR;
		assert_int_equal(cursors, !view->overlay && view->lists[view->pane].rows->len);
	}
	view__free(view);
	for (size_t i = 0; i < G_N_ELEMENTS(profiles); i++)
		profile__free(profiles[i]);
}

static char *fitted(const char *text, unsigned width)
{
	g_autofree wchar_t *cells = cells__fit(text, width);

	return g_ucs4_to_utf8((const gunichar *)cells, -1, NULL, NULL, NULL);
}

TEST(top_fits_text_to_cells)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	assert_text(fitted("函数", 5), "函数 ");
	assert_text(fitted("函数", 4), "函数");
	assert_text(fitted("函数a", 4), "函 >");
	assert_text(fitted("函", 1), ">");
	assert_text(fitted("ae\u0301", 2), "ae\u0301");
	assert_text(fitted("ae\u0301b", 2), "a>");
	assert_text(fitted("\u0301\x1b\u200d", 16), "\\u0301\\x1b\\u200d");
	setlocale(LC_CTYPE, "C");
	assert_text(fitted("é函", 10), "\\xe9\\u51fd");
}

TEST(top_writes_times_short)
{
	assert_text(columns__time(250 * NS_PER_MS), "0.25s");
	assert_text(columns__time(245 * NS_PER_SECOND), "4m05s");
	assert_text(columns__time(7620 * NS_PER_SECOND), "2h07m");
}
