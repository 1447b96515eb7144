/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include <fcntl.h>

#include "calls.h"
#include "native/machine_code.h"
#include "util/descriptor.h"

enum {
	RBX = 3,
	RSI = 4,
	RDI = 5,
	R12 = 12
};

/* A function of this very program, with the label NAME_site where its probe belongs. It is never called. */
#define EXAMPLE(name, before, after) \
	__asm__(".pushsection .text\n" #name ": " before "\n" #name "_site: " after "\n" #name "_end:\n.popsection")

EXAMPLE(pushes, "", "push %rbp; call pushes; ret");
EXAMPLE(guarded, "endbr64", "push %r13; ret");
EXAMPLE(calls, "sub $0x28, %rsp; xor %eax, %eax; mov %rsp, %rcx; mov %rdi, (%rsp); punpcklqdq %xmm1, %xmm0",
	"call pushes; ret");
EXAMPLE(moves, "mov %rsi, %r12; mov $12, %esi; mov %rdi, %rbx; lea 8(%rsp), %rdi", "jne pushes; ret");
EXAMPLE(loses, "", "mov %esi, %ebx; xor %esi, %esi; call pushes; ret");
EXAMPLE(loops, "", "sub $8, %rsp; 1: nop; call pushes; jne 1b; ret");
EXAMPLE(switches, "", "sub $8, %rsp; call pushes; jmp *%rax");
EXAMPLE(aligns, "", "and $-32, %rsp; call pushes; ret");
EXAMPLE(returns, "", "xor %eax, %eax; ret; call pushes");
EXAMPLE(clobbers, "", "rep movsb; call pushes; ret");
EXAMPLE(indirect, "", "call *%rax; push %rbx; ret");

static struct probe_site find(const char *name, bool avoid_calls, bool is_at_label)
{
	g_autofree char *site_name = g_strconcat(name, "_site", NULL), *end_name = g_strconcat(name, "_end", NULL);
	auto_close int fd = open("/proc/self/exe", O_RDONLY);
	struct elf_file *file = elf_file__open(fd);
	uint64_t start = elf_file__symbol(file, name);
	struct probe_site site =
		machine_code__probe_site(file, start, elf_file__symbol(file, end_name) - start, avoid_calls);

	assert_int_not_equal(start, 0);
	assert_int_equal(site.address, is_at_label ? elf_file__symbol(file, site_name) : start);
	elf_file__close(file);
	return site;
}

static void check(struct probe_site site, bool is_emulated, int first, int second, unsigned stack_bytes)
{
	assert_int_equal(site.is_emulated, is_emulated);
	assert_int_equal(site.argument_registers[0], first);
	assert_int_equal(site.argument_registers[1], second);
	assert_int_equal(site.stack_bytes, stack_bytes);
}

TEST(a_probe_goes_on_the_first_emulated_instruction)
{
	check(find("pushes", false, true), true, RDI, RSI, 0);
	check(find("guarded", false, true), true, RDI, RSI, 0);
	check(find("calls", false, true), true, RDI, RSI, 0x28);
	check(find("moves", false, true), true, RBX, R12, 0);
}

TEST(a_probe_stays_at_the_entry_unless_a_later_place_is_provably_safe)
{
	static const char *const names[] = {"loses", "loops", "switches", "aligns", "returns", "clobbers", "indirect"};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		check(find(names[i], false, false), false, RDI, RSI, 0);
	check(find("calls", true, false), false, RDI, RSI, 0);
}

TEST(a_latency_falls_into_the_bucket_that_holds_it)
{
	assert_int_equal(histogram__bucket(0), 0);
	assert_int_equal(histogram__bucket(INT64_MAX), HISTOGRAM_BUCKETS - 1);
	for (uint32_t bucket = 1; bucket < HISTOGRAM_BUCKETS; bucket++) {
		assert_int_equal(histogram__bucket(histogram__lower_bound(bucket)), bucket);
		assert_int_equal(histogram__bucket(histogram__lower_bound(bucket) - 1), bucket - 1);
		assert_true(8 * histogram__lower_bound(bucket) <= 9 * histogram__lower_bound(bucket - 1));
	}
}
