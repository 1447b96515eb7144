/* SPDX-License-Identifier: MIT */
#include "import/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "profile/merge.h"
#include "util/encoding.h"

#define CHUNK_BYTES (64u << 10)

bool input__check_limits(const struct profile *profile, size_t depth, uint64_t value, GError **error)
{
	if (depth > MAX_INPUT_DEPTH)
		return input__refuse(error, "a stack is deeper than the limit of %d frames", MAX_INPUT_DEPTH);
	if (profile->nodes->len > MAX_INPUT_NODES)
		return input__refuse(error, "it has more than the limit of %u distinct stacks", MAX_INPUT_NODES);
	if (value > MAX_TOTAL / MAX(profile->period, 1) - profile->total)
		return input__refuse(error, "its values add up to more than 63 bits hold");
	return true;
}

/* zlib passes on what is not gzipped as it is. */
static bool read_all(gzFile file, GString *content, GError **error)
{
	int size, status;

	do {
		size_t before = content->len;

		g_string_set_size(content, before + CHUNK_BYTES);
		size = gzread(file, content->str + before, CHUNK_BYTES);
		g_string_set_size(content, before + MAX(size, 0));
		if (content->len > MAX_INPUT_MIB * MIB)
			return input__refuse(error, "it holds more than the limit of %d MiB", MAX_INPUT_MIB);
	} while (size > 0);
	gzerror(file, &status);
	if (status == Z_ERRNO) {
		g_set_error_literal(error, INPUT_ERROR, INPUT_UNREADABLE, g_strerror(errno));
		return false;
	}
	if (status != Z_OK)
		return input__refuse(error, "its gzip data is %s", status == Z_BUF_ERROR ? "cut short" : "damaged");
	return content->len || input__refuse(error, "it is empty");
}

static bool read_content(int fd, GString *content, GError **error)
{
	int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	gzFile file = own < 0 ? NULL : gzdopen(own, "r");
	bool is_read;

	if (!file) {
		g_set_error_literal(error, G_FILE_ERROR, g_file_error_from_errno(errno), g_strerror(errno));
		if (own >= 0)
			close(own);
		return false;
	}
	is_read = read_all(file, content, error);
	gzclose(file);
	return is_read;
}

static bool parse(struct profile *profile, GString *content, GError **error)
{
	if (!encoding__to_utf8(content))
		return input__refuse(error, "it begins as UTF-16 text, but is not");
	/* Every pprof file has a NUL: the length of its first string. */
	if (strlen(content->str) < content->len)
		return pprof__read(profile, (const uint8_t *)content->str, content->len, error);
	return folded__read(profile, content->str, error);
}

struct profile *input__read(int fd, GError **error)
{
	g_autoptr(GString) content = g_string_new(NULL);
	struct profile *profile;

	if (!read_content(fd, content, error))
		return NULL;
	profile = profile__new();
	if (!parse(profile, content, error))
		g_clear_pointer(&profile, profile__free);
	return profile;
}
