/* SPDX-License-Identifier: MIT */
#include "targets/libraries.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>

#include "os/descriptors.h"
#include "proc/file_access.h"
#include "proc/files.h"
#include "proc/process_budget.h"
#include "proc/procfs.h"
#include "symbolize/quota.h"
#include "targets/table_builder.h"
#include "util/clock.h"
#include "util/descriptor.h"

/* A table is made ahead of need if its file's .eh_frame is no larger than this. */
#define AHEAD_UNWIND_BYTES (2u << 20)

#ifndef WAIT_AT_START_MS
#define WAIT_AT_START_MS 300
#endif

#define OPENING_BURST_NS (300 * NS_PER_MS)

#define SWEEP_INTERVAL_NS (300 * NS_PER_SECOND)

/* Any open binary takes some 25 KiB. One with no more than this to read is quickly opened again. */
#define SMALL_BINARY_BYTES 16384
#define SMALL_BINARY_IDLE_SHARE 10 /* of the time between sweeps */

/* A file takes up to three descriptors, and the rest of krait needs some too. */
#define DESCRIPTORS_PER_FILE 4

struct library {
	struct binary_source source;
	struct table_job job;
	struct binary *binary; /* opened when a frame is first named */
	struct quota_share share;
	struct file_key key;
	pid_t pid;              /* of the last process that it was asked about for, or 0 */
	uint64_t idle_since_ns; /* 0 if a frame of the current profile is in it */
	bool is_used;           /* since the last sweep */
	bool is_forgotten;      /* the kernel gives its id to no further frame */
	bool has_bad_names;
};

struct libraries {
	struct capture *capture;
	struct counters *counters;
	struct table_builder *builder;
	struct process_budget budget;
	GHashTable *by_id;
	uint32_t next_id;
	uint64_t room;
	bool make_tables;
	struct quota *quota;
	uint64_t swept_ns;
	uint64_t sweep_interval_ns;
};

static void free_library(void *value)
{
	struct library *library = value;

	binary__close(library->binary);
	binary_source__close(&library->source);
	g_clear_pointer(&library->job.pages, g_array_unref);
	g_free(library);
}

static void request_table(struct libraries *libraries, struct library *library, bool is_needed)
{
	if (libraries->make_tables && library->source.fd >= 0 &&
	    (is_needed || library->source.unwind_bytes <= AHEAD_UNWIND_BYTES))
		table_builder__request(libraries->builder, &library->job, is_needed);
}

/* Takes over the source. */
static struct library *add(struct libraries *libraries, uint32_t id, struct file_key key, struct binary_source source)
{
	struct library *library = g_new(struct library, 1);

	*library =
		(struct library){.source = source, .job = {.file = id, .fd = source.fd}, .key = key, .is_used = true};
	g_hash_table_insert(libraries->by_id, GUINT_TO_POINTER(id), library);
	if (source.fd >= 0) {
		libraries->counters->of[COUNT_native_files]++;
		libraries->room--;
	}
	return library;
}

struct libraries *libraries__new(struct capture *capture, struct counters *counters, bool make_tables,
				 uint64_t max_dwarf_bytes)
{
	struct libraries *libraries = g_new(struct libraries, 1);
	const char *sweep_ms = g_getenv("KRAIT_DEBUG_SWEEP_MS");
	struct rlimit descriptors = {0};

	getrlimit(RLIMIT_NOFILE, &descriptors);
	*libraries = (struct libraries){
		.capture = capture,
		.counters = counters,
		.builder = table_builder__new(capture),
		.budget = process_budget__of(OPENING_BURST_NS),
		.by_id = g_hash_table_new_full(NULL, NULL, NULL, free_library),
		.make_tables = make_tables,
		.quota = quota__new(max_dwarf_bytes),
		.next_id = FIRST_USER_GIVEN_FILE,
		.room = 1 + descriptors.rlim_cur / DESCRIPTORS_PER_FILE,
		.swept_ns = clock_ns(CLOCK_MONOTONIC),
		.sweep_interval_ns = sweep_ms ? g_ascii_strtoull(sweep_ms, NULL, 10) * NS_PER_MS : SWEEP_INTERVAL_NS,
	};
	request_table(libraries, add(libraries, FILE_VDSO, (struct file_key){0}, binary_source__vdso()), true);
	return libraries;
}

