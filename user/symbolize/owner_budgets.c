/* SPDX-License-Identifier: MIT */
#include "symbolize/owner_budgets.h"

#include "native/debug_info.h"
#include "native/mini_debug_info.h"
#include "util/hash.h"

/* An owner gets this much memory on top of the largest DWARF that one file may have. */
#define OWNER_BYTES (384u << 20)
#define OWNER_CPU_NS (20 * NS_PER_SECOND)

/* A limit that no DWARF fits. 0 would mean no limit. */
#define NO_DWARF 1

struct account {
	uint64_t taken_bytes;
	struct budget time;
};

/* Adds the size of the file's symbol tables to `names`, and replaces `dwarf`, since only one file's DWARF is read. */
static void measure(int fd, const struct binary_source *source, uint64_t *names, uint64_t *dwarf)
{
	auto_free(elf_file) *file = elf_file__open(fd);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; file && (section = elf_nextscn(elf_file__handle(file), section));) {
		if (gelf_getshdr(section, &header) && header.sh_size <= MAX_SECTION_BYTES &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM || header.sh_type == SHT_STRTAB))
			*names += header.sh_size;
	}
	if (file) {
		*names += mini_debug_info__size(file);
		*dwarf = debug_info__size(file, (struct shared_dwarf){source->shared_fd, source->root});
	}
}

static struct account *account_of(struct owner_budgets *budgets, uid_t owner)
{
	if (!g_hash_table_contains(budgets->by_owner, GUINT_TO_POINTER(owner)))
		g_hash_table_insert(
			budgets->by_owner, GUINT_TO_POINTER(owner),
			g_memdup2(&(struct account){.time.limit_ns = OWNER_CPU_NS}, sizeof(struct account)));
	return g_hash_table_lookup(budgets->by_owner, GUINT_TO_POINTER(owner));
}

struct binary *owner_budgets__open(struct owner_budgets *budgets, struct binary_source source,
				   struct budget_share *share)
{
	struct account *account = account_of(budgets, source.owner);
	uint64_t max_dwarf = MIN(budgets->max_dwarf_bytes ?: MAX_DWARF_BYTES, MAX_DWARF_BYTES);
	uint64_t room = OWNER_BYTES + max_dwarf - account->taken_bytes;
	uint64_t names = source.unwind_bytes <= MAX_SECTION_BYTES ? source.unwind_bytes : 0, dwarf = 0;
	struct binary *binary;

	measure(source.fd, &source, &names, &dwarf);
	measure(source.debug_fd, &source, &names, &dwarf);
	/* DWARF that is over the limit for one file is never read. */
	dwarf = dwarf <= max_dwarf ? dwarf : 0;
	*share = (struct budget_share){.owner = source.owner, .fell_short = names + dwarf > room};
	if (names > room)
		source.fd = -1;
	else
		share->bytes = names + (share->fell_short ? 0 : dwarf);
	account->taken_bytes += share->bytes;
	binary = binary__open(&source, share->fell_short ? NO_DWARF : budgets->max_dwarf_bytes);
	binary__set_budget(binary, &account->time);
	return binary;
}

void owner_budgets__close(struct owner_budgets *budgets, struct binary *binary, struct budget_share *share)
{
	binary__close(binary);
	account_of(budgets, share->owner)->taken_bytes -= share->bytes;
	share->bytes = 0;
}

void owner_budgets__renew_time(struct owner_budgets *budgets)
{
	struct account *account;

	for (EACH_VALUE(account, budgets->by_owner))
		account->time = (struct budget){.limit_ns = OWNER_CPU_NS};
}
