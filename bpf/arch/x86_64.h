/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Implements arch.h for x86-64. */
#pragma once

#define ARCH_PAGE_SHIFT 12
#define USER_ADDRESS_END (1ul << 56) /* with 5-level paging too */
#define ARCH_IRQ_WORK_TRACEPOINT "irq_work_exit"

/* After `push %rbp; mov %rsp,%rbp`, rbp points to the caller's rbp, and the return address is above that. */
#define ARCH_FRAME_POINTER_RULE                                                         \
	((struct unwind_rule){.kind = RULE_REGISTER,                                    \
			      .cfa_register = REGISTER_FP,                              \
			      .cfa_offset = 16,                                         \
			      .saved[TRACKED_PC] = {.how = SAVED_AT_CFA, .value = -8},  \
			      .saved[TRACKED_FP] = {.how = SAVED_AT_CFA, .value = -16}, \
			      .saved[TRACKED_BASE] = {.how = SAVED_LOST}})

/* Copies the members of `*from` to the array `registers`. */
#define IN_DWARF_ORDER(X) \
	X(ax) X(dx) X(cx) X(bx) X(si) X(di) X(bp) X(sp) X(r8) X(r9) X(r10) X(r11) X(r12) X(r13) X(r14) X(r15) X(ip)
#define COPY_REGISTER(name) *registers++ = from->name;

#define PLT_STUB_BYTES 16

/* A signal frame is a ucontext_t, whose registers follow its flags, link and signal stack. */
#define UCONTEXT_REGISTERS_OFFSET 40

struct ucontext_registers {
	__u64 r8, r9, r10, r11, r12, r13, r14, r15, di, si, bp, bx, dx, ax, cx, sp, ip;
};

/* CPython's trampolines vary even between patch releases, so they are recognised by their first eight bytes. */
#define TRAMPOLINE_WITH_RBP 0xc35dd1ffe5894855ull    /* push %rbp; mov %rsp,%rbp; call *%rcx; pop %rbp; ret */
#define TRAMPOLINE_WITHOUT_RBP 0x8348d1ff08ec8348ull /* sub $8,%rsp; call *%rcx; add $8,%rsp; ret */
#define TRAMPOLINE_AFTER_CALL 6

static __always_inline __u64 arch__code_address(__u64 saved)
{
	return saved;
}

static __always_inline __u64 arch__pushed_by_stub(const struct unwind_rule *rule, __u64 pc)
{
	return pc % PLT_STUB_BYTES >= (__u64)rule->cfa_extra ? sizeof(__u64) : 0;
}

static __always_inline bool arch__leave_signal_frame(const struct target_memory *memory, __u64 registers[REGISTERS],
						     __u64 scratch[REGISTERS])
{
	struct ucontext_registers *from = (struct ucontext_registers *)scratch;

	if (target_memory__read(memory, from, sizeof(*from), registers[REGISTER_SP] + UCONTEXT_REGISTERS_OFFSET))
		return false;
	IN_DWARF_ORDER(COPY_REGISTER)
	return true;
}

static __always_inline bool arch__trampoline_rule(const struct target_memory *memory, struct unwind_rule *rule,
						  __u64 pc, bool is_return_address)
{
	/*
	 * The offsets of the instructions of both forms. -4 is the endbr64 that -fcf-protection puts in front.
	 * Trampolines can lie back to back, so the offsets that could also reach into a neighbour come last.
	 */
	static const int offsets[] = {TRAMPOLINE_AFTER_CALL, 0, 1, 4, 7, 10, -4};

	for (unsigned i = 0; i < (is_return_address ? 1 : sizeof(offsets) / sizeof(*offsets)); i++) {
		bool has_pushed = offsets[i] > 0 && offsets[i] <= TRAMPOLINE_AFTER_CALL;
		__u64 code;

		target_memory__read_word(memory, &code, pc - offsets[i]);
		if (code != TRAMPOLINE_WITH_RBP && code != TRAMPOLINE_WITHOUT_RBP)
			continue;
		*rule = (struct unwind_rule){.kind = RULE_REGISTER,
					     .cfa_register = REGISTER_SP,
					     .cfa_offset = has_pushed ? 16 : 8,
					     .saved[TRACKED_PC] = {.how = SAVED_AT_CFA, .value = -8}};
		if (has_pushed && code == TRAMPOLINE_WITH_RBP)
			rule->saved[TRACKED_FP] = (struct saved_register){.how = SAVED_AT_CFA, .value = -16};
		return true;
	}
	return false;
}

