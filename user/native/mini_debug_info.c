/* SPDX-License-Identifier: MIT */
#include "native/mini_debug_info.h"

#include <lzma.h>

#define SECTION ".gnu_debugdata"
#define MAX_MINI_DEBUG_INFO_BYTES (32u << 20)
#define MAX_INDEX_BYTES (1u << 20)

/* `xz -9` asks for a dictionary of 64 MiB, of which no more is touched than the content's size. */
#define MAX_DECODER_BYTES (80u << 20)

/* An xz stream ends with an index of its blocks, which has their sizes, and a footer, which has the index's. */
static uint64_t content_size(const uint8_t *stream, size_t size)
{
	uint64_t limit = MAX_INDEX_BYTES, content;
	size_t end = size - LZMA_STREAM_HEADER_SIZE, position;
	lzma_stream_flags footer;
	lzma_index *index;

	if (size < LZMA_STREAM_HEADER_SIZE || lzma_stream_footer_decode(&footer, stream + end) != LZMA_OK ||
	    footer.backward_size > end)
		return 0;
	position = end - footer.backward_size;
	if (lzma_index_buffer_decode(&index, &limit, NULL, stream, &position, end) != LZMA_OK)
		return 0;
	content = lzma_index_uncompressed_size(index);
	lzma_index_end(index, NULL);
	return content <= MAX_MINI_DEBUG_INFO_BYTES ? content : 0;
}

uint64_t mini_debug_info__size(const struct elf_file *file)
{
	size_t size;
	const uint8_t *stream = elf_file__section_bytes(file, SECTION, &size);

	return content_size(stream, size);
}

struct elf_file *mini_debug_info__open(const struct elf_file *file, GError **damage)
{
	/* The compressed section is needed only once, so it is read through a copy of the file. */
	auto_free(elf_file) *copy =
		elf_file__section_named(file, SECTION, &(GElf_Shdr){0}) ? elf_file__reopen(file) : NULL;
	size_t size = 0, taken = 0, made = 0;
	const uint8_t *stream = copy ? elf_file__section_bytes(copy, SECTION, &size) : NULL;
	uint64_t limit = MAX_DECODER_BYTES, room = content_size(stream, size);
	g_autofree uint8_t *content = g_malloc(room);
	struct elf_file *result = NULL;

	if (room && lzma_stream_buffer_decode(&limit, 0, NULL, stream, &taken, size, content, &made, room) == LZMA_OK)
		result = elf_file__open_memory(g_steal_pointer(&content), made);
	if (copy && !result)
		elf_file__note_damage(damage, "its MiniDebugInfo (.gnu_debugdata) is malformed, or over 32 MiB");
	return result;
}
