/* SPDX-License-Identifier: MIT */
/*
 * usage: record-snapshot OUTPUT THREAD FACTS
 * Appends a snapshot of a stopped thread to OUTPUT. FACTS is JSON, with what cases.py knows of the thread.
 */
#include <err.h>
#include <stdlib.h>

#include "proc/helpers.h"
#include "proc/maps.h"
#include "proc/memory_cache.h"
#include "python/catalog.h"
#include "replay.h"
#include "symbolize/binary.h"
#include "util/descriptor.h"
#include "walker/walker.h"

/* With this limit no DWARF is read, so every address has one function, whether or not debug files are installed. */
#define MAX_DWARF_BYTES 1

enum native_role __real_binary__role(struct binary *binary, uint32_t offset);
bool __real_binary__has_frame_pointer(struct binary *binary, uint32_t offset, bool is_caller);
struct site *__real_binary__site(struct binary *binary, uint32_t offset);

struct live_file {
	struct binary_source source;
	struct binary *binary;
	struct unwinding table;
	GTree *used_rows; /* a set of pointers into the table */
	json_t *sites;
};

struct recording {
	pid_t thread;
	struct snapshot *snapshot;
	GArray *mappings;
	struct live_file *files; /* one for each mapping; those that the stack runs through are opened */
	char *stacks;
};

static int by_place(const void *left, const void *right)
{
	return (left > right) - (left < right);
}

static uint32_t open_file(void *context, uint64_t start, uint64_t end)
{
	const struct recording *recording = context;
	struct live_file *file;
	struct elf_file *elf;
	uint32_t index = 0;

	while (g_array_index(recording->mappings, struct code_mapping, index).start != start)
		index++;
	file = &recording->files[index];
	file->source = binary_source__open(recording->thread, start, end, "");
	if (file->source.fd < 0)
		errx(1, "cannot open a file that thread %d maps; this needs root", recording->thread);
	elf = elf_file__open(file->source.fd);
	file->table = unwinding__build(elf);
	elf_file__close(elf);
	file->binary = binary__open(&file->source, MAX_DWARF_BYTES);
	file->used_rows = g_tree_new(by_place);
	file->sites = json_object();
	return FIRST_USER_GIVEN_FILE + index;
}

static bool unwind_page(void *context, const struct unwind_page_key *key, struct unwind_page *page)
{
	const struct recording *recording = context;

	return replay__unwind_page(&recording->files[key->file - FIRST_USER_GIVEN_FILE].table, key, page);
}

static void ignore_code(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const struct code_record *record,
			G_GNUC_UNUSED size_t size)
{
}

static void note_site(struct live_file *file, uint32_t offset, bool is_caller)
{
	const struct site_frame *frame = __real_binary__site(file->binary, offset)->frames;
	g_autofree char *key = g_strdup_printf("%u", offset);
	json_t *answers = json_pack(
		"{si sb si si ss ss}", "role", __real_binary__role(file->binary, offset), "has_frame_pointer",
		__real_binary__has_frame_pointer(file->binary, offset, is_caller), "kind", frame->function.kind,
		"cython", frame->cython, "symbol", frame->symbol, "file", frame->function.file);

	if (!g_str_equal(frame->function.name, frame->symbol))
		json_object_set_new(answers, "name", json_string(frame->function.name));
	json_object_set_new(file->sites, key, answers);
}

static void note_frame(struct live_file *file, const struct native_frame *frame, bool is_caller)
{
	struct unwind_row *row = &g_array_index(file->table.rows, struct unwind_row, file->table.rows->len - 1);

	while (row->start > frame->offset)
		row--;
	g_tree_insert(file->used_rows, row, NULL);
	note_site(file, frame->offset, is_caller);
	if (frame->is_signal)
		note_site(file, frame->offset + 1, is_caller);
}

/* See table_of() in replay.c. */
static json_t *rows_of(const struct live_file *file)
{
	const struct unwind_row *last = &g_array_index(file->table.rows, struct unwind_row, file->table.rows->len - 1);
	json_t *rows = json_array();

	for (GTreeNode *node = g_tree_node_first(file->used_rows); node; node = g_tree_node_next(node)) {
		const struct unwind_row *row = g_tree_node_key(node);
		const struct unwind_rule *rule = &g_array_index(file->table.rules, struct unwind_rule, row->target);
		json_t *numbers = json_pack("[IIiiii]", (json_int_t)row->start,
					    (json_int_t)(row < last ? row[1].start : UINT32_MAX), rule->kind,
					    rule->cfa_register, rule->cfa_offset, rule->cfa_extra);

		for (int i = 0; i < TRACKED_REGISTERS; i++) {
			json_array_append_new(numbers, json_integer(rule->saved[i].how));
			json_array_append_new(numbers, json_integer(rule->saved[i].value));
		}
		json_array_append_new(rows, numbers);
	}
	return rows;
}

