/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "bpf/unwind/unwind.h"

#include "bpf/unwind/trampoline.h"

#define WORD sizeof(__u64)

/* A frame's saved registers lie a little below its return address, which is read first. */
#define WINDOW_SLACK 256

#define PLT_STUB_BYTES 16

/* A frame pointer further above the stack pointer than this is taken for some other value. */
#define MAX_GUESSED_FRAME_BYTES (1 << 20)

/* Not an enum native_end: there is a caller. */
#define NATIVE_GOES_ON (-1)

static __always_inline __u32 bit(__u32 number)
{
	return 1u << (number % 32);
}

/* The stack is read a page at a time, since unwinding only goes up it. Returns false if it cannot be read. */
__noinline int native_unwinder__fetch(struct native_unwinder *unwinder, __u64 *word, __u64 address)
{
	__u64 page = address & ~(PAGE_SIZE - 1);
	__u64 start = address - page > WINDOW_SLACK ? address - WINDOW_SLACK : page;

	if (!unwinder || !word)
		return false;
	if (address % WORD)
		return !target_memory__read_word(&unwinder->memory, word, address);
	unwinder->window_start = unwinder->window_end = 0;
	if (target_memory__read(&unwinder->memory, unwinder->window, at_most(page + PAGE_SIZE - start, PAGE_SIZE),
				start))
		return false;
	unwinder->window_start = start;
	unwinder->window_end = page + PAGE_SIZE;
	*word = *(__u64 *)&unwinder->window[at_most(address - start, PAGE_SIZE)];
	return true;
}

/* What every frame needs is inlined: where returns are guarded against speculation, a call costs more than the work. */
static __always_inline bool read_stack(struct native_unwinder *unwinder, __u64 *word, __u64 address)
{
	if (address % WORD || address < unwinder->window_start || address >= unwinder->window_end)
		return native_unwinder__fetch(unwinder, word, address);
	*word = *(__u64 *)&unwinder->window[at_most(address - unwinder->window_start, PAGE_SIZE)];
	return true;
}

/* Returns the index of the region that holds the address, or -1 if that is not code. */
__noinline int native_unwinder__locate(struct native_unwinder *unwinder, struct regions *regions, __u64 address)
{
	struct region *region;
	int index, kind;

	if (!unwinder || !regions)
		return -1;
	index = regions__find(regions, address);
	if (index >= 0)
		return index;
	kind = mapping__find(&unwinder->mapping, unwinder->mm, address);
	if (kind != MAPPING_CODE && kind != MAPPING_ANONYMOUS_CODE)
		return -1;

	index = (int)(regions->count++ % MAX_REGIONS);
	region = regions__at(regions, index);
	*region = (struct region){.start = unwinder->mapping.start, .end = unwinder->mapping.end};
	if (kind == MAPPING_CODE) {
		region->file_offset = unwinder->mapping.file_offset;
		region->file = native_files__id(&unwinder->mapping, unwinder->pid, true);
	} else {
		region->file = region->start == unwinder->vdso ? FILE_VDSO : FILE_ANONYMOUS;
	}
	return index;
}

/* Sets callers[number] to what the register held in the caller. Returns false if that is not known. */
static __always_inline bool restore(struct native_unwinder *unwinder, const struct saved_register *saved, __u32 number,
				    __u64 cfa)
{
	__u64 *result = &unwinder->callers[number];

	switch (saved->how) {
	case SAVED_AT_CFA:
		return read_stack(unwinder, result, cfa + saved->value);
	case SAVED_AT_FP:
		return unwinder->known_registers & bit(REGISTER_FP) &&
		       native_unwinder__fetch(unwinder, result, unwinder->registers[REGISTER_FP] + saved->value);
	case SAVED_IN_REGISTER:
		number = (__u16)saved->value;
		break;
	case SAVED_UNCHANGED:
		break;
	default:
		return false;
	}
	*result = unwinder->registers[at_most(number, REGISTERS - 1)];
	return unwinder->known_registers & bit(number);
}