void libraries__free(struct libraries *libraries)
{
	if (!libraries)
		return;
	table_builder__free(libraries->builder);
	quota__free(libraries->quota);
	process_budget__clear(&libraries->budget);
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

	if (libraries->room && !process_budget__start(&libraries->budget, (pid_t)mapped->header.pid)) {
		libraries->counters->of[COUNT_files_postponed]++;
	} else if (libraries->room) {
		uint64_t hangs = hangs__count_in_thread();
		bool is_usable;

		source = binary_source__open((pid_t)mapped->header.tid, mapped->start, mapped->end, name);
		process_budget__stop(&libraries->budget);
		is_usable = source.fd >= 0 && !file_access__take_timeout(source.fd) &&
			    descriptors__may_hold(MAX(source.fd, MAX(source.root, source.debug_fd))) &&
			    !capture__identify(libraries->capture, source.fd, &key) &&
			    memcmp(&key, &mapped->key, sizeof(key)) == 0;
		if (hangs__count_in_thread() != hangs)
			hangs__affect((pid_t)mapped->header.tid);
		if (is_usable)
			return source;
		binary_source__close(&source);
	}
	return (struct binary_source){.path = g_steal_pointer(&name), .fd = -1, .debug_fd = -1, .root = -1};
}

static void forget(struct libraries *libraries, struct library *library)
{
	if (!library->is_forgotten)
		capture__forget_native_file(libraries->capture, &library->key);
	library->is_forgotten = true;
}

void libraries__answer(struct libraries *libraries, const struct native_file_record *record)
{
	struct library *library = g_hash_table_lookup(libraries->by_id, GUINT_TO_POINTER(record->file.id));

	if (!library) {
		library = add(libraries, record->file.id, record->mapped.key, open_asked_file(libraries, record));
		/* The next process that maps it gets a new id for it, and may live longer. */
		if (library->source.fd < 0 && libraries->room)
			forget(libraries, library);
	}
	library->is_used = true;
	library->pid = (pid_t)record->mapped.header.pid ?: library->pid;
	request_table(libraries, library, record->file.is_needed);
	if (library->source.fd >= 0)
		return;
	/* Only its name is left, and that is worth keeping only for frames that are in it. */
	if (record->file.is_needed)
		libraries->counters->of[COUNT_native_files_dropped]++;
	else if (library->is_forgotten)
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
			.mapped = {.header = {.pid = pid, .tid = thread}, .start = mapping->start, .end = mapping->end},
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
		request_table(libraries, add(libraries, libraries->next_id++, key, source), false);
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
	table_builder__wait(libraries->builder, WAIT_AT_START_MS * NS_PER_MS);
}

struct binary *libraries__binary(struct libraries *libraries, uint32_t id)
{
	struct library *library = g_hash_table_lookup(libraries->by_id, GUINT_TO_POINTER(id));

	if (!library)
		return NULL;
	if (!library->binary) {
		library->binary = quota__open(libraries->quota, &library->source, &library->share);
		libraries->counters->of[COUNT_native_files_dropped] += library->share.fell_short;
	}
	library->is_used = true;
	library->idle_since_ns = 0;
	return library->binary;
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

static bool has_bad_names(const struct library *library)
{
	return library->has_bad_names || (library->binary && binary__problem(library->binary));
}

static void count_outcome(G_GNUC_UNUSED void *id, void *value, void *context)
{
	const struct library *library = value;
	struct counters *counters = context;

	counters->of[COUNT_unwind_table_bytes] += library->job.bytes;
	counters->of[COUNT_native_files_dropped] += library->job.did_not_fit;
	counters->of[COUNT_native_files_damaged] += library->job.is_damaged || has_bad_names(library);
}

static void close_binary(struct libraries *libraries, struct library *library)
{
	library->has_bad_names = has_bad_names(library);
	quota__close(libraries->quota, g_steal_pointer(&library->binary), &library->share);
}

static bool is_quickly_reopened(const struct library *library)
{
	return !library->share.fell_short && library->share.bytes <= SMALL_BINARY_BYTES &&
	       !binary__is_cython(library->binary);
}

/* Its table or its names may lack what could not be read. Under a new id, the file is read anew. */
static void forget_if_hung(G_GNUC_UNUSED void *id, void *value, void *libraries)
{
	struct library *library = value;

	if (!file_access__take_timeout(library->source.fd))
		return;
	if (library->pid)
		hangs__affect(library->pid);
	forget(libraries, library);
}

void libraries__end_profile(struct libraries *libraries)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct library *library;
	GHashTableIter all;

