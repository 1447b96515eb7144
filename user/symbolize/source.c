/* SPDX-License-Identifier: MIT */
#include "symbolize/source.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "native/debug_file.h"
#include "proc/files.h"
#include "proc/maps.h"
#include "util/clock.h"
#include "util/descriptor.h"

static uint64_t modified_ns(const struct stat *status)
{
	return status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
}

/* Takes over all three. */
static struct binary_source source_of(char *path, int fd, int root)
{
	struct binary_source source = {.path = path, .fd = fd, .debug_fd = -1, .shared_fd = -1, .root = root};
	auto_free(elf_file) *file = elf_file__open(fd);
	struct stat status;
	GElf_Shdr header;
	bool has_dwarf = file && elf_file__section_named(file, ".debug_info", &header);

	if (fd >= 0 && files__stat(fd, &status) == 0) {
		source.owner = status.st_uid;
		source.size = status.st_size;
		source.modified_ns = modified_ns(&status);
	}
	if (file && elf_file__section_named(file, ".eh_frame", &header))
		source.unwind_bytes = header.sh_size;
	if (file && !has_dwarf)
		source.debug_fd = debug_file__find(file, root, path);
	if (!has_dwarf && source.debug_fd < 0)
		close_if_open(&source.root);
	source.is_stripped =
		file && !has_dwarf && source.debug_fd < 0 && !elf_file__section_of_type(file, SHT_SYMTAB, &header);
	return source;
}

struct binary_source binary_source__open(pid_t pid, uint64_t start, uint64_t end, const char *name)
{
	int fd = maps__open_file(pid, start, end), root = files__locate_in_proc(pid, "root");

	return source_of(maps__file_path(pid, start, end) ?: g_strdup(name), fd, root);
}

struct binary_source binary_source__open_path(const char *path)
{
	int fd = files__open_path(path);
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

	return source_of(g_file_read_link(link, NULL) ?: g_strdup(path), fd, files__locate_in_proc(getpid(), "root"));
}

struct binary_source binary_source__vdso(void)
{
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	/* The image ends with its section headers. */
	if (fd >= 0 && write(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)) < 0)
		close_if_open(&fd);
	return source_of(g_strdup("vdso"), fd, -1);
}

bool binary_source__has_changed(const struct binary_source *source)
{
	struct stat status;

	return files__stat(source->fd, &status) || (uint64_t)status.st_size != source->size ||
	       modified_ns(&status) != source->modified_ns;
}

void binary_source__close(struct binary_source *source)
{
	close_if_open(&source->fd);
	close_if_open(&source->debug_fd);
	close_if_open(&source->shared_fd);
	close_if_open(&source->root);
	g_clear_pointer(&source->path, g_free);
}
