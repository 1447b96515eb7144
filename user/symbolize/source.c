/* SPDX-License-Identifier: MIT */
#include "symbolize/source.h"

#include <glib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "native/debug_file.h"
#include "proc/file_access.h"
#include "proc/files.h"
#include "util/clock.h"
#include "util/descriptor.h"

static uint64_t modified_ns(const struct stat *status)
{
	return status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
}

static void look_inside(struct binary_source *source)
{
	struct elf_file *file = source->fd < 0 ? NULL : elf_file__open(source->fd);
	struct stat status;
	GElf_Shdr header;
	bool has_dwarf = file && elf_file__section_named(file, ".debug_info", &header);

	if (source->fd >= 0 && file_access__stat(source->fd, &status) == 0) {
		source->size = status.st_size;
		source->modified_ns = modified_ns(&status);
	}
	if (file && elf_file__section_named(file, ".eh_frame", &header))
		source->unwind_bytes = header.sh_size;
	if (file && !has_dwarf)
		source->debug_fd = debug_file__find(file, source->root, source->path);
	if (!has_dwarf && source->debug_fd < 0)
		close_if_open(&source->root);
	elf_file__close(file);
}

struct binary_source binary_source__open(pid_t pid, uint64_t start, uint64_t end, const char *name)
{
	struct binary_source source = {
		.fd = files__open_mapped(pid, start, end),
		.debug_fd = -1,
		.root = files__open_root(pid),
		.path = files__mapped_path(pid, start, end),
	};

	if (!source.path)
		source.path = g_strdup(name);
	look_inside(&source);
	return source;
}

struct binary_source binary_source__open_path(const char *path)
{
	struct binary_source source = {
		.fd = files__open_regular(path),
		.debug_fd = -1,
		.root = files__open_root(getpid()),
	};
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", source.fd);

	source.path = g_file_read_link(link, NULL) ?: g_strdup(path);
	look_inside(&source);
	return source;
}

struct binary_source binary_source__vdso(void)
{
	struct binary_source source = {.path = g_strdup("vdso"), .fd = -1, .debug_fd = -1, .root = -1};
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (image)
		source.fd = memfd_create("vdso", MFD_CLOEXEC);
	/* The section headers are the last thing in it. */
	if (source.fd >= 0 && write(source.fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)) < 0)
		close_if_open(&source.fd);
	look_inside(&source);
	return source;
}

bool binary_source__has_changed(const struct binary_source *source)
{
	struct stat status;

	return file_access__stat(source->fd, &status) || (uint64_t)status.st_size != source->size ||
	       modified_ns(&status) != source->modified_ns;
}

void binary_source__close(struct binary_source *source)
{
	close_if_open(&source->fd);
	close_if_open(&source->debug_fd);
	close_if_open(&source->root);
	g_clear_pointer(&source->path, g_free);
}
