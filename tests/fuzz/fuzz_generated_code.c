/* SPDX-License-Identifier: MIT */
/* The input is what a JIT compiler lists: it is read as a perf map, as an object for GDB, and as a symbol of Numba. */
#include <elf.h>

#include "../invariants/faults.h"
#include "bounds.h"
#include "fuzz.h"
#include "jit/gdb_jit.h"
#include "jit/numba.h"
#include "jit/perf_map.h"

#define START 0x1000
#define TRIED_ADDRESSES 64

/* Returns how many of the tried addresses have a function. */
static unsigned try_input(const void *bytes, size_t size)
{
	g_autofree char *symbol = g_strndup(size ? bytes : "", size), *name = numba__name(symbol);
	size_t table_bytes = 0;
	struct jit_table *table = jit_table__new(&table_bytes);
	struct perf_map *map = perf_map__new(table);
	unsigned found = 0;

	check_sound(faults__of_text(name ?: ""));
	check(perf_map__read(map, fuzz__file(bytes, size)));
	gdb_jit__add_object(table, g_memdup2(bytes, size), size, 1);
	for (uint64_t address = START; address < START + TRIED_ADDRESSES; address++) {
		const struct jit_function *function = jit_table__find(table, address, UINT64_MAX);

		check(!function ||
		      (ranges__contains(&function->range, address) && strlen(function->symbol) <= MAX_NAME_BYTES));
		found += function != NULL;
	}
	perf_map__free(map);
	jit_table__free(table);
	check(table_bytes == 0);
	return found;
}

void target__run(struct byte_reader input)
{
	try_input(input.next, fuzz__left(&input));
}

static void seed_object(void)
{
	struct object {
		Elf64_Ehdr header;
		Elf64_Shdr sections[4];
		Elf64_Sym symbols[2];
		char names[8];
	} object = {
		.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
			   .e_type = ET_REL,
			   .e_shoff = offsetof(struct object, sections),
			   .e_shentsize = sizeof(Elf64_Shdr),
			   .e_shnum = G_N_ELEMENTS(object.sections)},
		.sections[1] = {.sh_type = SHT_NOBITS, .sh_addr = START},
		.sections[2] = {.sh_type = SHT_SYMTAB,
				.sh_offset = offsetof(struct object, symbols),
				.sh_size = sizeof(object.symbols),
				.sh_link = 3},
		.sections[3] = {.sh_type = SHT_STRTAB,
				.sh_offset = offsetof(struct object, names),
				.sh_size = sizeof(object.names)},
		.symbols[1] = {.st_name = 1, .st_info = STT_FUNC, .st_shndx = 1, .st_size = 16},
		.names = "\0kernel",
	};

	check(try_input(&object, sizeof(object)) == 16);
	fuzz__seed(&object, sizeof(object));
}

void target__prepare(void)
{
	seed_object();
	fuzz__seed_texts((const char *const[]){
		"1000 20 first\n0x1010 0x8 second\n1030 8 py::f:m.py\n",
		"cfunc._ZN7cpython1m2mk12_3clocals_3e15gr_c3_b6_c3_9feB2v3B4c8tJEx",
		NULL,
	});
}
