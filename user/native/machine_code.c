/* SPDX-License-Identifier: MIT */
#include "native/machine_code.h"

#include "native/decoder.h"

#define PROLOGUE_BYTES 64
#define STUB_BYTES 16

/* A tail call is one or two jumps to another function. */
#define MIN_JUMPS_TO_COLD_PART 8

static bool is_returning(const struct elf_file *file, uint64_t address)
{
	auto_decoder decoder = decoder__begin(file, address, ZYDIS_MAX_INSTRUCTION_LENGTH);

	return !decoder__next(&decoder) || decoder.instruction.meta.category == ZYDIS_CATEGORY_RET;
}

bool machine_code__has_frame_pointer(const struct elf_file *file, uint64_t start, uint64_t address, bool is_caller)
{
	auto_decoder decoder = decoder__begin(file, start, MIN(address - start, PROLOGUE_BYTES));
	bool saved = false;

	while (decoder__next(&decoder) && !decoder__is_jump(&decoder)) {
		if (decoder__has_register(&decoder, ZYDIS_MNEMONIC_MOV, 0, ZYDIS_REGISTER_RBP))
			return saved && decoder__has_register(&decoder, ZYDIS_MNEMONIC_MOV, 1, ZYDIS_REGISTER_RSP) &&
			       (is_caller || !is_returning(file, address));
		/* rbp must be the only thing between the stack pointer and the return address. */
		if (decoder.instruction.mnemonic == ZYDIS_MNEMONIC_PUSH ||
		    decoder__has_register(&decoder, ZYDIS_MNEMONIC_SUB, 0, ZYDIS_REGISTER_RSP)) {
			if (saved || !decoder__has_register(&decoder, ZYDIS_MNEMONIC_PUSH, 0, ZYDIS_REGISTER_RBP))
				return false;
			saved = true;
		}
	}
	return false;
}

static uint64_t slot_of_stub(const struct elf_file *file, uint64_t stub)
{
	auto_decoder decoder = decoder__begin(file, stub, STUB_BYTES);

	while (decoder__next(&decoder)) {
		if (decoder.instruction.mnemonic != ZYDIS_MNEMONIC_ENDBR64)
			return decoder__is_jump(&decoder) ? decoder__target(&decoder, ZYDIS_OPERAND_TYPE_MEMORY) : 0;
	}
	return 0;
}

bool machine_code__calls_slot(const struct elf_file *file, const struct address_range *function, uint64_t slot)
{
	auto_decoder decoder = decoder__begin(file, function->start, function->end - function->start);

	while (slot && decoder__next(&decoder)) {
		uint64_t callee = decoder__target(&decoder, ZYDIS_OPERAND_TYPE_IMMEDIATE);

		if (decoder.instruction.mnemonic == ZYDIS_MNEMONIC_CALL &&
		    slot == (callee ? slot_of_stub(file, callee)
				    : decoder__target(&decoder, ZYDIS_OPERAND_TYPE_MEMORY)))
			return true;
	}
	return false;
}

const struct address_range *machine_code__cold_part(const struct elf_file *file, const struct address_range *function,
						    const GArray *ranges)
{
	auto_decoder decoder = decoder__begin(file, function->start, function->end - function->start);
	g_autofree unsigned *jumps = g_new0(unsigned, ranges->len);
	const struct address_range *first = (const struct address_range *)ranges->data, *best = NULL;
	unsigned most = MIN_JUMPS_TO_COLD_PART - 1;

	while (decoder__next(&decoder)) {
		const struct address_range *into =
			decoder__is_jump(&decoder)
				? ranges__find(ranges, decoder__target(&decoder, ZYDIS_OPERAND_TYPE_IMMEDIATE))
				: NULL;

		if (into && into->start != function->start && ++jumps[into - first] > most) {
			most = jumps[into - first];
			best = into;
		}
	}
	return best;
}
