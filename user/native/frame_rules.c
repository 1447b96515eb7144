/* SPDX-License-Identifier: MIT */
#include "native/frame_rules.h"

#include <dwarf.h>

#include "native/byte_reader.h"

#define MAX_REMEMBERED 32
#define OPERAND_MASK 0x3f

struct state {
	uint8_t kind; /* how the CFA is found */
	uint64_t cfa_register;
	int64_t cfa_offset;
	int64_t cfa_extra;
	struct saved_register saved[TRACKED_REGISTERS];
	bool moves_stack; /* as in longjmp(): the caller's stack pointer is not the CFA */
};

struct machine {
	const struct frame_entry *entry;
	struct byte_reader code;
	uint64_t location;
	struct state state;
	struct state initial;
	struct state remembered[MAX_REMEMBERED];
	unsigned remembered_count;
	rule_handler *handler;
	void *context;
};

static uint64_t read_unsigned(struct machine *machine)
{
	return reader__leb128(&machine->code, false);
}

/* In units of the entry's data alignment. Unsigned arithmetic, since the factors are untrusted. */
static int64_t read_offset(struct machine *machine, bool is_signed)
{
	return (int64_t)(reader__leb128(&machine->code, is_signed) *
			 (uint64_t)machine->entry->common->data_alignment_factor);
}

static struct byte_reader read_expression(struct machine *machine)
{
	uint64_t size = read_unsigned(machine);
	const uint8_t *start = reader__skip(&machine->code, size);

	return (struct byte_reader){.next = start, .end = start ? start + size : NULL};
}

static int tracked_index(const struct machine *machine, uint64_t number)
{
	if (number == machine->entry->common->return_address_register)
		return TRACKED_PC;
	return number == REGISTER_FP ? TRACKED_FP : number == REGISTER_BASE ? TRACKED_BASE : -1;
}

/* Not an enum saved_how: DWARF's "undefined", which for the return address marks the root. */
#define SAVED_UNDEFINED 0xff

static void save(struct machine *machine, uint64_t number, uint16_t how, int64_t value)
{
	int index = tracked_index(machine, number);
	bool fits = value == (int16_t)value && (how != SAVED_IN_REGISTER || (value >= 0 && value < REGISTERS));

	if (number == REGISTER_SP)
		machine->state.moves_stack = true;
	if (index >= 0)
		machine->state.saved[index] = fits ? (struct saved_register){.how = how, .value = (int16_t)value}
						   : (struct saved_register){.how = SAVED_LOST};
}

static void restore(struct machine *machine, uint64_t number)
{
	int index = tracked_index(machine, number);

	if (number == REGISTER_SP)
		machine->state.moves_stack = machine->initial.moves_stack;
	if (index >= 0)
		machine->state.saved[index] = machine->initial.saved[index];
}

static bool is_at_end(const struct byte_reader *expression)
{
	return !expression->failed && expression->next == expression->end;
}

/* A function that realigns its stack saves registers relative to rbp. */
static void save_by_expression(struct machine *machine, uint64_t number)
{
	struct byte_reader expression = read_expression(machine);
	bool is_rbp = reader__unsigned(&expression, 1) == DW_OP_breg0 + REGISTER_FP;
	int64_t offset = (int64_t)reader__leb128(&expression, true);

	if (is_rbp && is_at_end(&expression))
		save(machine, number, SAVED_AT_FP, offset);
	else
		save(machine, number, SAVED_LOST, 0);
}

/* What linkers write for the stubs: (rip & 15) >= N ? 8 : 0, added on. */
static bool match_plt(const struct byte_reader *rest, int64_t *threshold)
{
	static const uint8_t before[] = {DW_OP_breg0 + REGISTER_PC, 0, DW_OP_lit15, DW_OP_and};
	static const uint8_t after[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};

	if (rest->end - rest->next != sizeof(before) + 1 + sizeof(after) ||
	    memcmp(rest->next, before, sizeof(before)) != 0 ||
	    memcmp(rest->end - sizeof(after), after, sizeof(after)) != 0)
		return false;
	*threshold = rest->next[sizeof(before)] - DW_OP_lit0;
	return *threshold >= 0 && *threshold <= 15;
}

static void define_cfa_by_expression(struct machine *machine)
{
	struct byte_reader expression = read_expression(machine);
	struct state *state = &machine->state;

	state->kind = RULE_UNSUPPORTED;
	state->cfa_register = reader__unsigned(&expression, 1) - DW_OP_breg0;
	state->cfa_offset = (int64_t)reader__leb128(&expression, true);
	state->cfa_extra = 0;
	if (is_at_end(&expression)) {
		state->kind = RULE_REGISTER;
	} else if (match_plt(&expression, &state->cfa_extra)) {
		state->kind = RULE_PLT;
	} else if (reader__unsigned(&expression, 1) == DW_OP_deref) {
		if (!is_at_end(&expression) && reader__unsigned(&expression, 1) == DW_OP_plus_uconst)
			state->cfa_extra = (int64_t)reader__leb128(&expression, false);
		else if (!is_at_end(&expression) || expression.next[-1] != DW_OP_deref)
			return;
		if (is_at_end(&expression))
			state->kind = RULE_INDIRECT;
	}
}

static struct unwind_rule rule_of(const struct machine *machine)
{
	const struct state *state = &machine->state;
	uint16_t return_address = state->saved[TRACKED_PC].how;
	struct unwind_rule rule = {.kind = RULE_UNSUPPORTED};

