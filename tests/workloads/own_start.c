/* SPDX-License-Identifier: MIT */
/* Entry code without an unwind entry, as old C libraries have it. Link it with launcher.c and -nostartfiles. */
__asm__(".text\n.globl _start\n_start: xor %ebp, %ebp\nmov %rdx, %r9\npop %rsi\nmov %rsp, %rdx\nand $-16, %rsp\n"
	"push %rax\npush %rsp\nxor %r8d, %r8d\nxor %ecx, %ecx\nlea main(%rip), %rdi\n"
	"call __libc_start_main@PLT\nhlt");
