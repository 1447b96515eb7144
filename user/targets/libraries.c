/* SPDX-License-Identifier: MIT */
#include "targets/libraries.h"

#include <malloc.h>
#include <sys/resource.h>

#include "native/debug_file.h"
#include "os/descriptors.h"
#include "proc/files.h"
#include "records.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/hash.h"

/* Any open binary takes some 25 KiB. One with no more than this to read is quickly opened again. */
#define SMALL_BINARY_BYTES 16384

/* A file takes up to three descriptors, and the rest of krait needs some too. */
#define DESCRIPTORS_PER_FILE 4

static void free_library(void *value)
{
	struct library *library = value;

	binary__close(library->binary);
	binary_source__close(&library->source);
	close_if_open(&library->foreign_root);
	g_free(library->wanted_build_id);
	g_free(library);
}

struct libraries *libraries__new(struct counters *counters, uint64_t max_dwarf_bytes)
{
	struct libraries *libraries = g_new(struct libraries, 1);
	struct rlimit descriptors = {0};

	getrlimit(RLIMIT_NOFILE, &descriptors);
	*libraries = (struct libraries){
		.by_id = g_hash_table_new_full(NULL, NULL, NULL, free_library),
		.budgets = OWNER_BUDGETS(max_dwarf_bytes),
		.counters = counters,
		.free_slots = 1 + descriptors.rlim_cur / DESCRIPTORS_PER_FILE,
	};
	return libraries;
}

void libraries__free(struct libraries *libraries)
{
	g_hash_table_unref(libraries->budgets.by_owner);
	g_hash_table_unref(libraries->by_id);
	g_queue_clear(&libraries->newly_stripped);
	g_free(libraries);
}

struct library *libraries__add(struct libraries *libraries, uint32_t id, struct binary_source source)
{
	struct library *library = g_new(struct library, 1);

	*library = (struct library){.source = source, .is_used = true, .foreign_root = -1};
	g_hash_table_insert(libraries->by_id, GUINT_TO_POINTER(id), library);
	libraries->counters->of[COUNT_native_files] += source.fd >= 0;
	libraries->free_slots -= source.fd >= 0;
	return library;
}

struct library *libraries__find(const struct libraries *libraries, uint32_t id)
{
	return g_hash_table_lookup(libraries->by_id, GUINT_TO_POINTER(id));
}

/* Returns the thread's root directory, or -1 if that is krait's own. */
static int locate_foreign_root(pid_t thread)
{
	auto_close int root = files__locate_in_proc(thread, "root");

	return root >= 0 && !files__is_own_root(root) && descriptors__may_hold(root) ? g_steal_fd(&root) : -1;
}

void libraries__note_in_stack(struct libraries *libraries, uint32_t id, pid_t thread)
{
	struct library *library = libraries__find(libraries, id);
	bool is_wanted = !library->was_in_stack && library->source.is_stripped &&
			 (libraries->keeps_roots || libraries->lists_stripped);
	auto_free(elf_file) *file = is_wanted ? elf_file__open(library->source.fd) : NULL;

	library->was_in_stack = true;
	if (!file || !(library->wanted_build_id = debug_file__build_id(file)))
		return;
	if (libraries->keeps_roots)
		library->foreign_root = locate_foreign_root(thread);
	if (libraries->lists_stripped)
		g_queue_push_tail(&libraries->newly_stripped, GUINT_TO_POINTER(id));
}

bool library__is_damaged(const struct library *library)
{
	return library->is_damaged || (library->binary && binary__damage(library->binary));
}

static void unload(struct libraries *libraries, struct library *library)
{
	library->is_damaged |= library__is_damaged(library);
	owner_budgets__close(&libraries->budgets, g_steal_pointer(&library->binary), &library->share);
}

void libraries__add_debug_file(struct libraries *libraries, uint32_t id, int debug_fd, int shared_fd)
{
	struct library *library = libraries__find(libraries, id);

	if (!library) {
		close_if_open(&debug_fd);
		close_if_open(&shared_fd);
		return;
	}
	library->source.debug_fd = debug_fd;
	library->source.shared_fd = shared_fd;
	g_clear_pointer(&library->wanted_build_id, g_free);
	close_if_open(&library->foreign_root);
	if (!libraries->keeps_symbols)
		unload(libraries, library);
}

void libraries__remove(struct libraries *libraries, uint32_t id)
{
	struct library *library = libraries__find(libraries, id);

	unload(libraries, library);
	libraries->counters->of[COUNT_native_files_damaged] += library->is_damaged;
	libraries->free_slots += library->source.fd >= 0;
	g_hash_table_remove(libraries->by_id, GUINT_TO_POINTER(id));
}

struct binary *libraries__binary(struct libraries *libraries, uint32_t id)
{
	struct library *library = libraries__find(libraries, id);

	if (!library)
		return NULL;
	if (!library->binary) {
		library->binary = owner_budgets__open(&libraries->budgets, library->source, &library->share);
		libraries->counters->of[COUNT_native_files_dropped] += library->share.fell_short;
	}
	library->is_used = true;
	library->idle_since_ns = 0;
	return library->binary;
}

void libraries__unload_small(struct libraries *libraries, uint64_t idle_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	struct library *library;

	for (EACH_VALUE(library, libraries->by_id)) {
		if (!library->binary || library->share.fell_short || library->share.bytes > SMALL_BINARY_BYTES ||
		    binary__is_cython(library->binary))
			continue;
		if (!library->idle_since_ns)
			library->idle_since_ns = now_ns;
		else if (now_ns - library->idle_since_ns >= idle_ns)
			unload(libraries, library);
	}
}

void libraries__sweep(struct libraries *libraries)
{
	const struct library *vdso = libraries__find(libraries, FILE_VDSO);
	struct library *library;

	for (EACH_VALUE(library, libraries->by_id)) {
		if (library == vdso)
			continue;
		if (!library->is_used || binary__needs_reopening(library->binary))
			unload(libraries, library);
		else if (library->binary)
			binary__age(library->binary);
		library->is_used = false;
	}
	owner_budgets__renew_time(&libraries->budgets);
	malloc_trim(0);
}

bool libraries__any(const struct libraries *libraries, bool (*test)(const struct elf_file *file))
{
	const struct library *library;

	for (EACH_VALUE(library, libraries->by_id)) {
		auto_free(elf_file) *file = elf_file__open(library->source.fd);

		if (file && test(file))
			return true;
	}
	return false;
}
