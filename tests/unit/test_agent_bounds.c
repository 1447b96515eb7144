/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <ftw.h>
#include <stdio.h>

#include "agent/history.h"
#include "agent/stats.h"
#include "agent/writer.h"
#include "util/clock.h"

/* 2026-12-25 03:10:00.123 UTC */
#define START_NS UINT64_C(1798168200123456789)

static struct window *window_at(uint64_t start_ns, uint64_t samples)
{
	struct profile *profile = profile__new();
	uint32_t frame = profile__intern(profile, &(struct function){.kind = KIND_PROCESS, .name = "p", .file = ""}, 0);
	struct window *window;

	profile->start_ns = start_ns;
	profile->period = profile->duration_ns = NS_PER_MS;
	profile__add(profile, profile__intern_node(profile, NO_NODE, frame), samples);
	window = window__new(profile);
	profile__free(profile);
	return window;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
			G_GNUC_UNUSED struct FTW *place)
{
	return remove(path);
}

static void remove_tree(const char *path)
{
	assert_int_equal(nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

static struct store *open_store(const char *path)
{
	return store__open(&(struct store_options){path, 3600 * NS_PER_SECOND, 1 << 20}, NULL);
}

TEST(windows_with_one_start_get_numbers)
{
	static const char *const endings[] = {"Z.pb.gz", "Z-2.pb.gz", "Z-3.pb.gz"};
	g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
	struct store *store = open_store(directory);
	struct window *window = window_at(START_NS, 1);

	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
		g_autofree char *path = g_strconcat(directory, "/krait-20261225T031000.123", endings[i], NULL);

		assert_true(store__put(store, window));
		assert_true(g_file_test(path, G_FILE_TEST_IS_REGULAR));
	}
	window__unref(window);
	store__close(store);
	remove_tree(directory);
}

TEST(only_so_many_windows_wait_for_the_disk)
{
	g_autofree char *parent = g_dir_make_tmp(NULL, NULL);
	g_autofree char *directory = g_build_filename(parent, "windows", NULL);
	struct writer *writer = writer__start(open_store(directory), NULL);

	remove_tree(parent);
	for (int i = 0; i < MAX_WAITING_WINDOWS + 3; i++) {
		struct window *window = window_at(START_NS + i * NS_PER_SECOND, i < 3 ? 10 : 1);

		writer__submit(writer, window);
		window__unref(window);
	}
	assert_false(writer__close(writer, NULL));
	assert_int_equal(agent_stats.store_windows_waiting, MAX_WAITING_WINDOWS);
	assert_int_equal(agent_stats.store_windows_lost, 3);
	assert_int_equal(agent_stats.store_samples_lost, 30);
}

static bool never(G_GNUC_UNUSED void *context)
{
	return false;
}

TEST(memory_holds_only_the_latest_windows)
{
	struct history_query query = {.until_ms = START_NS / NS_PER_MS + 5000, .is_abandoned = never};
	struct history *history = history__new(NULL);
	g_autoptr(GError) error = NULL;
	struct profile *merged;

	for (int i = 0; i < MAX_RECENT_WINDOWS + 3; i++) {
		struct window *window = window_at(START_NS + i * NS_PER_SECOND, i);

		history__add(history, window);
		window__unref(window);
	}
	merged = history__merge(history, &query, &error);
	assert_int_equal(merged->total, 3 + 4);
	assert_int_equal(merged->duration_ns, 2 * NS_PER_MS);
	profile__free(merged);
	history__free(history);
}
