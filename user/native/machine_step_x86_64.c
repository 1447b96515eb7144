/* SPDX-License-Identifier: MIT */
#include "native/machine_step.h"

#include <string.h>

#include "native/decoder.h"

#define MODRM_RIP_RELATIVE 5
#define MODRM_REGISTER 3
#define MODRM_SIB 4
#define OPCODE_MOV_TO_REGISTER 0x8b
#define OPCODE_LEA 0x8d
#define OPCODE_MOV_CONSTANT 0xb8
#define OPCODE_ESCAPE 0x0f
#define REX 0x40
#define REX_WIDE 0x08

/* What follows an opcode. All zero for one that is left to Zydis. */
struct form {
	uint8_t variants; /* with a ModRM byte: a bit for each value of its middle field that is as described here */
	uint8_t constant_bytes;
	uint8_t kind;
	bool is_common;
};

// clang-format off
#define ANY 0xff
#define BARE(bytes, kind) {0, bytes, kind, true}
#define MODRM(variants, bytes) {variants, bytes, STEP_OTHER, true}
#define ARITHMETIC(first) \
	[(first) ... (first) + 3] = MODRM(ANY, 0), [(first) + 4] = BARE(1, STEP_OTHER), [(first) + 5] = BARE(4, STEP_OTHER)

/* By the opcode, or 0x100 plus its second byte. */
static const struct form forms[0x200] = {
	ARITHMETIC(0x00), ARITHMETIC(0x08), ARITHMETIC(0x10), ARITHMETIC(0x18),
	ARITHMETIC(0x20), ARITHMETIC(0x28), ARITHMETIC(0x30), ARITHMETIC(0x38),
	[0x50 ... 0x5f] = BARE(0, STEP_OTHER),    /* push, pop */
	[0x63] = MODRM(ANY, 0),                   /* movsxd */
	[0x6a] = BARE(1, STEP_OTHER),             /* push */
	[0x70 ... 0x7f] = BARE(1, STEP_BRANCH),
	[0x80] = MODRM(ANY, 1),                   /* arithmetic with a constant */
	[0x81] = MODRM(ANY, 4),
	[0x83] = MODRM(ANY, 1),
	[0x84 ... 0x8b] = MODRM(ANY, 0),          /* test, xchg, mov */
	[OPCODE_LEA] = MODRM(ANY, 0),
	[0x90] = BARE(0, STEP_OTHER),             /* nop */
	[0xa8] = BARE(1, STEP_OTHER),             /* test */
	[0xb8 ... 0xbf] = BARE(4, STEP_OTHER),    /* mov */
	[0xc1] = MODRM(ANY, 1),                   /* shifts */
	[0xc3] = BARE(0, STEP_RETURN),
	[0xc6] = MODRM(0x01, 1),                  /* mov */
	[0xc7] = MODRM(0x01, 4),
	[0xe8] = BARE(4, STEP_CALL),
	[0xe9] = BARE(4, STEP_JUMP),
	[0xeb] = BARE(1, STEP_JUMP),
	[0xf6] = MODRM(0x01, 1),                  /* test */
	[0xff] = MODRM(0x47, 0),                  /* inc, dec, call through a pointer, push */
	[0x110 ... 0x111] = MODRM(ANY, 0),        /* movups */
	[0x11f] = MODRM(ANY, 0),                  /* nop */
	[0x128 ... 0x129] = MODRM(ANY, 0),        /* movaps */
	[0x140 ... 0x14f] = MODRM(ANY, 0),        /* cmov */
	[0x180 ... 0x18f] = BARE(4, STEP_BRANCH),
	[0x190 ... 0x19f] = MODRM(ANY, 0),        /* set */
	[0x1af] = MODRM(ANY, 0),                  /* imul */
	[0x1b6 ... 0x1b7] = MODRM(ANY, 0),        /* movzx */
};
// clang-format on