/* Moves the registers on to the caller's. Returns false if the rule cannot be followed. */
__noinline int native_unwinder__follow(struct native_unwinder *unwinder, struct unwind_rule *rule)
{
	__u32 known = bit(REGISTER_SP) | bit(REGISTER_PC);
	__u64 cfa, *registers;

	if (!unwinder || !rule || !(unwinder->known_registers & bit(rule->cfa_register)))
		return false;
	registers = unwinder->registers;
	cfa = registers[at_most(rule->cfa_register, REGISTERS - 1)] + rule->cfa_offset;
	if (rule->kind == RULE_INDIRECT) {
		if (!native_unwinder__fetch(unwinder, &cfa, cfa))
			return false;
		cfa += rule->cfa_extra;
	} else if (rule->kind == RULE_PLT && registers[REGISTER_PC] % PLT_STUB_BYTES >= (__u64)rule->cfa_extra) {
		cfa += WORD;
	}
	/* Only vfork(), as the innermost frame, has taken its return address off the stack. */
	if (cfa < registers[REGISTER_SP] + unwinder->is_caller)
		return false;

	if (!restore(unwinder, &rule->saved[TRACKED_PC], REGISTER_PC, cfa))
		return false;
	if (restore(unwinder, &rule->saved[TRACKED_FP], REGISTER_FP, cfa))
		known |= bit(REGISTER_FP);
	if (restore(unwinder, &rule->saved[TRACKED_BASE], REGISTER_BASE, cfa))
		known |= bit(REGISTER_BASE);
	registers[REGISTER_PC] = unwinder->callers[REGISTER_PC];
	registers[REGISTER_FP] = unwinder->callers[REGISTER_FP];
	registers[REGISTER_BASE] = unwinder->callers[REGISTER_BASE];
	registers[REGISTER_SP] = cfa;
	unwinder->known_registers = known;
	unwinder->is_caller = true;
	return true;
}

static __always_inline bool follow_signal(struct native_unwinder *unwinder)
{
	if (target_memory__read(&unwinder->memory, unwinder->callers, sizeof(unwinder->callers),
				unwinder->registers[REGISTER_SP] + UCONTEXT_REGISTERS_OFFSET))
		return false;
	arch_signal_registers(unwinder->callers, unwinder->registers);
	unwinder->known_registers = ALL_REGISTERS;
	unwinder->is_caller = false;
	return true;
}

/* A guess: the code may not keep a frame pointer. User space checks that, and marks the step if it cannot. */
static __always_inline bool follow_frame_pointer(struct native_unwinder *unwinder)
{
	__u64 pointer = unwinder->registers[REGISTER_FP];
	struct unwind_rule rule = {
		.kind = RULE_REGISTER,
		.cfa_register = REGISTER_FP,
		.cfa_offset = 2 * WORD,
		.saved[TRACKED_PC] = {.how = SAVED_AT_CFA, .value = -(int)WORD},
		.saved[TRACKED_FP] = {.how = SAVED_AT_CFA, .value = -2 * (int)WORD},
		.saved[TRACKED_BASE] = {.how = SAVED_LOST},
	};

	return pointer % WORD == 0 && pointer - unwinder->registers[REGISTER_SP] < MAX_GUESSED_FRAME_BYTES &&
	       native_unwinder__follow(unwinder, &rule);
}

/* Returns whether the current frame is one of CPython's trampolines, and if so sets `trampoline_rule`. */
__noinline int native_unwinder__is_in_trampoline(struct native_unwinder *unwinder)
{
	return unwinder && trampoline__find_rule(&unwinder->memory, &unwinder->trampoline_rule,
						 unwinder->registers[REGISTER_PC], unwinder->is_caller);
}

static __always_inline bool covers(const struct rule_span *span, __u32 file, __u32 offset)
{
	return span->file == file && offset >= span->start && offset < span->end;
}

/* Returns NULL if the file has no table. */
static __always_inline struct unwind_rule *rule_at(struct native_unwinder *unwinder, __u32 file, __u32 offset)
{
	__u32 place = unwinder->is_caller ? offset : offset / LEAF_STRETCH_BYTES;
	__u32 hash = place * 0x9e3779b1u + file * 0x85ebca6bu;
	struct rule_span *span = &unwinder->leaf_rules[hash / (0x100000000 / LEAF_MEMOS)];

	if (unwinder->is_caller) {
		span = &unwinder->caller_rules[2 * (hash / (0x100000000 / CALLER_MEMO_PAIRS))];
		if (covers(&span[1], file, offset))
			return &span[1].rule;
		if (!covers(span, file, offset))
			span[1] = span[0];
	}
	return covers(span, file, offset) ||
			       native_files__rule(IN_USER_SPACE(walker__of_unwinder(unwinder), ) span, file, offset)
		       ? &span->rule
		       : NULL;
}

