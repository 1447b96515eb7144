/* SPDX-License-Identifier: MIT */
/*
 * The input is a file that a target maps. It is examined as an interpreter, and its functions are named: by symbols,
 * DWARF, method tables and the analysis of a Cython module. The seeds are built from seeds/, and lie beside the fuzzer.
 */
#include <errno.h>

#include "../invariants/faults.h"
#include "fuzz.h"
#include "native/eh_frame.h"
#include "native/machine_code.h"
#include "python/interpreter.h"
#include "symbolize/binary.h"

#define MAX_FUNCTIONS 32

/* The input names debug files and generated C, which must not be opened. */
int __wrap_debug_link__open(G_GNUC_UNUSED int root, G_GNUC_UNUSED const char *path, G_GNUC_UNUSED int named_by)
{
	return -1;
}

static void try_interpreter(int fd)
{
	struct interpreter interpreter;

	if (!interpreter__examine(fd, &interpreter))
		return;
	check_sound(faults__of_text(interpreter.name) ?: faults__of_text(interpreter.unsupported));
	check(!interpreter__is_supported(&interpreter) || interpreter.info.layout.code_bytes <= OBJECT_BYTES);
}

/* Returns how many of its frames have Python names. */
static unsigned try_offset(struct binary *binary, uint32_t offset)
{
	const struct site *site = binary__site(binary, offset);
	const char *qualified = binary__qualify(binary, offset, "go", "m.pyx");
	struct builtin_site builtin = binary__builtin_site(binary, offset);
	unsigned named = builtin.function != NULL;

	check_sound(builtin.function ? faults__of_text(builtin.function->name) : NULL);
	check(site->count >= 1 && site == binary__site(binary, offset));
	for (const struct site_frame *frame = site->frames; frame < site->frames + site->count; frame++) {
		check(frame->symbol && frame->line >= 0);
		check_sound(faults__of_function(&frame->function));
		named += frame->function.kind == KIND_CYTHON;
	}
	check_sound(faults__of_text(qualified ?: ""));
	check(binary__role(binary, offset) <= ROLE_GREENLET_ROOT);
	binary__has_frame_pointer(binary, offset, offset % 2);
	return named;
}

static unsigned try_functions(struct binary *binary, const struct elf_file *file)
{
	g_autoptr(GArray) ranges = eh_frame__ranges(file);
	unsigned named = 0;

	for (unsigned i = 0; i < MIN(ranges->len, MAX_FUNCTIONS); i++) {
		const struct address_range *range = &g_array_index(ranges, struct address_range, i);
		uint64_t size = range->end - range->start, offset;

		check(machine_code__probe_site(file, range->start, size, i % 2).address - range->start < size);
		if (elf_file__offset_of(file, range->start + size / 2, 1, &offset))
			named += try_offset(binary, offset) + try_offset(binary, offset + size - size / 2);
	}
	return named;
}

static unsigned try_file(const void *bytes, size_t size)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fuzz__file(bytes, size));
	struct binary_source source = binary_source__open_path(link);
	struct binary *binary = binary__open(&source, 0);
	struct elf_file *file = elf_file__open(source.fd);
	unsigned named = file ? try_functions(binary, file) : try_offset(binary, 0);

	check(binary__check(binary) || file);
	try_interpreter(source.fd);
	elf_file__close(file);
	binary__close(binary);
	binary_source__close(&source);
	return named;
}

void target__run(struct byte_reader input)
{
	try_file(input.next, fuzz__left(&input));
}

void target__prepare(void)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL), *home = g_path_get_dirname(program);
	g_autofree char *seeds = g_build_filename(home, "libraries", NULL);
	g_autoptr(GDir) directory = g_dir_open(seeds, 0, NULL);

	check(directory);
	for (const char *name; (name = g_dir_read_name(directory));) {
		g_autofree char *path = g_build_filename(seeds, name, NULL), *bytes = NULL;
		size_t size;

		check(g_file_get_contents(path, &bytes, &size, NULL) && try_file(bytes, size));
		fuzz__seed(bytes, size);
	}
}