	if (machine->entry->is_signal_frame)
		return (struct unwind_rule){.kind = RULE_SIGNAL};
	if (return_address == SAVED_UNDEFINED)
		return (struct unwind_rule){.kind = RULE_ROOT};
	if (machine->code.failed || state->kind == RULE_UNSUPPORTED || state->moves_stack ||
	    state->cfa_register >= REGISTERS || state->cfa_offset != (int32_t)state->cfa_offset ||
	    state->cfa_extra != (int16_t)state->cfa_extra || return_address == SAVED_UNCHANGED ||
	    return_address == SAVED_LOST)
		return rule;

	rule.kind = state->kind;
	rule.cfa_register = state->cfa_register;
	rule.cfa_offset = (int32_t)state->cfa_offset;
	rule.cfa_extra = (int16_t)state->cfa_extra;
	for (int i = 0; i < TRACKED_REGISTERS; i++)
		rule.saved[i] = state->saved[i].how == SAVED_UNDEFINED ? (struct saved_register){.how = SAVED_LOST}
								       : state->saved[i];
	return rule;
}

static void advance_by(struct machine *machine, uint64_t bytes)
{
	uint64_t rest = machine->entry->range.end - machine->location;
	struct unwind_rule rule = rule_of(machine);

	if (bytes && rest)
		machine->handler(machine->context, machine->location, &rule);
	machine->location += MIN(bytes, rest);
}

static void advance(struct machine *machine, uint64_t units)
{
	advance_by(machine, units * machine->entry->common->code_alignment_factor);
}

/* The instructions whose first operand is a register. */
static bool run_register_instruction(struct machine *machine, uint8_t opcode)
{
	uint64_t number = read_unsigned(machine);
	struct state *state = &machine->state;

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		save(machine, number, SAVED_AT_CFA, read_offset(machine, opcode == DW_CFA_offset_extended_sf));
		return true;
	case DW_CFA_restore_extended:
		restore(machine, number);
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		save(machine, number, opcode == DW_CFA_undefined ? SAVED_UNDEFINED : SAVED_UNCHANGED, 0);
		return true;
	case DW_CFA_register:
		save(machine, number, SAVED_IN_REGISTER, (int64_t)read_unsigned(machine));
		return true;
	case DW_CFA_expression:
		save_by_expression(machine, number);
		return true;
	case DW_CFA_val_expression:
		read_expression(machine);
		save(machine, number, SAVED_LOST, 0);
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_GNU_negative_offset_extended:
		read_unsigned(machine);
		save(machine, number, SAVED_LOST, 0);
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		if (opcode != DW_CFA_def_cfa_register)
			state->cfa_offset =
				opcode == DW_CFA_def_cfa ? (int64_t)read_unsigned(machine) : read_offset(machine, true);
		/* After an expression there is no offset to keep. */
		state->kind = opcode != DW_CFA_def_cfa_register || state->kind == RULE_REGISTER ? RULE_REGISTER
												: RULE_UNSUPPORTED;
		state->cfa_register = number;
		state->cfa_extra = 0;
		return true;
	default:
		return false;
	}
}

static bool run_instruction(struct machine *machine)
{
	uint8_t opcode = reader__unsigned(&machine->code, 1);
	uint8_t operand = opcode & OPERAND_MASK;

	switch (opcode & ~OPERAND_MASK ? opcode & ~OPERAND_MASK : opcode) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_advance_loc:
		advance(machine, operand);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(machine, reader__unsigned(&machine->code, 1 << (opcode - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_offset:
		save(machine, operand, SAVED_AT_CFA, read_offset(machine, false));
		return true;
	case DW_CFA_restore:
		restore(machine, operand);
		return true;
	case DW_CFA_def_cfa_offset:
		machine->state.cfa_offset = (int64_t)read_unsigned(machine);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		machine->state.cfa_offset = read_offset(machine, true);
		return true;
	case DW_CFA_def_cfa_expression:
		define_cfa_by_expression(machine);
		return true;
	case DW_CFA_remember_state:
		if (machine->remembered_count == MAX_REMEMBERED)
			return false;
		machine->remembered[machine->remembered_count++] = machine->state;
		return true;
	case DW_CFA_restore_state:
		if (!machine->remembered_count)
			return false;
		machine->state = machine->remembered[--machine->remembered_count];
		return true;
	case DW_CFA_GNU_args_size:
		read_unsigned(machine);
		return true;
	default:
		return run_register_instruction(machine, opcode);
	}
}

static void run(struct machine *machine, const uint8_t *start, const uint8_t *end)
{
	machine->code.next = start;
	machine->code.end = end;
	while (!machine->code.failed && machine->code.next < end) {
		if (!run_instruction(machine))
			machine->code.failed = true;
	}
}

bool frame_rules__run(const struct frame_entry *entry, rule_handler *handler, void *context)
{
	struct machine machine;

	/* Member by member: clearing the remembered states for each of a million entries would show. */
	machine.entry = entry;
	machine.code.failed = false;
	machine.location = entry->range.start;
	machine.initial = machine.state = (struct state){.kind = RULE_UNSUPPORTED};
	machine.remembered_count = 0;
	machine.handler = handler;
	machine.context = context;

	run(&machine, entry->common->initial_instructions, entry->common->initial_instructions_end);
	machine.initial = machine.state;
	run(&machine, entry->instructions, entry->instructions_end);
	advance_by(&machine, UINT64_MAX);
	return !machine.code.failed;
}
