/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <fcntl.h>

#include "os/atomic_file.h"
#include "util/descriptor.h"

static bool write_text(int directory, const char *text, enum atomic_commit how)
{
	struct atomic_file file;

	assert_true(atomic_file__open(&file, directory, "temporary", 0600));
	fputs(text, file.stream);
	return atomic_file__commit(&file, "file", how);
}

static char *content_of(const char *directory)
{
	g_autofree char *path = g_build_filename(directory, "file", NULL);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

TEST(an_atomic_file_replaces_another_only_if_asked_and_leaves_nothing_behind)
{
	g_autofree char *path = g_dir_make_tmp(NULL, NULL);
	auto_close int directory = open(path, O_PATH | O_CLOEXEC);
	struct atomic_file discarded;

	assert_int_equal(symlinkat("elsewhere", directory, "temporary"), 0);
	assert_true(write_text(directory, "first", ATOMIC_NO_REPLACE));
	assert_false(write_text(directory, "second", ATOMIC_NO_REPLACE));
	assert_int_equal(errno, EEXIST);
	assert_text(content_of(path), "first");
	assert_true(write_text(directory, "third", ATOMIC_REPLACE));
	assert_text(content_of(path), "third");
	assert_true(atomic_file__open(&discarded, directory, NULL, 0600));
	atomic_file__discard(&discarded);

	assert_int_equal(unlinkat(directory, "file", 0), 0);
	assert_int_equal(rmdir(path), 0);
}