/* Unwinds the stack with the files' whole tables, and returns the mappings with what was used of those. */
static json_t *record_mappings(struct recording *recording, struct walked_process process)
{
	json_t *mappings = json_array();
	const struct sample_record *sample;
	const struct native_frame *frames;
	struct thread_record thread;
	struct walker *walker = walker__new();
	bool has_anonymous_code = false;
	size_t size;

	walker__open(walker, &process);
	replay__thread(recording->snapshot, &thread);
	sample = walker__walk_sleeper(walker, &thread, &size);
	frames = replay__native_frames(sample);
	for (unsigned i = 0; i < sample->native_depth; i++) {
		if (frames[i].file >= FIRST_USER_GIVEN_FILE)
			note_frame(&recording->files[frames[i].file - FIRST_USER_GIVEN_FILE], &frames[i],
				   i && !frames[i - 1].is_signal);
		else
			has_anonymous_code = true;
	}
	for (unsigned i = 0; i < recording->mappings->len; i++) {
		const struct code_mapping *mapping = &g_array_index(recording->mappings, struct code_mapping, i);
		const struct live_file *file = &recording->files[i];

		if (file->binary || (mapping->is_anonymous && has_anonymous_code))
			json_array_append_new(mappings,
					      json_pack("{sI sI sI so* so*}", "start", mapping->start, "end",
							mapping->end, "file_offset", mapping->file_offset, "rows",
							file->binary ? rows_of(file) : NULL, "sites", file->sites));
	}
	walker__free(walker);
	return mappings;
}

static void record_process(struct recording *recording)
{
	struct snapshot *snapshot = recording->snapshot;
	struct walked_process process = {.memory = snapshot->live,
					 .image = 1,
					 .mappings = recording->mappings,
					 .context = recording,
					 .on_code = ignore_code,
					 .file_id = open_file,
					 .unwind_page = unwind_page};
	const struct interpreter *interpreter;
	auto_close int fd = catalog__open_interpreter(catalog__new(), recording->thread, &interpreter, &process.text);

	if (fd < 0 || !interpreter__is_supported(interpreter))
		errx(1, "thread %d runs no interpreter that krait can read; this needs root", recording->thread);
	process.interpreter = &interpreter->info;
	json_object_update_new(
		json_object_get(snapshot->facts, "interpreter"),
		json_pack("{ss si sI sI si sI}", "name", interpreter->name, "line_format", interpreter->line_format,
			  "text", process.text, "runtime", interpreter->info.runtime, "runtime_is_indirect",
			  interpreter->info.runtime_is_indirect, "code_type", interpreter->info.code_type));
	maps__list_code(recording->thread, recording->mappings);
	recording->files = g_new0(struct live_file, recording->mappings->len);
	json_object_set_new(snapshot->facts, "mappings", record_mappings(recording, process));
}

/* The results of every walk that a test can make, as one text. */
static char *replay_all(struct snapshot *snapshot)
{
	GString *all = g_string_new(NULL);
	json_t *callers = replay__callers(snapshot);

	g_string_printf(all, "%zu\n", json_array_size(callers));
	json_decref(callers);
	for (enum walk walk = 0; walk <= WALK_FROM_FRAME; walk++) {
		g_autofree char *stack = replay__stack(snapshot, snapshot__memory(snapshot), walk);

		g_string_append(all, stack);
	}
	return g_string_free(all, FALSE);
}

static bool gives_same_stacks(void *context)
{
	const struct recording *recording = context;
	g_autofree char *stacks = replay_all(recording->snapshot);

	return g_str_equal(stacks, recording->stacks);
}

int main(int argc, char **argv)
{
	json_t *facts = argc == 4 ? json_loads(argv[3], 0, NULL) : NULL;
	struct recording recording;

	if (!facts)
		errx(2, "usage: record-snapshot OUTPUT THREAD FACTS");
	/* Symbols are demangled in a helper. */
	if (!helpers__init(NULL))
		errx(1, "cannot start a helper process");
	recording = (struct recording){.thread = (pid_t)strtol(argv[2], NULL, 10),
				       .snapshot = snapshot__new(facts),
				       .mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping))};
	recording.snapshot->live =
		(struct target_memory){.read = memory_cache__read, .context = memory_cache__new(recording.thread)};
	record_process(&recording);
	recording.stacks = replay_all(recording.snapshot);
	recording.snapshot->live.read = NULL;
	/* A read takes in an object's neighbours too, which can be paths or the environment. */
	snapshot__erase_text(recording.snapshot, gives_same_stacks, &recording);
	snapshot__append(recording.snapshot, argv[1]);
	return 0;
}
