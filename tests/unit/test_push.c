/* SPDX-License-Identifier: MIT */
#include "format/gzip.h"
#include "profile/labels.h"
#include "push/address.h"
#include "push/pacing.h"
#include "push/series.h"
#include "unit.h"

static void check_address(const char *text, const char *url, const char *shown, const char *basic_auth, bool is_exposed)
{
	struct address address;

	assert_true(address__parse(text, "/v1/x", &address, NULL));
	assert_string_equal(address.url, url);
	assert_string_equal(address.shown, shown);
	assert_string_equal(address.basic_auth ? address.basic_auth : "none", basic_auth);
	assert_int_equal(address.is_exposed, is_exposed);
	address__clear(&address);
}

TEST(an_address_gets_its_path_once_and_shows_no_secret)
{
	check_address("http://h:1", "http://h:1/v1/x", "http://h:1/v1/x", "none", true);
	check_address("HTTPS://h/base//", "https://h/base/v1/x", "https://h/base/v1/x", "none", false);
	check_address("http://[::1]/v1/x/", "http://[::1]/v1/x", "http://[::1]/v1/x", "none", false);
	check_address("http://a:b%2F%40@127.1.2.3?k=v#f", "http://127.1.2.3/v1/x?k=v", "http://127.1.2.3/v1/x", "a:b/@",
		      false);
	check_address("http://key@127.example", "http://127.example/v1/x", "http://127.example/v1/x", "key:", true);
}

TEST(an_address_that_could_leak_a_password_is_refused)
{
	static const char *const wrong[] = {"http://me:12/34@h", "http://me:12#34@h", "http://me:a%0Ab@h", "h:4040",
					    "ftp://h",           "http://",           "http://h h"};
	struct address address;

	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
		assert_false(address__parse(wrong[i], "/x", &address, NULL));
		address__clear(&address);
	}
}

TEST(a_percent_sign_in_a_host_is_only_for_a_zone)
{
	struct address address;

	assert_false(address__parse("http://a%b", "/x", &address, NULL));
	assert_false(address__parse("http://a%25", "/x", &address, NULL));
	check_address("http://[fe80::1%25a]", "http://[fe80::1%25a]/v1/x", "http://[fe80::1%25a]/v1/x", "none", true);
}

TEST(backoff_doubles_up_to_a_minute_and_is_spread)
{
	static const uint64_t most_ms[] = {500, 1000, 2000, 4000, 8000, 16000, 32000, 60000};
	uint64_t shortest = UINT64_MAX, longest = 0;
	struct pacing pacing = {0};

	for (size_t i = 0; i < 1000; i++) {
		uint64_t most = most_ms[MIN(i, G_N_ELEMENTS(most_ms) - 1)] * NS_PER_MS;

		pacing__note_failure(&pacing, 0, 0);
		assert_in_range(pacing__next_try(&pacing), most / 2, most);
		if (i >= G_N_ELEMENTS(most_ms)) {
			shortest = MIN(shortest, pacing__next_try(&pacing));
			longest = MAX(longest, pacing__next_try(&pacing));
		}
	}
	assert_true(longest - shortest > 25 * NS_PER_SECOND);
	pacing__reset_backoff(&pacing);
	assert_int_equal(pacing__next_try(&pacing), 0);
}

TEST(retry_after_has_a_limit_and_outlasts_the_backoff)
{
	struct pacing pacing = {0};

	pacing__note_failure(&pacing, 0, 86400 * NS_PER_SECOND);
	pacing__reset_backoff(&pacing);
	assert_in_range(pacing__next_try(&pacing), 600 * NS_PER_SECOND, 660 * NS_PER_SECOND);
}

TEST(requests_shrink_after_a_413_and_grow_back)
{
	struct pacing pacing = {.max_bytes = 100000};

	assert_int_equal(pacing__request_bytes(&pacing, 5), 100000);
	pacing__note_too_large(&pacing, 5, 60000);
	assert_int_equal(pacing__request_bytes(&pacing, REGROWTH_NS), 30000);
	assert_int_equal(pacing__request_bytes(&pacing, 5 + REGROWTH_NS), 60000);
	assert_int_equal(pacing__request_bytes(&pacing, 100 * REGROWTH_NS), 100000);
	pacing__note_too_large(&pacing, 5, MIN_REQUEST_BYTES + 1);
	assert_int_equal(pacing__request_bytes(&pacing, 5), MIN_REQUEST_BYTES);
}

static uint64_t count_regrouped(GHashTable *series, const char *prefix, unsigned services, uint64_t seconds)
{
	struct profile *window = profile__new();
	uint32_t frame = profile__intern(window, &(struct function){.name = "f", .file = ""}, 0);
	struct push_counters counters = {0};

	for (unsigned i = 0; i < services; i++) {
		g_autofree char *name = g_strdup_printf("%s%u", prefix, i);

		profile__add_labelled(window, profile__intern_node(window, NO_NODE, frame),
				      profile__intern_labels(window, &(struct label){LABEL_SERVICE, name}, 1), 1);
	}
	profile__free(series__fit(series, window, seconds * NS_PER_SECOND, &counters));
	profile__free(window);
	return counters.samples_regrouped;
}

TEST(series_that_fell_silent_make_room)
{
	g_autoptr(GHashTable) series = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	assert_int_equal(count_regrouped(series, "old", MAX_SERIES, 0), 0);
	assert_int_equal(count_regrouped(series, "old", 10, SERIES_LIFE_SECONDS), 0);
	assert_int_equal(count_regrouped(series, "new", 3, SERIES_LIFE_SECONDS), 3);
	assert_int_equal(count_regrouped(series, "new", MAX_SERIES, SERIES_LIFE_SECONDS + 1), 10);
}

TEST(gzip_is_expanded_only_if_whole_and_within_the_limit)
{
	g_autoptr(GBytes) plain = g_bytes_new_take(g_strnfill(1000, 'x'), 1000);
	g_autoptr(GBytes) gzipped = gzip__compress(plain), expanded = gzip__expand(gzipped, 1000);

	assert_true(g_bytes_equal(plain, expanded));
	assert_null(gzip__expand(gzipped, 999));
	for (size_t size = 0; size < g_bytes_get_size(gzipped); size++) {
		g_autoptr(GBytes) cut = g_bytes_new_from_bytes(gzipped, 0, size);

		assert_null(gzip__expand(cut, 1000));
	}
}