static enum machine_step_kind kind_of(const ZydisDecodedInstruction *instruction)
{
	bool is_direct = instruction->raw.imm[0].is_relative;
	bool uses_rip = instruction->raw.modrm.mod == 0 && instruction->raw.modrm.rm == MODRM_RIP_RELATIVE;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_LEA:
		return uses_rip ? STEP_LOAD : STEP_OTHER;
	case ZYDIS_MNEMONIC_MOV:
		return uses_rip && instruction->opcode == OPCODE_MOV_TO_REGISTER ? STEP_READ : STEP_OTHER;
	case ZYDIS_MNEMONIC_CALL:
		return is_direct ? STEP_CALL : STEP_OTHER;
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? STEP_JUMP : STEP_STOP;
	case ZYDIS_MNEMONIC_RET:
		return STEP_RETURN;
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_INT3:
		return STEP_STOP;
	default:
		return is_direct ? STEP_BRANCH : STEP_OTHER;
	}
}

size_t machine_step__decode_fully(const uint8_t *bytes, size_t size, uint64_t address, struct machine_step *step)
{
	ZydisDecodedInstruction instruction;
	ZydisDecoder decoder;
	int64_t distance;

	decoder__set_up(&decoder);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &instruction)))
		return 0;
	distance = instruction.raw.imm[0].is_relative ? instruction.raw.imm[0].value.s : instruction.raw.disp.value;
	*step = (struct machine_step){
		.address = address, .target = address + instruction.length + distance, .kind = kind_of(&instruction)};
	return instruction.length;
}

static int32_t signed_at(const uint8_t *bytes, size_t size)
{
	int32_t word;

	memcpy(&word, bytes, sizeof(word));
	return size == 1 ? (int8_t)word : word;
}

/* With its SIB byte and its displacement. */
static size_t size_of_modrm(const uint8_t *modrm)
{
	unsigned mode = modrm[0] >> 6, base = modrm[0] & 7;
	bool has_sib = base == MODRM_SIB;

	if (mode == MODRM_REGISTER)
		return 1;
	if (has_sib)
		base = modrm[1] & 7;
	return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || base == MODRM_RIP_RELATIVE ? 4 : 0);
}

/* Compilers make most instructions from these forms. Returns 0 for any other. */
static size_t decode_common(const uint8_t *bytes, uint64_t address, struct machine_step *step)
{
	const uint8_t *next = bytes;
	unsigned rex = (*next & 0xf0) == REX ? *next++ : 0, opcode = *next++;
	struct form form;
	int32_t distance;

	if (opcode == OPCODE_ESCAPE)
		opcode = 0x100 + *next++;
	form = forms[opcode];
	if (!form.is_common)
		return 0;
	if (form.variants) {
		bool uses_rip = (*next & 0xc7) == MODRM_RIP_RELATIVE;

		if (!(form.variants >> (*next >> 3 & 7) & 1) || (opcode == OPCODE_LEA && *next >> 6 == MODRM_REGISTER))
			return 0;
		if (uses_rip && (opcode == OPCODE_LEA || opcode == OPCODE_MOV_TO_REGISTER))
			form.kind = opcode == OPCODE_LEA ? STEP_LOAD : STEP_READ;
		distance = signed_at(next + 1, sizeof(distance));
		next += size_of_modrm(next);
	} else {
		distance = signed_at(next, form.constant_bytes);
	}
	next += (opcode & ~7u) == OPCODE_MOV_CONSTANT && rex & REX_WIDE ? sizeof(uint64_t) : form.constant_bytes;
	*step = (struct machine_step){
		.address = address, .target = address + (next - bytes) + distance, .kind = form.kind};
	return next - bytes;
}

size_t machine_step__decode(const uint8_t *bytes, size_t size, uint64_t address, struct machine_step *step)
{
	size_t length = size < ZYDIS_MAX_INSTRUCTION_LENGTH ? 0 : decode_common(bytes, address, step);

	return length ?: machine_step__decode_fully(bytes, size, address, step);
}
