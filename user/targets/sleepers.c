/* SPDX-License-Identifier: MIT */
#include "targets/sleepers.h"

#include <string.h>

#include "proc/files.h"
#include "proc/memory_cache.h"
#include "proc/procfs.h"
#include "source/bpf/sweeps.h"
#include "util/descriptor.h"
#include "walker/walker.h"

/* Each waits a moment for the unwind tables that the last one asked for. */
#define MAX_WALKS 6

struct reading {
	const struct sleepers *sleepers;
	struct image *image;
	const struct interpreter *interpreter, *second;
	pid_t thread;
	struct walker *walker;
	struct code_cache *codes;
	GQueue known;
	unsigned waits_for_tables;
};

static void on_code(void *context, const struct code_record *record, size_t size)
{
	struct reading *reading = context;
	bool is_first = record->interpreter == reading->interpreter->descriptor.id;
	struct code code;

	if (code_cache__get(reading->codes, record->id))
		return;
	code__decode(&code, record, size, is_first ? reading->interpreter : reading->second, &reading->image->origin);
	code_cache__put(reading->codes, record->slot, record->id, &code, &reading->known);
}

static uint32_t file_id(void *context, uint64_t start, uint64_t end)
{
	const struct reading *reading = context;
	struct native_file_record record = {.mapped = {.header.tid = reading->thread, .start = start, .end = end},
					    .file.is_needed = true};
	auto_close int fd = files__open_mapped(reading->thread, start, end);

	if (fd < 0 || capture__identify(reading->sleepers->capture, fd, &record.mapped.key))
		return FILE_UNKNOWN;
	if (sweeps__native_file_id(reading->sleepers->capture, &record.mapped.key) == FILE_UNKNOWN)
		libraries__look_into(reading->sleepers->libraries, reading->thread);
	record.file.id = sweeps__native_file_id(reading->sleepers->capture, &record.mapped.key);
	if (record.file.id != FILE_UNKNOWN)
		libraries__answer(reading->sleepers->libraries, &record);
	return record.file.id;
}

static bool unwind_page(void *context, const struct unwind_page_key *key, struct unwind_page *page)
{
	return sweeps__unwind_page(((struct reading *)context)->sleepers->capture, key, page);
}

/* What the kernel would have sent, had the process run. */
static void announce(const struct sleepers *sleepers, struct record_header header,
		     const struct interpreter *interpreter, uint64_t text)
{
	pid_t thread = (pid_t)header.tid;
	g_autofree struct process_record *record = g_new0(struct process_record, 1);
	g_autofree char *executable = procfs__executable_name(thread), *exec_path = procfs__exec_path(thread);
	size_t size = 0;
	g_autofree char *arguments = procfs__read(thread, "cmdline", &size);

	record->header = header;
	record->text = text;
	record->interpreter = interpreter->descriptor.id;
	record->argument_bytes = arguments ? MIN(size, sizeof(record->arguments)) : 0;
	if (arguments)
		memcpy(record->arguments, arguments, record->argument_bytes);
	g_strlcpy(record->executable, executable, sizeof(record->executable));
	g_strlcpy(record->exec_path, exec_path ? exec_path : "", sizeof(record->exec_path));
	sleepers->on_process(sleepers->context, record);
}

static void read_thread(struct reading *reading, const struct thread_record *sleeper)
{
	const struct sleepers *sleepers = reading->sleepers;
	struct sample_record bare = sleeper->sample;
	const struct sample_record *sample;
	size_t size;

	if (bare.activity == ACTIVITY_RUNNING) {
		bare.header.image = reading->image->id;
		bare.kernel_depth = 0;
		sleepers->on_stack(sleepers->context, &bare, sizeof(bare), NULL);
		return;
	}
	sample = walker__walk_sleeper(reading->walker, sleeper, &size);
	while (sample->native_end == NATIVE_NO_TABLE && ++reading->waits_for_tables < MAX_WALKS) {
		libraries__wait(sleepers->libraries);
		sample = walker__walk_sleeper(reading->walker, sleeper, &size);
	}
	sleepers->on_stack(sleepers->context, sample, size, reading->codes);
}

