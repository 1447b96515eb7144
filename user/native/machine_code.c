/* SPDX-License-Identifier: MIT */
#include "native/machine_code.h"

#include "native/decoder.h"

#define PROLOGUE_BYTES 64
#define STUB_BYTES 16
#define ENTRY_BYTES 128
#define END_OF_CLONE_BYTES 32

/* A tail call is one or two jumps to another function. */
#define MIN_JUMPS_TO_COLD_PART 8

/* An interpreter's loop ends the code of most opcodes with a jump of its own, where a `switch` has only one. */
#define MIN_DISPATCH_LOOP_BYTES 16384
#define MIN_DISPATCH_JUMPS 32
#define MAX_DISPATCH_SEARCH_BYTES (8u << 20)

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

static unsigned count_computed_jumps(const struct elf_file *file, const struct address_range *function)
{
	auto_decoder decoder = decoder__begin(file, function->start, function->end - function->start);
	unsigned count = 0;

	while (decoder__next(&decoder))
		count += decoder__is_jump(&decoder) && decoder.operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE &&
			 !decoder__target(&decoder, ZYDIS_OPERAND_TYPE_MEMORY);
	return count;
}

const struct address_range *machine_code__dispatch_loop(const struct elf_file *file, const GArray *ranges)
{
	const struct address_range *best = NULL;
	unsigned most = MIN_DISPATCH_JUMPS - 1;
	uint64_t searched = 0;

	for (unsigned i = 0; i < ranges->len && searched < MAX_DISPATCH_SEARCH_BYTES; i++) {
		const struct address_range *function = &g_array_index(ranges, struct address_range, i);
		uint64_t size = function->end - function->start;
		unsigned jumps;

		if (size < MIN_DISPATCH_LOOP_BYTES)
			continue;
		searched += MIN(size, MAX_DECODED_BYTES);
		jumps = count_computed_jumps(file, function);
		if (jumps > most) {
			most = jumps;
			best = function;
		}
	}
	return best;
}

static bool clears_frame_pointer(const struct decoder *decoder)
{
	ZydisRegister name = decoder__has_register(decoder, ZYDIS_MNEMONIC_XOR, 0, ZYDIS_REGISTER_EBP)
				     ? ZYDIS_REGISTER_EBP
				     : ZYDIS_REGISTER_RBP;

	return decoder__has_register(decoder, ZYDIS_MNEMONIC_XOR, 0, name) &&
	       decoder__has_register(decoder, ZYDIS_MNEMONIC_XOR, 1, name);
}

/*
 * The ABI has entry code clear the frame pointer. A function must preserve that register for its caller, so code that
 * clears it without having saved it has no caller. Entry code has no branches, and ends in a jump or a trap.
 */
uint64_t machine_code__entry_size(const struct elf_file *file, uint64_t start)
{
	auto_decoder decoder = decoder__begin(file, start, ENTRY_BYTES);
	bool has_cleared = false;

	while (decoder__next(&decoder)) {
		ZydisMnemonic mnemonic = decoder.instruction.mnemonic;

		if (!has_cleared && (decoder__has_register(&decoder, ZYDIS_MNEMONIC_PUSH, 0, ZYDIS_REGISTER_RBP) ||
				     decoder__has_register(&decoder, ZYDIS_MNEMONIC_MOV, 1, ZYDIS_REGISTER_RBP)))
			return 0;
		has_cleared |= clears_frame_pointer(&decoder);
		if (decoder__is_jump(&decoder) || mnemonic == ZYDIS_MNEMONIC_RET || mnemonic == ZYDIS_MNEMONIC_HLT ||
		    mnemonic == ZYDIS_MNEMONIC_UD2)
			return has_cleared ? decoder.next : 0;
	}
	return 0;
}

bool machine_code__is_end_of_clone(const struct elf_file *file, uint64_t start, uint64_t size)
{
	auto_decoder decoder = decoder__begin(file, start, MIN(size, END_OF_CLONE_BYTES));

	if (!decoder__next(&decoder) || decoder.instruction.mnemonic != ZYDIS_MNEMONIC_SYSCALL)
		return false;
	while (decoder__next(&decoder)) {
		if (decoder.instruction.mnemonic != ZYDIS_MNEMONIC_TEST && !decoder__is_jump(&decoder))
			return decoder.instruction.mnemonic == ZYDIS_MNEMONIC_RET && decoder.next == size;
	}
	return false;
}
