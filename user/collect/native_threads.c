/* SPDX-License-Identifier: MIT */
#include "collect/native_threads.h"

#include <string.h>

#include "util/text.h"

enum file_kind {
	FILE_IS_RUNTIME = 1, /* It starts threads for others, or is no file at all. */
	FILE_IS_INTERPRETER,
	FILE_IS_LIBRARY,
};

struct native_threads {
	const struct libraries *libraries;
	GHashTable *kinds; /* by a file's id */
};

struct native_threads *native_threads__new(const struct libraries *libraries)
{
	struct native_threads *threads = g_new(struct native_threads, 1);

	*threads = (struct native_threads){.libraries = libraries, .kinds = g_hash_table_new(NULL, NULL)};
	return threads;
}

void native_threads__free(struct native_threads *threads)
{
	g_hash_table_unref(threads->kinds);
	g_free(threads);
}

static const struct library *library_of(const struct native_threads *threads, uint32_t file)
{
	return file == FILE_VDSO ? NULL : libraries__find(threads->libraries, file);
}

static enum file_kind examine(const struct library *library)
{
	static const char *const runtimes[] = {"libc.",  "libc-2.",        "ld-", "libpthread", "libstdc++",
					       "libc++", "libboost_thread"};
	auto_free(elf_file) *file = NULL;
	uint64_t size;

	for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
		if (g_str_has_prefix(text__base_name(library->source.path), runtimes[i]))
			return FILE_IS_RUNTIME;
	}
	/* interpreter__is_cpython() would also read the full symbol table, which takes long in a large library. */
	file = elf_file__open(library->source.fd);
	return file && (elf_file__section_address(file, ".PyRuntime") ||
			elf_file__function(file, "Py_GetVersion", &size))
		       ? FILE_IS_INTERPRETER
		       : FILE_IS_LIBRARY;
}

static enum file_kind kind_of(struct native_threads *threads, uint32_t file)
{
	enum file_kind kind = GPOINTER_TO_UINT(g_hash_table_lookup(threads->kinds, GUINT_TO_POINTER(file)));
	const struct library *library = kind ? NULL : library_of(threads, file);

	if (library) {
		kind = examine(library);
		g_hash_table_insert(threads->kinds, GUINT_TO_POINTER(file), GUINT_TO_POINTER(kind));
	}
	return kind ?: FILE_IS_RUNTIME;
}

bool native_threads__include(struct native_threads *threads, const struct sample_record *sample)
{
	const struct native_frame *frames = native_frames_of(sample);

	if (sample->python_depth || sample->python_end != CHAIN_COMPLETE || sample->header.tid == sample->header.pid)
		return false;
	for (unsigned i = 0; i < sample->native_depth; i++) {
		if ((!i || frames[i].file != frames[i - 1].file) &&
		    kind_of(threads, frames[i].file) == FILE_IS_INTERPRETER)
			return false;
	}
	return true;
}

uint32_t native_threads__outermost_library(struct native_threads *threads, const struct sample_record *sample)
{
	const struct native_frame *frames = native_frames_of(sample);

	for (unsigned i = sample->native_depth; i-- > 0;) {
		if (kind_of(threads, frames[i].file) != FILE_IS_RUNTIME)
			return frames[i].file;
	}
	return FILE_UNKNOWN;
}

bool native_frames_are_whole(const struct sample_record *sample)
{
	const struct native_frame *frames = native_frames_of(sample);

	for (unsigned i = 0; i < sample->native_depth; i++) {
		if (frames[i].caller_by_fp)
			return false;
	}
	return sample->native_end == NATIVE_COMPLETE;
}

enum position native_threads__position(struct native_threads *threads, const struct sample_record *sample,
				       uint32_t library)
{
	const struct native_frame *frames = native_frames_of(sample);
	bool has_left_call = false, is_inside = false;

	for (unsigned i = 0; i < sample->native_depth; i++) {
		if (frames[i].file == library && has_left_call)
			return POSITION_UNKNOWN;
		is_inside |= frames[i].file == library;
		has_left_call = has_left_call || kind_of(threads, frames[i].file) == FILE_IS_INTERPRETER;
	}
	return is_inside ? POSITION_INSIDE : native_frames_are_whole(sample) ? POSITION_OUTSIDE : POSITION_UNKNOWN;
}

char *native_threads__name(const struct native_threads *threads, const struct sample_record *sample, uint32_t library)
{
	const struct library *found = library_of(threads, library);
	const char *file = found ? text__base_name(found->source.path) : "a library", *name = sample->thread_name;
	size_t length = strnlen(name, THREAD_NAME_BYTES), stem = length;
	g_autofree char *marker = NULL;
	bool is_numbered;

	while (stem && g_ascii_isdigit(name[stem - 1]))
		stem--;
	is_numbered = stem && stem < length && strchr(" #-/:_", name[stem - 1]);
	marker = g_strdup_printf("[thread %.*s%s of %.*s]", (int)(is_numbered ? stem : length), name,
				 is_numbered ? "*" : "", (int)strcspn(file, "."), file);
	return text__from_string(marker);
}

static gboolean is_gone(void *file, G_GNUC_UNUSED void *kind, void *threads)
{
	return !library_of(threads, GPOINTER_TO_UINT(file));
}

void native_threads__trim(struct native_threads *threads)
{
	g_hash_table_foreach_remove(threads->kinds, is_gone, threads);
}
