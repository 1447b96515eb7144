/* SPDX-License-Identifier: MIT */
#include "native/probe_site.h"

#include <glib.h>

#include "native/decoder.h"

#define REX_B 0x41

/* By their numbers in DWARF. */
static const ZydisRegister registers[] = {
	ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_RDX, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBX,
	ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_RSP,
	ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9,  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R11,
	ZYDIS_REGISTER_R12, ZYDIS_REGISTER_R13, ZYDIS_REGISTER_R14, ZYDIS_REGISTER_R15,
};

/* What is known before an instruction. */
struct knowledge {
	uint32_t holders[PROBED_ARGUMENTS]; /* a bit for each register that holds the argument */
	uint32_t stack_bytes;
};

__asm__(".pushsection .text\n"
	".globl probe_site__emulated_example, probe_site__stepped_example\n"
	"probe_site__emulated_example: push %rbp; pop %rbp; ret\n"
	"probe_site__stepped_example: mov %rdi, %rax; ret\n"
	".popsection");

static uint32_t bit_of(ZydisRegister name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
		if (registers[i] == name)
			return 1u << i;
	}
	return 0;
}

static bool is_emulated(const struct decoder *decoder, bool avoid_calls)
{
	const ZydisDecodedInstruction *instruction = &decoder->instruction;
	uint8_t first_byte = decoder->bytes[decoder->address - decoder->start];

	if (instruction->mnemonic == ZYDIS_MNEMONIC_PUSH)
		return decoder->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		       bit_of(decoder->operands[0].reg.value) &&
		       (instruction->length == 1 || (instruction->length == 2 && first_byte == REX_B));
	if (instruction->raw.prefix_count || !decoder__target(decoder, ZYDIS_OPERAND_TYPE_IMMEDIATE))
		return false;
	if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL)
		return !avoid_calls;
	/* Not the loop instructions, which also count as conditional jumps. */
	return instruction->mnemonic == ZYDIS_MNEMONIC_JMP ||
	       (decoder__is_jump(decoder) && (instruction->opcode >> 4 == 0x7 || instruction->opcode >> 4 == 0x8));
}

/* Moves on past an instruction. Returns false if it leaves the straight line, or loses something that is needed. */
static bool follow(struct knowledge *known, const struct decoder *decoder)
{
	const ZydisDecodedOperand *operands = decoder->operands;
	bool is_copy = decoder->instruction.mnemonic == ZYDIS_MNEMONIC_MOV &&
		       operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
		       operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
	uint32_t written = 0;

	if (decoder__has_register(decoder, ZYDIS_MNEMONIC_SUB, 0, ZYDIS_REGISTER_RSP) &&
	    operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.u <= UINT16_MAX) {
		known->stack_bytes += operands[1].imm.value.u;
		return true;
	}
	for (unsigned i = 0; i < decoder->instruction.operand_count; i++) {
		if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
			continue;
		if (ZydisRegisterGetClass(operands[i].reg.value) == ZYDIS_REGCLASS_IP)
			return false;
		written |= bit_of(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[i].reg.value));
	}
	for (int i = 0; i < PROBED_ARGUMENTS; i++) {
		bool is_copied = is_copy && known->holders[i] & bit_of(operands[1].reg.value);

		known->holders[i] = is_copied ? known->holders[i] | written : known->holders[i] & ~written;
		if (!known->holders[i])
			return false;
	}
	return !(written & bit_of(ZYDIS_REGISTER_RSP));
}

/* A jump back to the entry is a call in all but name, and a probe there would see it too. */
static bool may_be_jumped_to(const struct elf_file *file, uint64_t start, uint64_t size, uint64_t address)
{
	auto_decoder decoder = decoder__begin(file, start, size);

	while (address > start && decoder__next(&decoder)) {
		uint64_t target = decoder__target(&decoder, ZYDIS_OPERAND_TYPE_IMMEDIATE);

		if (decoder__is_jump(&decoder) && ((target > start && target <= address) ||
						   (!target && !decoder__target(&decoder, ZYDIS_OPERAND_TYPE_MEMORY))))
			return true;
	}
	return address > start && decoder.next != size;
}

static struct probe_site site_at(uint64_t address, const struct knowledge *known, bool is_emulated)
{
	struct probe_site site = {.address = address, .stack_bytes = known->stack_bytes, .is_emulated = is_emulated};

	for (int i = 0; i < PROBED_ARGUMENTS; i++)
		site.argument_registers[i] = __builtin_ctz(known->holders[i]);
	return site;
}

struct probe_site probe_site__find(const struct elf_file *file, uint64_t start, uint64_t size, bool avoid_calls)
{
	const struct knowledge at_entry = {.holders = {bit_of(ZYDIS_REGISTER_RDI), bit_of(ZYDIS_REGISTER_RSI)}};
	auto_decoder decoder = decoder__begin(file, start, size);
	struct knowledge known = at_entry;

	while (decoder__next(&decoder)) {
		if (is_emulated(&decoder, avoid_calls) && !may_be_jumped_to(file, start, size, decoder.address))
			return site_at(decoder.address, &known, true);
		if (!follow(&known, &decoder))
			break;
	}
	return site_at(start, &at_entry, false);
}
