/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "bpf/task/mapping.h"

/*
 * The kernel keeps mappings in a maple tree, a B-tree of ranges. A node is a parent pointer, N pivots and N + 1 slots.
 * Slot i covers the addresses up to and including pivot i. A pointer to a node has the node's type in its low bits.
 */
#define MAPLE_TAG_MASK 0xfful
#define MAPLE_TYPE_SHIFT 3
#define MAPLE_TYPE_MASK 0xf
#define MAPLE_MAX_PIVOTS 15
#define MAPLE_MAX_HEIGHT 10

enum step {
	STEP_FAILED,
	STEP_TO_NODE,
	STEP_TO_LEAF,
};

/* Replaces the node at `*entry` by its child that covers `address`, and sets mapping->start to the child's start. */
__noinline int mapping__descend(struct mapping *mapping, __u64 *entry, __u64 address)
{
	REQUIRE(mapping && entry);
	__u64 node = *entry & ~MAPLE_TAG_MASK, type = (*entry >> MAPLE_TYPE_SHIFT) & MAPLE_TYPE_MASK;
	__u64 slots, i;

	/* `slots` is the index of the node's first slot, in words. */
	if (type == bpf_core_enum_value(enum maple_type, maple_arange_64))
		slots = bpf_core_field_offset(struct maple_arange_64, slot) / sizeof(__u64);
	else
		slots = bpf_core_field_offset(struct maple_range_64, slot) / sizeof(__u64);

	if (bpf_probe_read_kernel(mapping->node, sizeof(mapping->node), (void *)node))
		return STEP_FAILED;
	/* A node that was taken out of the tree is its own parent. */
	if ((mapping->node[0] & ~MAPLE_TAG_MASK) == node)
		return STEP_FAILED;

	for (i = 0; i < MAPLE_MAX_PIVOTS && i + 1 < slots; i++) {
		__u64 pivot = mapping->node[1 + i];

		if (pivot >= address || (i && !pivot))
			break;
		mapping->start = pivot + 1;
	}
	*entry = mapping->node[at_most(slots + i, MAPLE_NODE_WORDS - 1)];
	return type == bpf_core_enum_value(enum maple_type, maple_leaf_64) ? STEP_TO_LEAF : STEP_TO_NODE;
}

static __always_inline __u64 modified_ns(struct inode *inode)
{
	struct inode___until_6_6 *oldest = (void *)inode;
	struct inode___until_6_10 *older = (void *)inode;

	if (bpf_core_field_exists(inode->i_mtime_sec))
		return BPF_CORE_READ(inode, i_mtime_sec) * NS_PER_SECOND + BPF_CORE_READ(inode, i_mtime_nsec);
	if (bpf_core_field_exists(older->__i_mtime))
		return BPF_CORE_READ(older, __i_mtime.tv_sec) * NS_PER_SECOND + BPF_CORE_READ(older, __i_mtime.tv_nsec);
	return BPF_CORE_READ(oldest, i_mtime.tv_sec) * NS_PER_SECOND + BPF_CORE_READ(oldest, i_mtime.tv_nsec);
}

/* One read copies the start of the vma into mapping->node. A member beyond that needs a read of its own. */
#define OF_VMA(member)                                                                                         \
	(bpf_core_field_offset(struct vm_area_struct, member) < sizeof(mapping->node)                          \
		 ? mapping->node[at_most(bpf_core_field_offset(struct vm_area_struct, member) / sizeof(__u64), \
					 MAPLE_NODE_WORDS - 1)]                                                \
		 : (__u64)BPF_CORE_READ(vma, member))

static __always_inline int describe(struct mapping *mapping, struct vm_area_struct *vma, __u64 mm, __u64 address)
{
	struct inode *inode;
	struct file *file;
	__u64 flags;

	bpf_probe_read_kernel(mapping->node, at_most(bpf_core_type_size(struct vm_area_struct), sizeof(mapping->node)),
			      vma);
	mapping->start = OF_VMA(vm_start);
	mapping->end = OF_VMA(vm_end);
	/* The vma may have been freed and reused since the tree was read. */
	if (OF_VMA(vm_mm) != mm || address < mapping->start || address >= mapping->end)
		return MAPPING_UNSURE;
	flags = OF_VMA(vm_flags);
	if (!(flags & VM_EXEC) && !mapping->any_file)
		return MAPPING_OTHER;
	file = (struct file *)OF_VMA(vm_file);
	/* Shared memory has a file too. JIT compilers make any number of those, and no library is mapped shared. */
	if (!file || flags & VM_MAYSHARE)
		return MAPPING_ANONYMOUS_CODE;

	inode = BPF_CORE_READ(file, f_inode);
	mapping->file = (__u64)file;
	mapping->file_offset = OF_VMA(vm_pgoff) << ARCH_PAGE_SHIFT;
	mapping->key.inode = BPF_CORE_READ(inode, i_ino);
	mapping->key.size = BPF_CORE_READ(inode, i_size);
	mapping->key.modified_ns = modified_ns(inode);
	mapping->key.device = BPF_CORE_READ(inode, i_sb, s_dev);
	mapping->key.generation = BPF_CORE_READ(inode, i_generation);
	return MAPPING_CODE;
}

__noinline int mapping__find(struct mapping *mapping, __u64 mm, __u64 address)
{
	REQUIRE(mapping);
	struct mm_struct *space = (struct mm_struct *)mm;
	__u64 entry = (__u64)BPF_CORE_READ(space, mm_mt.ma_root);
	int step = STEP_TO_NODE, kind = MAPPING_UNSURE;

	mapping->start = 0;
	for (int level = 0; level < MAPLE_MAX_HEIGHT && step == STEP_TO_NODE; level++)
		step = mapping__descend(mapping, &entry, address);
	if (step == STEP_TO_LEAF)
		kind = entry ? describe(mapping, (struct vm_area_struct *)entry, mm, address) : MAPPING_NONE;
	if (kind == MAPPING_UNSURE)
		mapping->start = address & ~(MIN_PAGE_BYTES - 1);
	return kind;
}