#ifdef __bpf__
#include "vmlinux/x86_64.h"

#define SYSCALL_POLL 7
#define SYSCALL_SELECT 23
#define SYSCALL_FUTEX 202
#define SYSCALL_EPOLL_WAIT 232
#define SYSCALL_PSELECT6 270
#define SYSCALL_PPOLL 271
#define SYSCALL_EPOLL_PWAIT 281
#define SYSCALL_EPOLL_PWAIT2 441

/* A tick's context begins with a struct pt_regs. This is the index of cs, whose low bits are the privilege level. */
#define TICK_CODE_SEGMENT 17
#define PRIVILEGE_MASK 3

#define user_regs(task) ((struct pt_regs *)bpf_task_pt_regs(task))

static __always_inline void arch__user_registers(struct task_struct *task, __u64 registers[REGISTERS])
{
	struct pt_regs *from = user_regs(task);

	IN_DWARF_ORDER(COPY_REGISTER)
}

static __always_inline __u64 arch__user_pc(struct task_struct *task)
{
	return user_regs(task)->ip;
}

static __always_inline __u64 arch__user_sp(struct task_struct *task)
{
	return user_regs(task)->sp;
}

/* In glibc and musl alike, that is the thread pointer. */
static __always_inline __u64 arch__pthread_self(struct task_struct *task)
{
	return ((struct task_struct___x86_64 *)task)->thread.fsbase;
}

static __always_inline __u64 arch__pthread_of_other(__u64 task)
{
	struct task_struct___x86_64 *other = (void *)task;

	return BPF_CORE_READ(other, thread.fsbase);
}

static __always_inline void arch__registers_at(__u64 address, __u64 registers[REGISTERS])
{
	struct pt_regs *from = (void *)address;

#define READ_REGISTER(name) bpf_core_read(registers++, sizeof(*registers), &from->name);
	IN_DWARF_ORDER(READ_REGISTER)
}

static __always_inline bool arch__is_polling_at(__u64 address)
{
	struct pt_regs *user = (void *)address;
	__u64 call = BPF_CORE_READ(user, orig_ax);

	if (call == SYSCALL_FUTEX)
		return futex_operation_waits(BPF_CORE_READ(user, si)) && BPF_CORE_READ(user, r10);
	return call == SYSCALL_POLL || call == SYSCALL_PPOLL || call == SYSCALL_SELECT || call == SYSCALL_PSELECT6 ||
	       call == SYSCALL_EPOLL_WAIT || call == SYSCALL_EPOLL_PWAIT || call == SYSCALL_EPOLL_PWAIT2;
}

static __always_inline __u64 arch__vdso(struct task_struct *task)
{
	return (__u64)((struct mm_struct___x86_64 *)task->mm)->context.vdso;
}

static __always_inline __u64 arch__futex_call(struct task_struct *task, __u32 *operation)
{
	struct pt_regs *user = user_regs(task);

	*operation = user->si;
	return user->orig_ax == SYSCALL_FUTEX ? user->di : 0;
}

static __always_inline bool arch__tick_was_in_user_space(void *context)
{
	return ((__u64 *)context)[TICK_CODE_SEGMENT] & PRIVILEGE_MASK;
}

static __always_inline void arch__return_addresses(const __u64 registers[REGISTERS], __u64 entry_sp, __u64 found[2])
{
	target_memory__read_word(NULL, &found[0], entry_sp);
	target_memory__read_word(NULL, &found[1], registers[REGISTER_FP] + sizeof(__u64));
}
#endif
