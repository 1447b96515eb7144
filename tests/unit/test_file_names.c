/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "../invariants/stacks.h"
#include "profile/comparison.h"
#include "profile/file_names.h"

#define FILES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A file is "/root/|import/path.py". Without a bar it has only a name, as in a folded profile. */
static struct profile *profile_of(const char *const *files)
{
	struct profile *profile = profile__new();

	for (; *files; files++) {
		g_auto(GStrv) parts = g_strsplit(*files, "|", 2);
		g_autofree char *path = parts[1] ? g_strjoinv("", parts) : NULL;
		struct function run = {.kind = KIND_PYTHON, .name = "run", .file = parts[1] ?: parts[0], .path = path};

		profile__add(profile, profile__intern_node(profile, NO_NODE, profile__intern(profile, &run, 0)), 1);
	}
	file_names__assign(profile);
	return profile;
}

static char *names_in(const struct profile *profile)
{
	GString *text = g_string_new(NULL);

	for (uint32_t i = 0; i < profile->functions->len; i++)
		g_string_append_printf(text, "%s%s", i ? " " : "", profile__function(profile, i)->file);
	return g_string_free(text, FALSE);
}

static char *names_of(const char *const *files)
{
	auto_free(profile) *profile = profile_of(files);

	return names_in(profile);
}

/* The files of `now`, and then those of the base that match none of them. */
static char *compared(const char *const *base_files, const char *const *now_files)
{
	auto_free(profile) *base = profile_of(base_files), *now = profile_of(now_files);
	auto_free(profile) *comparison = comparison__new(now, base, BASIS_AUTO);

	return names_in(comparison);
}

TEST(only_files_with_one_import_path_get_longer_names)
{
	assert_text(names_of(FILES("/app/|utils.py", "/lib/|db/utils.py")), "utils.py db/utils.py");
	assert_text(names_of(FILES("/app/|shop/x.py", "/app/shop/|x.py")), "shop/x.py");
	assert_text(names_of(FILES("/s/a/|x.py", "/s/b/|x.py", "/|x.py")), "a/x.py b/x.py /x.py");
	assert_text(names_of(FILES("/a/v/3.11/s/|r/x.py", "/b/v/3.11/s/|r/x.py", "/b/v/3.12/s/|r/x.py")),
		    "a/.../3.11/.../r/x.py b/.../3.11/.../r/x.py 3.12/.../r/x.py");
}

TEST(a_longer_name_is_not_that_of_a_third_file)
{
	assert_text(names_of(FILES("/s/a/|x.py", "/s/b/|x.py", "/t/|a/x.py")), "s/a/x.py b/x.py t/a/x.py");
	assert_text(names_of(FILES("x.py", "/s/a/|x.py")), "x.py a/x.py");
}

TEST(paths_that_differ_at_every_depth_end_as_whole_paths)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_null_terminated(0, g_free, TRUE);
	g_autoptr(GString) directories = g_string_new("/");
	auto_free(profile) *profile = NULL;

	for (int depth = 0; depth < 40; depth++, g_string_append(directories, "d/"))
		g_ptr_array_add(files, g_strconcat("/top", directories->str, "|x.py", NULL));
	profile = profile_of((const char *const *)files->pdata);
	for (uint32_t i = 0; i < files->len; i++)
		assert_string_equal(profile__function(profile, i)->file, profile__function(profile, i)->path);
}

TEST(a_comparison_matches_files_that_have_moved)
{
	assert_text(compared(FILES("/v1/|x.py"), FILES("/v2/|x.py", "/lib/|pip/x.py")), "x.py pip/x.py");
	assert_text(compared(FILES("/v1/a/|x.py", "/v1/b/|x.py"), FILES("/v2/a/|x.py", "/v2/b/|x.py")),
		    "a/x.py b/x.py");
	assert_text(compared(FILES("/w/|old/shop/x.py"), FILES("/w/|new/shop/x.py")), "new/shop/x.py");
	assert_text(compared(FILES("x.py", "shop/y.py"), FILES("/w/|a/x.py", "/w/shop/|y.py")), "a/x.py y.py");
}

TEST(a_comparison_keeps_other_files_apart)
{
	assert_text(compared(FILES("/w/|a/x.py"), FILES("/w/|b/x.py")), "b/x.py a/x.py");
	assert_text(compared(FILES("/a/|x.py", "/b/|x.py"), FILES("/b/|x.py")), "b/x.py a/x.py");
	assert_text(compared(FILES("/c/|x.py"), FILES("/a/|x.py", "/b/|x.py")), "a/x.py b/x.py c/x.py");
	assert_text(compared(FILES("/w/|a/m/x.py"), FILES("/w/|b/m/x.py", "/w/|a/y.py")), "b/m/x.py a/y.py a/m/x.py");
}
