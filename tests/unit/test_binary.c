/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <dlfcn.h>

#include "naming/binary.h"

__attribute__((noinline)) static int first(int number)
{
	return number + 1;
}

__attribute__((noinline)) static int second(int number)
{
	return number * 3;
}

static struct site_frame *frame_of(struct binary *binary, const struct binary_source *source, int (*function)(int))
{
	struct elf_file *file = elf_file__open(source->fd);
	uint64_t offset = 0;
	Dl_info loaded;

	assert_true(dladdr((void *)function, &loaded));
	assert_true(elf_file__offset_of(file, (char *)function - (char *)loaded.dli_fbase, 1, &offset));
	elf_file__close(file);
	return binary__site(binary, offset)->frames;
}

TEST(when_its_time_is_used_up_a_binary_gives_only_symbols)
{
	struct binary_source source = binary_source__open_path("/proc/self/exe");
	struct binary *binary = binary__open(&source, 0);
	int64_t left_ns = INT64_MAX;

	binary__take_time_from(binary, &left_ns);
	assert_true(frame_of(binary, &source, first)->line > 0);
	assert_true(left_ns < INT64_MAX);
	assert_null(binary__problem(binary));
	assert_false(binary__needs_reopening(binary));

	left_ns = 0;
	assert_string_equal(frame_of(binary, &source, second)->function.name, "second");
	assert_int_equal(frame_of(binary, &source, second)->line, 0);
	assert_non_null(binary__problem(binary));
	assert_true(binary__needs_reopening(binary));
	binary__close(binary);
	binary_source__close(&source);
}

TEST(a_binary_that_remembers_very_many_sites_needs_reopening)
{
	struct binary_source source = binary_source__vdso();
	struct binary *binary = binary__open(&source, 0);
	uint32_t offset = 0;

	while (offset < 1000000 && !binary__needs_reopening(binary))
		binary__site(binary, offset++);
	assert_int_equal(offset, 65537);
	binary__close(binary);
	binary_source__close(&source);
}

TEST(a_site_is_forgotten_after_a_round_in_which_nobody_asked_for_it)
{
	struct binary_source source = binary_source__open_path("/proc/self/exe");
	struct binary *binary = binary__open(&source, 0);
	int32_t line = frame_of(binary, &source, second)->line;

	frame_of(binary, &source, first)->interned.frame = 1;
	frame_of(binary, &source, second)->interned.frame = 2;
	binary__age(binary);
	frame_of(binary, &source, first);
	binary__age(binary);
	assert_int_equal(frame_of(binary, &source, first)->interned.frame, 1);
	assert_int_equal(frame_of(binary, &source, second)->interned.frame, 0);
	assert_string_equal(frame_of(binary, &source, second)->function.name, "second");
	assert_int_equal(frame_of(binary, &source, second)->line, line);
	binary__close(binary);
	binary_source__close(&source);
}