	g_hash_table_foreach(libraries->by_id, forget_if_hung, libraries);
	for (g_hash_table_iter_init(&all, libraries->by_id); g_hash_table_iter_next(&all, NULL, (void **)&library);) {
		if (!library->binary || !is_quickly_reopened(library))
			continue;
		if (!library->idle_since_ns)
			library->idle_since_ns = now_ns;
		else if (now_ns - library->idle_since_ns >= libraries->sweep_interval_ns / SMALL_BINARY_IDLE_SHARE)
			close_binary(libraries, library);
	}
}

struct sweep {
	struct libraries *libraries;
	const GArray *pids;
	unsigned pids_read;
	GHashTable *mapped; /* a set of the inode numbers of those read */
	bool has_freed_pages;
};

/* Devices are left out, since overlayfs and btrfs give each view another. A namesake only keeps a file for longer. */
static void read_next_process(struct sweep *sweep)
{
	g_autoptr(GArray) mappings = g_array_new(FALSE, FALSE, sizeof(struct code_mapping));

	files__code_mappings(procfs__live_thread(g_array_index(sweep->pids, pid_t, sweep->pids_read++)), mappings);
	for (unsigned i = 0; i < mappings->len; i++)
		g_hash_table_add(sweep->mapped,
				 GSIZE_TO_POINTER(g_array_index(mappings, struct code_mapping, i).inode));
}

/* The workers of a service map the same files, so as a rule few processes need to be read. */
static bool is_mapped(const struct library *library, struct sweep *sweep)
{
	struct stat status;
	/* On overlayfs the kernel's version decides which of two numbers a mapping shows. */
	uint64_t other_inode = file_access__stat(library->source.fd, &status) ? library->key.inode : status.st_ino;

	while (!g_hash_table_contains(sweep->mapped, GSIZE_TO_POINTER(library->key.inode)) &&
	       !g_hash_table_contains(sweep->mapped, GSIZE_TO_POINTER(other_inode))) {
		if (sweep->pids_read == sweep->pids->len)
			return false;
		read_next_process(sweep);
	}
	return true;
}

/* Samples that were on their way when an id was forgotten have had a whole round to be named. */
static gboolean release(void *id, void *value, void *context)
{
	struct sweep *sweep = context;
	struct libraries *libraries = sweep->libraries;
	struct library *library = value;
	bool had_pages = library->job.bytes;

	if (library->is_used || !library->is_forgotten || !table_builder__withdraw(libraries->builder, &library->job))
		return FALSE;
	count_outcome(id, library, libraries->counters);
	libraries->room += library->source.fd >= 0;
	sweep->has_freed_pages |= had_pages;
	return TRUE;
}

static void age(void *id, void *value, void *context)
{
	struct sweep *sweep = context;
	struct libraries *libraries = sweep->libraries;
	struct library *library = value;
	/* The kernel asks again for a file that it has forgotten, and this time there may be room. */
	bool may_fit_now =
		library->source.fd < 0 ? libraries->room > 0 : library->job.did_not_fit && sweep->has_freed_pages;

	if (GPOINTER_TO_UINT(id) == FILE_VDSO)
		return;
	if (may_fit_now || (!library->is_used && !is_mapped(library, sweep)))
		forget(libraries, library);
	if (!library->is_used || binary__needs_reopening(library->binary))
		close_binary(libraries, library);
	else if (library->binary)
		binary__age(library->binary);
	library->is_used = false;
}

bool libraries__is_sweep_due(const struct libraries *libraries)
{
	return clock_ns(CLOCK_MONOTONIC) - libraries->swept_ns >= libraries->sweep_interval_ns;
}

void libraries__sweep(struct libraries *libraries, const GArray *pids)
{
	g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);
	struct sweep sweep = {.libraries = libraries, .pids = pids, .mapped = mapped};

	g_hash_table_foreach_remove(libraries->by_id, release, &sweep);
	g_hash_table_foreach(libraries->by_id, age, &sweep);
	quota__renew_time(libraries->quota);
	malloc_trim(0);
	libraries->swept_ns = clock_ns(CLOCK_MONOTONIC);
}

void libraries__finish(struct libraries *libraries)
{
	g_clear_pointer(&libraries->builder, table_builder__free);
	g_hash_table_foreach(libraries->by_id, forget_if_hung, libraries);
}

void libraries__add_counters(const struct libraries *libraries, struct counters *counters)
{
	g_hash_table_foreach(libraries->by_id, count_outcome, counters);
}
