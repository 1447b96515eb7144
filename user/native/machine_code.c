/* SPDX-License-Identifier: MIT */
#include "native/machine_code.h"

#include <Zydis/Zydis.h>

#define PROLOGUE_BYTES 64
#define STUB_BYTES 16

/* A tail call is one or two jumps to another function. */
#define MIN_JUMPS_TO_COLD_PART 8

struct decoder {
	ZydisDecoder zydis;
	uint8_t *bytes;
	size_t size;
	size_t next;
	uint64_t start;

	uint64_t address; /* of the current instruction */
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static void end_decoding(struct decoder *decoder)
{
	g_free(decoder->bytes);
}

#define auto_decoder __attribute__((cleanup(end_decoding))) struct decoder

static struct decoder begin_decoding(const struct elf_file *file, uint64_t start, uint64_t size)
{
	struct decoder decoder = {.start = start, .size = MIN(size, MAX_DECODED_BYTES)};

	ZydisDecoderInit(&decoder.zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	decoder.bytes = g_malloc(decoder.size);
	/* A few bytes may be all that is left of the segment. */
	while (decoder.size && !elf_file__read(file, start, decoder.bytes, decoder.size))
		decoder.size = decoder.size <= PROLOGUE_BYTES ? decoder.size - 1 : 0;
	return decoder;
}

static bool decode_next(struct decoder *decoder)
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

/* Where the first operand points, if it is of this type and relative to the instruction; else 0. */
static uint64_t target_of(const struct decoder *decoder, ZydisOperandType type)
{
	ZyanU64 target;

	if (!decoder->instruction.operand_count || decoder->operands[0].type != type ||
	    !ZYAN_SUCCESS(
		    ZydisCalcAbsoluteAddress(&decoder->instruction, decoder->operands, decoder->address, &target)))
		return 0;
	return target;
}

static bool is_jump(const struct decoder *decoder)
{
	return decoder->instruction.meta.category == ZYDIS_CATEGORY_COND_BR ||
	       decoder->instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
}

static bool has_register(const struct decoder *decoder, ZydisMnemonic mnemonic, int operand, ZydisRegister name)
{
	return decoder->instruction.mnemonic == mnemonic &&
	       decoder->operands[operand].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       decoder->operands[operand].reg.value == name;
}

static bool is_returning(const struct elf_file *file, uint64_t address)
{
	auto_decoder decoder = begin_decoding(file, address, ZYDIS_MAX_INSTRUCTION_LENGTH);

	return !decode_next(&decoder) || decoder.instruction.meta.category == ZYDIS_CATEGORY_RET;
}

bool machine_code__has_frame_pointer(const struct elf_file *file, uint64_t start, uint64_t address, bool is_caller)
{
	auto_decoder decoder = begin_decoding(file, start, MIN(address - start, PROLOGUE_BYTES));
	bool saved = false;

	while (decode_next(&decoder) && !is_jump(&decoder)) {
		if (has_register(&decoder, ZYDIS_MNEMONIC_MOV, 0, ZYDIS_REGISTER_RBP))
			return saved && has_register(&decoder, ZYDIS_MNEMONIC_MOV, 1, ZYDIS_REGISTER_RSP) &&
			       (is_caller || !is_returning(file, address));
		/* rbp must be the only thing between the stack pointer and the return address. */
		if (decoder.instruction.mnemonic == ZYDIS_MNEMONIC_PUSH ||
		    has_register(&decoder, ZYDIS_MNEMONIC_SUB, 0, ZYDIS_REGISTER_RSP)) {
			if (saved || !has_register(&decoder, ZYDIS_MNEMONIC_PUSH, 0, ZYDIS_REGISTER_RBP))
				return false;
			saved = true;
		}
	}
	return false;
}

static uint64_t slot_of_stub(const struct elf_file *file, uint64_t stub)
{
	auto_decoder decoder = begin_decoding(file, stub, STUB_BYTES);

	while (decode_next(&decoder)) {
		if (decoder.instruction.mnemonic != ZYDIS_MNEMONIC_ENDBR64)
			return is_jump(&decoder) ? target_of(&decoder, ZYDIS_OPERAND_TYPE_MEMORY) : 0;
	}
	return 0;
}

bool machine_code__calls_slot(const struct elf_file *file, const struct address_range *function, uint64_t slot)
{
	auto_decoder decoder = begin_decoding(file, function->start, function->end - function->start);

	while (slot && decode_next(&decoder)) {
		uint64_t callee = target_of(&decoder, ZYDIS_OPERAND_TYPE_IMMEDIATE);

		if (decoder.instruction.mnemonic == ZYDIS_MNEMONIC_CALL &&
		    slot == (callee ? slot_of_stub(file, callee) : target_of(&decoder, ZYDIS_OPERAND_TYPE_MEMORY)))
			return true;
	}
	return false;
}

const struct address_range *machine_code__cold_part(const struct elf_file *file, const struct address_range *function,
						    const GArray *ranges)
{
	auto_decoder decoder = begin_decoding(file, function->start, function->end - function->start);
	g_autofree unsigned *jumps = g_new0(unsigned, ranges->len);
	const struct address_range *first = (const struct address_range *)ranges->data, *best = NULL;
	unsigned most = MIN_JUMPS_TO_COLD_PART - 1;

	while (decode_next(&decoder)) {
		const struct address_range *into =
			is_jump(&decoder) ? ranges__find(ranges, target_of(&decoder, ZYDIS_OPERAND_TYPE_IMMEDIATE))
					  : NULL;

		if (into && into->start != function->start && ++jumps[into - first] > most) {
			most = jumps[into - first];
			best = into;
		}
	}
	return best;
}