static __always_inline int leave(struct native_unwinder *unwinder, struct native_frame *frame, __u32 file, __u32 offset)
{
	struct unwind_rule *rule = NULL;

	if (file == FILE_ANONYMOUS) {
		if (native_unwinder__is_in_trampoline(unwinder)) {
			frame->file = FILE_TRAMPOLINE;
			rule = &unwinder->trampoline_rule;
		}
	} else if (file == FILE_UNKNOWN || !(rule = rule_at(unwinder, file, offset))) {
		return NATIVE_NO_TABLE;
	}
	/* In the new thread, clone() returns 0. */
	if (rule && rule->kind == RULE_CLONE && !unwinder->is_caller && !unwinder->registers[REGISTER_RESULT])
		return NATIVE_COMPLETE;
	switch (rule ? rule->kind : RULE_NONE) {
	case RULE_NONE:
		frame->caller_by_fp = true;
		return follow_frame_pointer(unwinder) ? NATIVE_GOES_ON : NATIVE_NO_ENTRY;
	case RULE_ROOT:
		return NATIVE_COMPLETE;
	case RULE_SIGNAL:
		frame->is_signal = true;
		return follow_signal(unwinder) ? NATIVE_GOES_ON : NATIVE_FAILED;
	case RULE_UNSUPPORTED:
		return NATIVE_FAILED;
	default:
		if (!native_unwinder__follow(unwinder, rule))
			return NATIVE_FAILED;
		/* Some runtimes end a stack with a return address of 0 instead of a rule. */
		return unwinder->registers[REGISTER_PC] ? NATIVE_GOES_ON : NATIVE_COMPLETE;
	}
}

__noinline int native_unwinder__step(struct native_unwinder *unwinder, struct regions *regions,
				     struct sample_buffer *sample)
{
	struct native_frame *frame;
	struct region *region;
	__u64 address, offset;
	int index;

	if (!unwinder || !regions || !sample)
		return NATIVE_FAILED;
	/* A call can be its function's last instruction, and then the return address is in the next function. */
	address = unwinder->registers[REGISTER_PC] - unwinder->is_caller;
	if (!regions->count || !region__holds(regions__at(regions, unwinder->region), address)) {
		index = native_unwinder__locate(unwinder, regions, address);
		if (index < 0)
			return NATIVE_FAILED;
		unwinder->region = index;
	}
	region = regions__at(regions, unwinder->region);
	offset = region->file == FILE_ANONYMOUS ? 0 : address - region->start + region->file_offset;
	if (offset >= 0xffffffff)
		return NATIVE_FAILED;

	frame = sample__native_frame(sample, sample->record.native_depth++);
	*frame = (struct native_frame){
		.file = region->file, .offset = offset, .stack_pointer = unwinder->registers[REGISTER_SP]};
	return leave(unwinder, frame, region->file, offset);
}

struct loop {
	struct native_unwinder *unwinder;
	struct regions *regions;
	struct sample_buffer *sample;
};

static long step(UNUSED __u64 index, struct loop *loop)
{
	int end = native_unwinder__step(loop->unwinder, loop->regions, loop->sample);

	if (end == NATIVE_GOES_ON)
		return LOOP_ON;
	loop->sample->record.native_end = end;
	return LOOP_STOP;
}

__noinline int native_unwinder__run(struct native_unwinder *unwinder, struct regions *regions,
				    struct sample_buffer *sample)
{
	struct loop loop = {.unwinder = unwinder, .regions = regions, .sample = sample};

	if (!unwinder || !regions || !sample)
		return 0;
	sample->record.native_depth = 0;
	sample->record.native_end = NATIVE_TOO_DEEP;
	bpf_loop(MAX_NATIVE_FRAMES, step, &loop, 0);
	/* To find the file anew is also to ask for its table again. */
	if (sample->record.native_end == NATIVE_NO_TABLE)
		regions->version = NO_VERSION;
	return 0;
}
