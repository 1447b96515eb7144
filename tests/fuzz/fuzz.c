/* SPDX-License-Identifier: MIT */
#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define SEEDS_OPTION "--seeds="

static const char *seed_directory;
static FILE *real_stderr;
static GString *messages;

void fuzz__fail(const char *fault, const char *place)
{
	stderr = real_stderr;
	fprintf(stderr, "%s%s: %s\n", messages->str, place, fault);
	abort();
}

void fuzz__seed(const void *bytes, size_t size)
{
	g_autofree char *name = g_compute_checksum_for_data(G_CHECKSUM_SHA1, bytes, size);
	g_autofree char *path = seed_directory ? g_build_filename(seed_directory, name, NULL) : NULL;

	check(!path || g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0644, NULL));
}

void fuzz__seed_texts(const char *const *texts)
{
	for (; *texts; texts++)
		fuzz__seed(*texts, strlen(*texts));
}

char *fuzz__text(struct byte_reader input)
{
	g_autofree char *padded = g_strndup((const char *)input.next, fuzz__left(&input));

	/* So that ASan sees a read past the first NUL. */
	return g_strdup(padded);
}

int fuzz__file(const void *bytes, size_t size)
{
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", MFD_CLOEXEC);
	check(pwrite(fd, bytes, size, 0) == (ssize_t)size && !ftruncate(fd, (off_t)size) && !lseek(fd, 0, SEEK_SET));
	return fd;
}

static ssize_t keep_message(G_GNUC_UNUSED void *context, const char *bytes, size_t size)
{
	g_string_append_len(messages, bytes, (gssize)size);
	return (ssize_t)size;
}

const char *fuzz__messages(void)
{
	static char *taken;

	g_free(taken);
	taken = g_strdup(messages->str);
	g_string_truncate(messages, 0);
	return taken;
}

static void fail_on_warning(G_GNUC_UNUSED const char *domain, GLogLevelFlags level, const char *text,
			    G_GNUC_UNUSED void *context)
{
	if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING))
		fuzz__fail(text, "GLib");
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	for (int i = 1; i < *argc; i++) {
		if (g_str_has_prefix((*argv)[i], SEEDS_OPTION))
			seed_directory = (*argv)[i] + strlen(SEEDS_OPTION);
	}
	real_stderr = stderr;
	messages = g_string_new(NULL);
	g_log_set_default_handler(fail_on_warning, NULL);
	target__prepare();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static FILE *listener;

	if (!listener) {
		listener = fopencookie(NULL, "w", (cookie_io_functions_t){.write = keep_message});
		check(listener && !setvbuf(listener, NULL, _IONBF, 0));
	}
	g_string_truncate(messages, 0);
	stderr = listener;
	target__run((struct byte_reader){.next = bytes, .end = bytes + size});
	stderr = real_stderr;
	return 0;
}
