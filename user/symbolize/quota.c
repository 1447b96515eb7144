/* SPDX-License-Identifier: MIT */
#include "symbolize/quota.h"

#include "native/debug_info.h"
#include "proc/file_access.h"

/* Of CPU time, between renewals. */
#define QUOTA_NS (20 * NS_PER_SECOND)

/* As a limit. 0 would mean none. */
#define NO_DWARF 1

struct quota {
	uint64_t max_dwarf_bytes;
	GHashTable *accounts; /* by owner */
};

struct account {
	uint64_t taken_bytes;
	struct budget time;
};

struct sizes {
	uint64_t names, dwarf;
};

struct quota *quota__new(uint64_t max_dwarf_bytes)
{
	struct quota *quota = g_new(struct quota, 1);

	*quota = (struct quota){.max_dwarf_bytes = max_dwarf_bytes,
				.accounts = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
	return quota;
}

void quota__free(struct quota *quota)
{
	g_hash_table_unref(quota->accounts);
	g_free(quota);
}

static uint64_t most_dwarf(const struct quota *quota)
{
	return MIN(quota->max_dwarf_bytes ?: MAX_DWARF_BYTES, MAX_DWARF_BYTES);
}

/* The DWARF is that of the last file that is measured. What is past its own limit is never read. */
static void measure(const struct quota *quota, int fd, int root, struct sizes *sizes)
{
	struct elf_file *file = fd < 0 ? NULL : elf_file__open(fd);
	GElf_Shdr header;
	uint64_t dwarf;

	if (!file)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf_file__handle(file), section));) {
		if (gelf_getshdr(section, &header) && header.sh_size <= MAX_SECTION_BYTES &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM || header.sh_type == SHT_STRTAB))
			sizes->names += header.sh_size;
	}
	dwarf = debug_info__size(file, root);
	sizes->dwarf = dwarf <= most_dwarf(quota) ? dwarf : 0;
	elf_file__close(file);
}

static struct account *account_of(struct quota *quota, uid_t owner)
{
	struct account *account = g_hash_table_lookup(quota->accounts, GUINT_TO_POINTER(owner));

	if (!account) {
		account = g_new(struct account, 1);
		*account = (struct account){.time.limit_ns = QUOTA_NS};
		g_hash_table_insert(quota->accounts, GUINT_TO_POINTER(owner), account);
	}
	return account;
}

static uid_t owner_of(int fd)
{
	struct stat status;

	return fd < 0 || file_access__stat(fd, &status) ? 0 : status.st_uid;
}

struct binary *quota__open(struct quota *quota, const struct binary_source *source, struct quota_share *share)
{
	uid_t owner = owner_of(source->fd);
	struct account *account = account_of(quota, owner);
	uint64_t room = QUOTA_BYTES + most_dwarf(quota) - account->taken_bytes;
	struct sizes sizes = {0};
	struct binary *binary;

	if (source->unwind_bytes <= MAX_SECTION_BYTES)
		sizes.names = source->unwind_bytes;
	measure(quota, source->fd, source->root, &sizes);
	measure(quota, source->debug_fd, source->root, &sizes);
	*share =
		(struct quota_share){.owner = owner, .fell_short = sizes.names + sizes.dwarf > room, .source = *source};
	if (sizes.names > room)
		share->source.fd = -1;
	else
		share->bytes = sizes.names + (share->fell_short ? 0 : sizes.dwarf);
	account->taken_bytes += share->bytes;
	binary = binary__open(&share->source, share->fell_short ? NO_DWARF : quota->max_dwarf_bytes);
	binary__set_budget(binary, &account->time);
	return binary;
}

void quota__close(struct quota *quota, struct binary *binary, struct quota_share *share)
{
	binary__close(binary);
	account_of(quota, share->owner)->taken_bytes -= share->bytes;
	share->bytes = 0;
}

static void renew(G_GNUC_UNUSED void *owner, void *account, G_GNUC_UNUSED void *context)
{
	((struct account *)account)->time = (struct budget){.limit_ns = QUOTA_NS};
}

void quota__renew_time(struct quota *quota)
{
	g_hash_table_foreach(quota->accounts, renew, NULL);
}
