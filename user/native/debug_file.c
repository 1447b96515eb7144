/* SPDX-License-Identifier: MIT */
#include "native/debug_file.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "proc/debug_link.h"
#include "proc/files.h"
#include "util/descriptor.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define SHARED_LINK ".gnu_debugaltlink"
#define MAX_BUILD_ID_BYTES 64
#define MAX_CHECKSUMMED_BYTES (256u << 20)

/* The content of a note comes after its header and the name "GNU". */
#define NOTE_HEADER_BYTES (sizeof(Elf64_Nhdr) + sizeof(ELF_NOTE_GNU))

static char *hex_of(const uint8_t *bytes, size_t size)
{
	GString *text;

	if (size < 2 || size > MAX_BUILD_ID_BYTES)
		return NULL;
	text = g_string_new("");
	for (size_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", bytes[i]);
	return g_string_free(text, FALSE);
}

char *debug_file__build_id(const struct elf_file *file)
{
	size_t size;
	const uint8_t *bytes = elf_file__section_bytes(file, ".note.gnu.build-id", &size);
	Elf64_Nhdr note;

	if (size < NOTE_HEADER_BYTES)
		return NULL;
	memcpy(&note, bytes, sizeof(note));
	return note.n_descsz <= size - NOTE_HEADER_BYTES ? hex_of(bytes + NOTE_HEADER_BYTES, note.n_descsz) : NULL;
}

static bool has_checksum(int fd, uint32_t wanted)
{
	uint8_t block[1 << 16];
	struct stat status;
	uLong sum = 0;

	if (files__stat(fd, &status) || status.st_size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (size_t done = 0, size; done < (size_t)status.st_size; done += size) {
		size = MIN(status.st_size - done, sizeof(block));
		if (!files__read(fd, block, size, done))
			return false;
		sum = crc32(sum, block, size);
	}
	return sum == wanted;
}

static int open_if_matching(const struct elf_file *file, int root, const char *path, const char *build_id,
			    uint32_t checksum)
{
	auto_close int fd = debug_link__open(root, path, elf_file__fd(file));
	auto_free(elf_file) *candidate = build_id ? elf_file__open(fd) : NULL;
	g_autofree char *found = candidate ? debug_file__build_id(candidate) : NULL;

	return fd >= 0 && (build_id ? g_strcmp0(found, build_id) == 0 : has_checksum(fd, checksum)) ? g_steal_fd(&fd)
												    : -1;
}

/* A `path` of NULL means the build id's usual one. The host's debug packages can also serve a container. */
static int open_by_build_id(const struct elf_file *file, int root, const char *build_id, const char *path)
{
	g_autofree char *usual = g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", build_id, build_id + 2);
	auto_close int own_root = open("/", O_PATH | O_CLOEXEC);
	int fd = open_if_matching(file, root, path ?: usual, build_id, 0);

	if (fd < 0 && (!path || (g_str_has_prefix(path, DEBUG_DIRECTORY "/") && !strstr(path, ".."))))
		return open_if_matching(file, own_root, path ?: usual, build_id, 0);
	return fd;
}

/* The section holds a file name, padding, and a CRC-32. */
static int open_by_link(const struct elf_file *file, int root, const char *path, const char *build_id)
{
	static const char *const directories[][2] = {{"/", "."}, {"/", ".debug"}, {DEBUG_DIRECTORY, "."}};
	g_autofree char *directory = g_path_get_dirname(path);
	size_t size;
	const char *name = elf_file__section_bytes(file, ".gnu_debuglink", &size);
	uint32_t checksum;
	int fd = -1;

	if (size <= sizeof(checksum) || !memchr(name, '\0', size) || strchr(name, '/'))
		return fd;
	memcpy(&checksum, name + size - sizeof(checksum), sizeof(checksum));
	for (size_t i = 0; i < G_N_ELEMENTS(directories) && fd < 0; i++) {
		g_autofree char *candidate =
			g_build_filename(directories[i][0], directory, directories[i][1], name, NULL);

		/* A link may have the file's own name. It then refers to one of the other directories. */
		if (i || strcmp(name, path + strlen(directory) + (strlen(directory) > 1)) != 0)
			fd = open_if_matching(file, root, candidate, build_id, checksum);
	}
	return fd;
}

int debug_file__find(const struct elf_file *file, int root, const char *path)
{
	g_autofree char *build_id = debug_file__build_id(file);
	int fd = build_id ? open_by_build_id(file, root, build_id, NULL) : -1;

	return fd >= 0 || !path || path[0] != '/' ? fd : open_by_link(file, root, path, build_id);
}

/* The section holds a path and a build id. */
char *debug_file__shared_build_id(const struct elf_file *file)
{
	size_t size;
	const char *path = elf_file__section_bytes(file, SHARED_LINK, &size);
	const char *end = path ? memchr(path, '\0', size) : NULL;

	return end ? hex_of((const uint8_t *)end + 1, path + size - end - 1) : NULL;
}

int debug_file__find_shared(const struct elf_file *file, int root)
{
	const char *path = elf_file__section_bytes(file, SHARED_LINK, &(size_t){0});
	g_autofree char *build_id = debug_file__shared_build_id(file);
	int fd;

	if (!build_id)
		return -1;
	fd = open_by_build_id(file, root, build_id, NULL);
	return fd >= 0 ? fd : open_by_build_id(file, root, build_id, path);
}
