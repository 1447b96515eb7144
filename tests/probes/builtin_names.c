/* SPDX-License-Identifier: MIT */
/*
 * Prints a line for each function that is a builtin, or that only builtins jump to. It has the file, the address, "own"
 * or "part" for those two cases, and the Python name, with tabs between. With --cost it prints what finding them took.
 *
 *   builtin_names [--cost] FILE...
 */
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#include "builtins/builtins.h"
#include "native/eh_frame.h"
#include "native/symbols.h"
#include "util/clock.h"
#include "util/descriptor.h"

static void print_names(const char *path, const struct builtins *builtins, const GArray *ranges)
{
	for (unsigned i = 0; builtins && i < ranges->len; i++) {
		uint64_t start = g_array_index(ranges, struct address_range, i).start;
		struct builtin_site site = builtins__site(builtins, start);

		if (site.function)
			printf("%s\t%" PRIx64 "\t%s\t%s\n", path, start, site.is_jumped_to ? "part" : "own",
			       site.function->name);
	}
}

static size_t allocated_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static bool examine(const char *path, bool prints_cost)
{
	auto_close int fd = open(path, O_RDONLY);
	auto_free(elf_file) *file = elf_file__open(fd);
	g_autoptr(GArray) symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	g_autoptr(GArray) ranges = file ? eh_frame__ranges(file) : NULL;
	struct builtins *builtins;
	uint64_t start_ns;
	size_t before;

	if (!file)
		return false;
	symbols__add(symbols, file, NULL);
	symbols__sort(symbols);
	before = allocated_bytes();
	start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	builtins = builtins__are_possible(file) ? builtins__open(file, ranges, symbols, path) : NULL;
	if (prints_cost)
		printf("%s: %.1f ms of CPU, %zu KiB kept\n", path,
		       (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / NS_PER_MS,
		       (allocated_bytes() - before) >> 10);
	else
		print_names(path, builtins, ranges);
	builtins__close(builtins);
	return true;
}

int main(int argc, char **argv)
{
	bool prints_cost = argc > 1 && g_str_equal(argv[1], "--cost");

	for (int i = 1 + prints_cost; i < argc; i++) {
		if (!examine(argv[i], prints_cost)) {
			fprintf(stderr, "%s is not an ELF file\n", argv[i]);
			return 1;
		}
	}
	return 0;
}
