/* SPDX-License-Identifier: MIT */
#include "native/decoder.h"

#include <glib.h>

#define FEW_BYTES 128

void decoder__set_up(ZydisDecoder *zydis)
{
	ZydisDecoderInit(zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

void decoder__end(struct decoder *decoder)
{
	g_free(decoder->bytes);
}

struct decoder decoder__begin(const struct elf_file *file, uint64_t start, uint64_t size)
{
	struct decoder decoder = {.start = start, .size = MIN(size, MAX_DECODED_BYTES)};

	decoder__set_up(&decoder.zydis);
	decoder.bytes = g_malloc(decoder.size);
	/* A few bytes may be all that is left of the segment. */
	while (decoder.size && !elf_file__read(file, start, decoder.bytes, decoder.size))
		decoder.size = decoder.size <= FEW_BYTES ? decoder.size - 1 : 0;
	return decoder;
}

bool decoder__next(struct decoder *decoder)
{
	if (decoder->next >= decoder->size ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder->zydis, decoder->bytes + decoder->next,
						 decoder->size - decoder->next, &decoder->instruction,
						 decoder->operands)))
		return false;
	decoder->address = decoder->start + decoder->next;
	decoder->next += decoder->instruction.length;
	return true;
}

uint64_t decoder__target(const struct decoder *decoder, ZydisOperandType type)
{
	ZyanU64 target;

	if (!decoder->instruction.operand_count || decoder->operands[0].type != type ||
	    !ZYAN_SUCCESS(
		    ZydisCalcAbsoluteAddress(&decoder->instruction, decoder->operands, decoder->address, &target)))
		return 0;
	return target;
}

bool decoder__is_jump(const struct decoder *decoder)
{
	return decoder->instruction.meta.category == ZYDIS_CATEGORY_COND_BR ||
	       decoder->instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
}

bool decoder__has_register(const struct decoder *decoder, ZydisMnemonic mnemonic, int operand, ZydisRegister name)
{
	return decoder->instruction.mnemonic == mnemonic &&
	       decoder->operands[operand].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       decoder->operands[operand].reg.value == name;
}
