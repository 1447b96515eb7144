/* SPDX-License-Identifier: MIT */
#include "walker/walker.h"

#include <glib.h>

#include "native_unwind.h"
#include "python_walk.h"

#include "process/files.h"
#include "process/memory_cache.h"

#define PAGE_MEMOS 16

/* The ids of code objects need only differ within one process, which can confuse none but itself. */
const volatile struct settings settings = {.seed = 0x9e3779b97f4a7c15};

struct page_memo {
	struct unwind_page_key key;
	struct unwind_page page;
};

static struct walker {
	const struct walked_process *process;
	uint64_t number; /* stands for the image, so that no code object seems to have been sent before */
	struct memory_cache *memory;
	GArray *mappings;
	GHashTable *file_ids; /* by the start of a mapping */
	struct page_memo pages[PAGE_MEMOS];
	struct python_walk walk;
	struct native_unwinder unwinder;
	struct sample_buffer sample;
} walker;

long read_user(void *copy, __u32 size, __u64 address)
{
	if (memory_cache__read(walker.memory, address, copy, size))
		return 0;
	memset(copy, 0, size);
	return -1;
}

long walker__receive(const void *record, size_t size)
{
	walker.process->on_code(walker.process->context, record, size);
	return 0;
}

void *walker__unwind_page(const void *wanted)
{
	const struct unwind_page_key *key = wanted;
	struct page_memo *memo =
		&walker.pages[(key->file * 5 + key->page + (key->page >= FIRST_RULE_PAGE)) % PAGE_MEMOS];

	if (memo->key.file != key->file || memo->key.page != key->page) {
		if (!walker.process->unwind_page(walker.process->context, key, &memo->page))
			return NULL;
		memo->key = *key;
	}
	return &memo->page;
}

int mapping__find(struct mapping *mapping, G_GNUC_UNUSED __u64 mm, __u64 address)
{
	for (unsigned i = 0; i < walker.mappings->len; i++) {
		const struct code_mapping *found = &g_array_index(walker.mappings, struct code_mapping, i);

		if (address >= found->start && address < found->end) {
			mapping->start = found->start;
			mapping->end = found->end;
			mapping->file_offset = found->file_offset;
			return found->is_anonymous ? MAPPING_ANONYMOUS_CODE : MAPPING_CODE;
		}
	}
	return MAPPING_NONE;
}

int native_files__id(struct mapping *mapping, G_GNUC_UNUSED __u32 pid, G_GNUC_UNUSED __u32 is_needed)
{
	void *id;

	if (!g_hash_table_lookup_extended(walker.file_ids, (void *)mapping->start, NULL, &id)) {
		id = GUINT_TO_POINTER(walker.process->file_id(walker.process->context, mapping->start, mapping->end));
		g_hash_table_insert(walker.file_ids, (void *)mapping->start, id);
	}
	return GPOINTER_TO_INT(id);
}

void walker__open(const struct walked_process *process)
{
	walker.process = process;
	walker.number++;
	walker.memory = memory_cache__new(process->thread);
	walker.mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping));
	walker.file_ids = g_hash_table_new(NULL, NULL);
	if (process->native)
		files__all_code_mappings(process->thread, walker.mappings);
}

void walker__close(void)
{
	memory_cache__free(walker.memory);
	g_array_unref(walker.mappings);
	g_hash_table_unref(walker.file_ids);
	walker.process = NULL;
}

static void walk_python(const struct sleeper_record *sleeper)
{
	const struct interpreter_descriptor *interpreter = walker.process->interpreter;
	struct process_state process = {.text = walker.process->text,
					.code_type = walker.process->text + interpreter->code_type,
					.interpreter = *interpreter,
					.second = walker.process->second};
	struct record_header header = sleeper->sample.header;

	header.image = walker.number;
	python_walk__begin(&walker.walk, &process, &header, sleeper->sample.pthread, sleeper->registers[REGISTER_RSP]);
	python_walk__run(&walker.walk, &process, NULL, &walker.sample, sleeper->futex);
}

static void walk_native(const struct sleeper_record *sleeper)
{
	struct sample_buffer *sample = &walker.sample;

	sample->record.kernel_depth = MIN(sleeper->sample.kernel_depth, MAX_KERNEL_FRAMES);
	memcpy(sample__kernel_frames(sample), sleeper->kernel,
	       sample->record.kernel_depth * sizeof(sleeper->kernel[0]));
	sample->record.native_end = NATIVE_COMPLETE;
	if (!sleeper->registers[REGISTER_RIP])
		return;
	memcpy(walker.unwinder.registers, sleeper->registers, sizeof(sleeper->registers));
	native_unwinder__begin(&walker.unwinder, 0, sleeper->vdso, sleeper->sample.header.pid);
	regions__renew(&walker.unwinder.no_regions, NO_VERSION);
	native_unwinder__run(&walker.unwinder, &walker.unwinder.no_regions, sample);
}

const struct sample_record *walker__walk(const struct sleeper_record *sleeper, size_t *size)
{
	struct sample_buffer *sample = &walker.sample;

	sample->record = sleeper->sample;
	sample->record.header.image = walker.process->image;
	sample->record.kernel_depth = 0;
	/* The kernel's workers for a process have no registers of its. */
	if (sleeper->registers[REGISTER_RIP])
		walk_python(sleeper);
	if (walker.process->native)
		walk_native(sleeper);
	*size = sample__size(sample);
	return &sample->record;
}