static void read_threads(struct reading *reading, struct walked_process process, const struct thread_record *threads,
			 unsigned count)
{
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping));
	struct memory_cache *cache = memory_cache__new(reading->thread);

	process.memory = memory_cache__memory(cache);
	if (reading->sleepers->libraries) {
		files__all_code_mappings(reading->thread, mappings);
		process.mappings = mappings;
	}
	walker__open(reading->walker, &process);
	for (unsigned i = 0; i < count; i++)
		read_thread(reading, &threads[i]);
	memory_cache__free(cache);
}

static void read_process(const struct sleepers *sleepers, struct walker *walker, struct code_cache *codes,
			 const struct thread_record *threads, unsigned count)
{
	struct record_header header = threads->sample.header;
	struct reading reading = {.sleepers = sleepers,
				  .thread = procfs__live_thread((pid_t)header.pid),
				  .walker = walker,
				  .codes = codes};
	struct walked_process process = {
		.context = &reading, .on_code = on_code, .file_id = file_id, .unwind_page = unwind_page};
	const struct interpreter *interpreter;
	uint64_t second_text;
	auto_close int fd =
		discovery__open_interpreter(sleepers->discovery, (pid_t)header.pid, &interpreter, &process.text);

	if (fd < 0 || !interpreter__is_supported(interpreter))
		return;
	header.image = process.image = sweeps__image_of(sleepers->capture, (pid_t)header.pid);
	if (header.image && !images__find(sleepers->images, header.image))
		announce(sleepers, header, interpreter, process.text);
	reading.image = images__find(sleepers->images, header.image);
	if (!reading.image)
		return;
	process.interpreter = &interpreter->descriptor;
	reading.interpreter = interpreter;
	reading.second = catalog__find_second(discovery__catalog(sleepers->discovery), (pid_t)header.pid, process.text,
					      &second_text);
	if (reading.second && interpreter__is_supported(reading.second))
		process.second =
			(struct second_interpreter){.text = second_text, .descriptor = reading.second->descriptor};
	read_threads(&reading, process, threads, count);
	code_cache__drop(codes, &reading.known);
}

static int by_process(const void *left, const void *right)
{
	const struct record_header *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

struct batch {
	const struct sleepers *sleepers;
	GArray *offered;
	const GArray *pids;
};

static void read_batch(void *context)
{
	const struct batch *batch = context;
	const struct thread_record *threads = (const struct thread_record *)batch->offered->data;
	g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
	struct code_cache *codes = code_cache__new();
	struct walker *walker = walker__new();

	for (unsigned i = 0; batch->pids && i < batch->pids->len; i++)
		g_hash_table_add(wanted, GINT_TO_POINTER(g_array_index(batch->pids, pid_t, i)));
	g_array_sort(batch->offered, by_process);
	for (unsigned first = 0, end = 0; first < batch->offered->len; first = end) {
		while (end < batch->offered->len && !by_process(&threads[first], &threads[end]))
			end++;
		if (!batch->pids || g_hash_table_contains(wanted, GUINT_TO_POINTER(threads[first].sample.header.pid)))
			read_process(batch->sleepers, walker, codes, &threads[first], end - first);
	}
	walker__free(walker);
	code_cache__free(codes);
}

void sleepers__read(const struct sleepers *sleepers, enum iterator_pass sweep, uint64_t now_ns, const GArray *pids)
{
	g_autoptr(GArray) offered = sweeps__run(sleepers->capture, sweep, now_ns);

	if (offered->len)
		ring__spool_during(capture__ring(sleepers->capture), read_batch,
				   &(struct batch){sleepers, offered, pids});
}
