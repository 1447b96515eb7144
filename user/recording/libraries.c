/* SPDX-License-Identifier: MIT */
#include "recording/libraries.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "process/files.h"
#include "process/procfs.h"
#include "recording/table_builder.h"
#include "util/clock.h"
#include "util/descriptor.h"

/* A table is made ahead of need if its file's .eh_frame is no larger than this. */
#define AHEAD_UNWIND_BYTES (2u << 20)

#define WAIT_AT_START_NS (300 * NS_PER_MS)

/* A file takes up to three descriptors, and the rest of krait needs some too. */
#define DESCRIPTORS_PER_FILE 4

struct library {
	struct binary_source source;
	struct table_job job;
	struct binary *binary; /* opened when a frame is first named */
};

struct libraries {
	struct capture *capture;
	struct counters *counters;
	struct table_builder *builder;
	GHashTable *by_id;
	uint32_t next_id;
	uint64_t room;
	bool make_tables;
};

static void free_library(void *value)
{
	struct library *library = value;

	binary__close(library->binary);
	binary_source__close(&library->source);
	g_free(library);
}

static void request_table(struct libraries *libraries, struct library *library, bool is_needed)
{
	if (libraries->make_tables && library->source.fd >= 0 &&
	    (is_needed || library->source.unwind_bytes <= AHEAD_UNWIND_BYTES))
		table_builder__request(libraries->builder, &library->job, is_needed);
}

/* Takes over the source. */
static struct library *add(struct libraries *libraries, uint32_t id, struct binary_source source)
{
	struct library *library = g_new(struct library, 1);

	*library = (struct library){.source = source, .job = {.file = id, .fd = source.fd}};
	g_hash_table_insert(libraries->by_id, GUINT_TO_POINTER(id), library);
	if (source.fd >= 0) {
		libraries->counters->of[COUNT_native_files]++;
		libraries->room--;
	}
	return library;
}

struct libraries *libraries__new(struct capture *capture, struct counters *counters, bool make_tables)
{
	struct libraries *libraries = g_new(struct libraries, 1);
	struct rlimit descriptors = {0};

	getrlimit(RLIMIT_NOFILE, &descriptors);
	*libraries = (struct libraries){
		.capture = capture,
		.counters = counters,
		.builder = table_builder__new(capture),
		.by_id = g_hash_table_new_full(NULL, NULL, NULL, free_library),
		.make_tables = make_tables,
		.next_id = FIRST_USER_GIVEN_FILE,
		.room = 1 + descriptors.rlim_cur / DESCRIPTORS_PER_FILE,
	};
	request_table(libraries, add(libraries, FILE_VDSO, binary_source__vdso()), true);
	return libraries;
}

void libraries__free(struct libraries *libraries)
{
	if (!libraries)
		return;
	table_builder__free(libraries->builder);
	g_hash_table_unref(libraries->by_id);
	g_free(libraries);
}

/* The process may have mapped something else there since it was seen. */
static struct binary_source open_asked_file(struct libraries *libraries, const struct native_file_record *record)
{
	g_autofree char *name = g_strndup(record->name, sizeof(record->name));
	const struct file_record *mapped = &record->mapped;
	struct binary_source source;
	struct file_key key;

	if (libraries->room) {
		source = binary_source__open((pid_t)mapped->header.tid, mapped->start, mapped->end, name);
		if (source.fd >= 0 && !capture__identify(libraries->capture, source.fd, &key) &&
		    memcmp(&key, &mapped->key, sizeof(key)) == 0)
			return source;
		binary_source__close(&source);
		/* The next process that maps it gets a new id for it, and may live longer. */
		capture__forget_native_file(libraries->capture, &mapped->key);
	}
	return (struct binary_source){.path = g_steal_pointer(&name), .fd = -1, .debug_fd = -1, .root = -1};
}

