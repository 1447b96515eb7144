/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <fcntl.h>

#include "native/elf_file.h"
#include "util/descriptor.h"

/* An O_PATH descriptor counts as remote. These sections share blocks, so some loads find a part already there. */
TEST(a_remote_file_has_the_same_sections_as_a_local_one)
{
	static const char *const names[] = {".dynstr", ".eh_frame", ".text", ".rodata", ".dynsym", ".symtab"};
	g_autofree char *path = g_file_read_link("/proc/self/exe", NULL);
	auto_close int local_fd = open(path, O_RDONLY);
	auto_close int remote_fd = open(path, O_PATH);
	auto_free(elf_file) *local = elf_file__open(local_fd);
	auto_free(elf_file) *remote = elf_file__open(remote_fd);

	assert_non_null(remote);
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		size_t size, remote_size;
		const void *bytes = elf_file__section_bytes(local, names[i], &size);
		const void *remote_bytes = elf_file__section_bytes(remote, names[i], &remote_size);

		assert_int_not_equal(size, 0);
		assert_int_equal(remote_size, size);
		assert_memory_equal(remote_bytes, bytes, size);
	}
}
