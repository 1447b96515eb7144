/* SPDX-License-Identifier: MIT */
/*
 * usage: replay-tests DIRECTORY [PATTERN]
 * Replays each snapshot in DIRECTORY/VERSION.gz, and compares the result with the stack in VERSION.json, which the
 * interpreter itself reported. PATTERN picks cases by name, and can have wildcards.
 */
#include <err.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "replay.h"
#include "symbolize/role.h"

static const char *const walk_names[] = {
	[WALK_WITH_REGISTERS] = "with registers",
	[WALK_WITHOUT_REGISTERS] = "without registers",
	[WALK_FROM_FRAME] = "from frame",
};

/* Both are by name, as "3.13/generator". */
static json_t *cases;
static GHashTable *snapshots;

static struct snapshot *find(const char *name)
{
	struct snapshot *snapshot = g_hash_table_lookup(snapshots, name);

	if (!snapshot)
		fail_msg("%s has no snapshot: " REGENERATE, name);
	return snapshot;
}

static void expect_stack(const char *name, struct snapshot *snapshot, struct target_memory memory, enum walk walk)
{
	const json_t *lines = json_object_get(json_object_get(cases, name), walk_names[walk]), *line;
	unsigned misses = snapshot->misses;
	g_autofree char *stack = replay__stack(snapshot, memory, walk);
	g_autoptr(GString) expected = g_string_new(NULL);
	size_t index;

	json_array_foreach(lines, index, line) g_string_append_printf(expected, "%s\n", json_string_value(line));
	if (g_str_equal(stack, expected->str))
		return;
	fprintf(stderr, "%s, %s: expected\n%sbut got\n%s", name, walk_names[walk], expected->str, stack);
	if (snapshot->misses > misses)
		fprintf(stderr, "The walk asked for what was not recorded. If it is meant to, " REGENERATE ".\n");
	fail();
}

static void expect_callers(const char *name, struct snapshot *snapshot)
{
	const json_t *expected = json_object_get(snapshot->facts, "callers");
	json_t *callers = replay__callers(snapshot);

	if (expected && !json_equal(callers, expected))
		fail_msg("%s: the unwinder's %zu callers differ from the %zu of backtrace()", name,
			 json_array_size(callers), json_array_size(expected));
	json_decref(callers);
}

static void replay_case(void **state)
{
	const char *name = *state;
	struct snapshot *snapshot = find(name);

	assert_non_null(json_object_get(json_object_get(cases, name), walk_names[WALK_WITH_REGISTERS]));
	for (enum walk walk = 0; walk < G_N_ELEMENTS(walk_names); walk++) {
		if (json_object_get(json_object_get(cases, name), walk_names[walk]))
			expect_stack(name, snapshot, snapshot__memory(snapshot), walk);
	}
	expect_callers(name, snapshot);
}

static bool read_and_walk_another(void *snapshot, __u64 address, void *copy, size_t size)
{
	struct target_memory memory = snapshot__memory(snapshot);
	bool is_read = !target_memory__read(&memory, copy, size, address);

	replay_case(&(void *){"3.9/callbacks"});
	return is_read;
}

static void a_walk_can_run_in_the_middle_of_another(G_GNUC_UNUSED void **state)
{
	struct snapshot *snapshot = find("3.13/signal");

	expect_stack("3.13/signal", snapshot, (struct target_memory){read_and_walk_another, snapshot},
		     WALK_WITH_REGISTERS);
}

/* It shows that the greenlets' cases test the cut. With no function known as a greenlet's root, nothing is cut. */
static void without_the_cut_a_greenlet_has_the_stale_frames_of_its_starter(G_GNUC_UNUSED void **state)
{
	static const char *const names[] = {"3.9/greenlet", "3.14/greenlet"};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct snapshot copy = *find(names[i]), *snapshot = &copy;
		g_autofree char *stack = NULL;
		json_t *mapping, *site;
		const char *offset;
		size_t index;

		copy.facts = json_deep_copy(copy.facts);
		json_array_foreach(json_object_get(snapshot->facts, "mappings"), index, mapping)
		{
			json_object_foreach(json_object_get(mapping, "sites"), offset, site)
			{
				if (number_of(site, "role") == ROLE_GREENLET_ROOT)
					json_object_set_new(site, "role", json_integer(ROLE_GREENLET));
			}
		}
		stack = replay__stack(snapshot, snapshot__memory(snapshot), WALK_WITH_REGISTERS);
		assert_true(g_str_has_prefix(stack, "[Python frames missing]\n"));
		json_decref(copy.facts);
	}
}

static void read_cases(const char *path)
{
	g_autofree char *archive = g_strdup_printf("%.*s.gz", (int)(strlen(path) - strlen(".json")), path);
	gzFile file = gzopen(archive, "rb");
	json_error_t error;

	if (json_object_update_new(cases, json_load_file(path, 0, &error)))
		errx(1, "%s: %s", path, error.text);
	if (!file)
		err(1, "cannot open %s", archive);
	for (struct snapshot *snapshot; (snapshot = snapshot__read(file));)
		g_hash_table_insert(snapshots, (void *)json_string_value(json_object_get(snapshot->facts, "name")),
				    snapshot);
	gzclose(file);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest others[] = {
		cmocka_unit_test(a_walk_can_run_in_the_middle_of_another),
		cmocka_unit_test(without_the_cut_a_greenlet_has_the_stale_frames_of_its_starter),
	};
	g_autoptr(GArray) tests = g_array_new(FALSE, FALSE, sizeof(struct CMUnitTest));
	g_autofree char *pattern = NULL;
	const char *name;
	json_t *stacks;
	glob_t lists;

	if (argc < 2 || argc > 3)
		errx(2, "usage: replay-tests DIRECTORY [PATTERN]");
	pattern = g_strconcat(argv[1], "/*.json", NULL);
	if (glob(pattern, 0, NULL, &lists))
		errx(1, "there is no %s", pattern);
	cases = json_object();
	snapshots = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < lists.gl_pathc; i++)
		read_cases(lists.gl_pathv[i]);
	globfree(&lists);
	json_object_foreach(cases, name, stacks)
	{
		struct CMUnitTest test = {.name = name, .test_func = replay_case, .initial_state = (void *)name};

		g_array_append_val(tests, test);
	}
	g_array_append_vals(tests, others, G_N_ELEMENTS(others));
	cmocka_set_test_filter(argv[2]);
	return _cmocka_run_group_tests("replay", (struct CMUnitTest *)tests->data, tests->len, NULL, NULL) != 0;
}