void libraries__answer(struct libraries *libraries, const struct native_file_record *record)
{
	struct library *library = g_hash_table_lookup(libraries->by_id, GUINT_TO_POINTER(record->file.id));

	if (!library)
		library = add(libraries, record->file.id, open_asked_file(libraries, record));
	request_table(libraries, library, record->file.is_needed);
	if (library->source.fd >= 0)
		return;
	/* Only its name is left, and that is worth keeping only for frames that are in it. */
	if (record->file.is_needed)
		libraries->counters->of[COUNT_native_files_dropped]++;
	else
		g_hash_table_remove(libraries->by_id, GUINT_TO_POINTER(record->file.id));
}

void libraries__look_into(struct libraries *libraries, pid_t pid)
{
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping));
	pid_t thread = procfs__live_thread(pid);

	files__code_mappings(thread, mappings);
	for (unsigned i = 0; i < mappings->len && libraries->room; i++) {
		const struct code_mapping *mapping = &g_array_index(mappings, struct code_mapping, i);
		auto_close int fd = files__open_mapped(thread, mapping->start, mapping->end);
		struct native_file_record record = {
			.mapped = {.header.tid = thread, .start = mapping->start, .end = mapping->end},
			.file.id = libraries->next_id,
		};

		if (fd < 0 || capture__identify(libraries->capture, fd, &record.mapped.key) ||
		    capture__add_native_file(libraries->capture, &record.mapped.key, record.file.id))
			continue;
		libraries->next_id++;
		libraries__answer(libraries, &record);
	}
}

static void expect_file(struct libraries *libraries, const char *path)
{
	struct binary_source source = binary_source__open_path(path);
	struct file_key key;

	if (libraries->room && source.fd >= 0 && !capture__identify(libraries->capture, source.fd, &key) &&
	    !capture__add_native_file(libraries->capture, &key, libraries->next_id))
		request_table(libraries, add(libraries, libraries->next_id++, source), false);
	else
		binary_source__close(&source);
}

void libraries__expect(struct libraries *libraries, const char *program)
{
	const void *in_c_library[] = {gnu_get_libc_version(), (void *)getauxval(AT_BASE)};
	Dl_info found;

	expect_file(libraries, program);
	for (size_t i = 0; i < G_N_ELEMENTS(in_c_library); i++) {
		if (dladdr(in_c_library[i], &found))
			expect_file(libraries, found.dli_fname);
	}
}

void libraries__wait(struct libraries *libraries)
{
	table_builder__wait(libraries->builder, WAIT_AT_START_NS);
}

struct binary *libraries__binary(struct libraries *libraries, uint32_t id)
{
	struct library *library = g_hash_table_lookup(libraries->by_id, GUINT_TO_POINTER(id));

	if (library && !library->binary)
		library->binary = binary__open(&library->source);
	return library ? library->binary : NULL;
}

static gboolean passes(G_GNUC_UNUSED void *id, void *value, void *context)
{
	bool (**test)(const struct elf_file *file) = context;
	int fd = ((const struct library *)value)->source.fd;
	struct elf_file *file = fd >= 0 ? elf_file__open(fd) : NULL;
	bool result = file && (*test)(file);

	elf_file__close(file);
	return result;
}

bool libraries__any(const struct libraries *libraries, bool (*test)(const struct elf_file *file))
{
	return g_hash_table_find(libraries->by_id, passes, (void *)&test);
}

static void count_outcome(G_GNUC_UNUSED void *id, void *value, void *context)
{
	const struct library *library = value;
	struct counters *counters = context;

	counters->of[COUNT_unwind_table_bytes] += library->job.bytes;
	counters->of[COUNT_native_files_dropped] += library->job.did_not_fit;
	counters->of[COUNT_native_files_damaged] +=
		library->job.is_damaged || (library->binary && binary__problem(library->binary));
}

void libraries__finish(struct libraries *libraries)
{
	g_clear_pointer(&libraries->builder, table_builder__free);
}

void libraries__add_counters(const struct libraries *libraries, struct counters *counters)
{
	g_hash_table_foreach(libraries->by_id, count_outcome, counters);
}
