/* SPDX-License-Identifier: MIT */
/*
 * Prints what krait makes of each function of a Cython module: address, role, name and source, with tabs between.
 *
 *   cython_names FILE             every unwind range, as if the file had no symbols
 *   cython_names FILE --symbols   each "ADDRESS SYMBOL" line of the input; address 0 stands for an inlined function
 *   cython_names FILE --lines     FILE is generated C: each of its lines that stands for one, with that source and line
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cython/generated_c.h"
#include "cython/module.h"
#include "native/eh_frame.h"

#define NOT_CYTHON 3
#define MAX_C_LINES 1000000

static void print_function(struct cython_module *module, uint64_t start, const char *symbol)
{
	static const char *const roles[] = {[CYTHON_NOT] = "not",
					    [CYTHON_HELPER] = "helper",
					    [CYTHON_WRAPPER] = "wrapper",
					    [CYTHON_BODY] = "body",
					    [CYTHON_EITHER] = "either"};
	struct cython_function function = cython_module__function(module, start, symbol);

	printf("%" PRIx64 "\t%s\t%s\t%s\n", start, roles[function.role], function.name ? function.name : "",
	       function.source ? function.source : "");
}

static void print_symbols(struct cython_module *module)
{
	char line[8192], *symbol;

	while (fgets(line, sizeof(line), stdin)) {
		uint64_t start = strtoull(line, &symbol, 16);

		print_function(module, start, g_strstrip(symbol));
	}
}

static int print_functions(int fd, bool has_symbols)
{
	struct elf_file *file = elf_file__open(fd);
	g_autoptr(GArray) ranges = file ? eh_frame__ranges(file) : NULL;
	GElf_Shdr header;
	struct cython_module *module =
		file ? cython_module__open(file, ranges, elf_file__section_named(file, ".debug_info", &header)) : NULL;
	int status = module ? 0 : NOT_CYTHON;

	if (module && has_symbols)
		print_symbols(module);
	for (unsigned i = 0; module && !has_symbols && i < ranges->len; i++)
		print_function(module, g_array_index(ranges, struct address_range, i).start, NULL);
	cython_module__close(module);
	elf_file__close(file);
	return status;
}

static int print_lines(int fd)
{
	struct generated_c *file = generated_c__read(fd);
	const char *source;
	int line;

	if (!file)
		return NOT_CYTHON;
	for (int c_line = 1; c_line < MAX_C_LINES; c_line++) {
		if (generated_c__lookup(file, c_line, &source, &line))
			printf("%d\t%s\t%d\n", c_line, source, line);
	}
	generated_c__free(file);
	return 0;
}

int main(int argc, char **argv)
{
	int fd = argc > 1 ? open(argv[1], O_RDONLY) : -1;
	const char *option = argc > 2 ? argv[2] : "";

	if (fd < 0) {
		fputs("usage: cython_names FILE [--symbols | --lines]\n", stderr);
		return 2;
	}
	return g_str_equal(option, "--lines") ? print_lines(fd) : print_functions(fd, g_str_equal(option, "--symbols"));
}
