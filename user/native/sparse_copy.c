/* SPDX-License-Identifier: MIT */
#include "native/sparse_copy.h"

#include <sys/mman.h>

#include "proc/file_access.h"

#define BLOCK_BYTES (16u << 10)

struct sparse_copy *sparse_copy__new(int fd)
{
	struct sparse_copy *copy;
	struct stat status;
	void *bytes;

	if (file_access__stat(fd, &status))
		return NULL;
	bytes = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (bytes == MAP_FAILED)
		return NULL;
	/* With huge pages, each small part would take 2 MiB. */
	madvise(bytes, status.st_size, MADV_NOHUGEPAGE);
	copy = g_new(struct sparse_copy, 1);
	*copy = (struct sparse_copy){
		.bytes = bytes, .size = status.st_size, .fd = fd, .loaded = g_hash_table_new(NULL, NULL)};
	return copy;
}

void sparse_copy__free(struct sparse_copy *copy)
{
	if (!copy)
		return;
	munmap(copy->bytes, copy->size);
	g_hash_table_unref(copy->loaded);
	g_free(copy);
}

static bool load_blocks(struct sparse_copy *copy, size_t first, size_t end)
{
	size_t offset = first * BLOCK_BYTES;

	if (!file_access__read(copy->fd, copy->bytes + offset, MIN(end * BLOCK_BYTES, copy->size) - offset, offset))
		return false;
	for (size_t block = first; block < end; block++)
		g_hash_table_add(copy->loaded, GSIZE_TO_POINTER(block));
	return true;
}

bool sparse_copy__load(struct sparse_copy *copy, uint64_t offset, uint64_t size)
{
	if (offset > copy->size || size > copy->size - offset)
		return false;
	for (size_t first = offset / BLOCK_BYTES, end; first * BLOCK_BYTES < offset + size; first = end + 1) {
		end = first;
		while (end * BLOCK_BYTES < offset + size && !g_hash_table_contains(copy->loaded, GSIZE_TO_POINTER(end)))
			end++;
		if (end > first && !load_blocks(copy, first, end))
			return false;
	}
	return true;
}
