/* SPDX-License-Identifier: MIT */
#include "output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "os/atomic_file.h"
#include "os/directory.h"
#include "os/disk.h"
#include "util/descriptor.h"
#include "util/error.h"

/* Returns the descriptor that a path stands for, or -1. */
static int descriptor_named(const char *path)
{
	guint64 number;

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	if (strcmp(path, "/dev/stderr") == 0)
		return STDERR_FILENO;
	if ((g_str_has_prefix(path, "/dev/fd/") || g_str_has_prefix(path, "/proc/self/fd/")) &&
	    g_ascii_string_to_unsigned(strstr(path, "/fd/") + strlen("/fd/"), 10, 0, INT_MAX, &number, NULL))
		return (int)number;
	return -1;
}

/* This and the next two return 0, or -1 with errno set. */
static int open_descriptor(struct output *output, int descriptor)
{
	output->is_stdout = descriptor == STDOUT_FILENO;
	output->fd = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (output->fd < 0)
		return -1;
	return (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY ? set_errno(EBADF) : 0;
}

/* Writes one byte, because an empty file fits on a full disk. */
static int try_creating(struct output *output)
{
	struct atomic_file file;

	if (!atomic_file__open(&file, output->directory, NULL, 0600))
		return -1;
	output->is_file = write(fileno(file.stream), "", 1) >= 0;
	atomic_file__discard(&file);
	return output->is_file ? 0 : -1;
}

static int open_path(struct output *output)
{
	struct stat seen, opened;

	if (g_str_has_suffix(output->path, "/"))
		return set_errno(EISDIR);
	output->directory = directory__open_parent(output->path, &output->name);
	if (output->directory < 0)
		return -1;
	if (fstatat(output->directory, output->name, &seen, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? try_creating(output) : -1;
	/* A symbolic link is replaced instead of followed, since another user may have put it there. */
	if (S_ISREG(seen.st_mode) || S_ISLNK(seen.st_mode))
		return try_creating(output);
	if (S_ISBLK(seen.st_mode))
		return set_errno(ENOTSUP);
	if (!S_ISDIR(seen.st_mode) && directory__is_planted(output->directory, &seen))
		return set_errno(DIRECTORY_HAS_PLANTED_FILE);
	output->fd = openat(output->directory, output->name, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
	if (output->fd < 0 || fstat(output->fd, &opened))
		return -1;
	/* Another user may have replaced the entry with a hard link between the two calls. */
	return opened.st_dev == seen.st_dev && opened.st_ino == seen.st_ino ? 0 : set_errno(ESTALE);
}

static const char *remedy_for(int cause)
{
	if (cause == ENOENT)
		return "create its directory first, or name another file";
	if (cause == DIRECTORY_HAS_FOREIGN_LINK)
		return "if you trust where it leads, name that place";
	if (cause == DIRECTORY_HAS_PLANTED_FILE)
		return "remove it, or name another file";
	if (cause == ENOSPC || cause == EDQUOT)
		return "free some space, or name a file on another disk";
	return "name a file in a directory that you can write to";
}

void output__ignore_signals(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

struct output *output__open(const char *path, GError **error)
{
	struct output *output = g_new(struct output, 1);
	int descriptor = descriptor_named(path);

	*output = (struct output){.path = g_strdup(path), .fd = -1, .directory = -1};
	if ((descriptor >= 0 ? open_descriptor(output, descriptor) : open_path(output)) == 0)
		return output;
	error__set(error, remedy_for(errno), "cannot write %s: %s", path, directory__strerror(errno));
	output__free(output);
	return NULL;
}

void output__free(struct output *output)
{
	if (!output)
		return;
	close_if_open(&output->fd);
	close_if_open(&output->directory);
	g_free(output->path);
	g_free(output->name);
	g_free(output);
}

bool output__is_same(const struct output *a, const struct output *b)
{
	struct stat first, second;

	if (!a->is_file || !b->is_file)
		return a->is_stdout && b->is_stdout;
	return fstat(a->directory, &first) == 0 && fstat(b->directory, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino && strcmp(a->name, b->name) == 0;
}

static bool write_in_place(struct output *output, output_writer *write, const void *content)
{
	FILE *stream = fdopen(output->fd, "w");

	if (!stream)
		return false;
	output->fd = -1;
	write(content, stream);
	/* A reader that closes the pipe, such as `head`, has all that it wanted. */
	return disk__close_stream(stream) || errno == EPIPE;
}

static bool write_file(int directory, const char *name, mode_t mode, output_writer *write, const void *content)
{
	struct atomic_file file;
	struct stat old;
	/*
	 * The new file inherits the owner and mode of the one that it replaces, unless another user planted that. It
	 * starts out private, so that nobody gains access even for a moment.
	 */
	bool inherits = fstatat(directory, name, &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(old.st_mode) &&
			!directory__is_planted(directory, &old);

	if (!atomic_file__open(&file, directory, NULL, inherits ? 0600 : mode))
		return false;
	if (inherits) {
		/* Some file systems have no owners, so a failure is ignored. */
		if (fchown(fileno(file.stream), old.st_uid, old.st_gid))
			errno = 0;
		fchmod(fileno(file.stream), old.st_mode & 0666);
	}
	write(content, file.stream);
	return atomic_file__commit(&file, name, ATOMIC_REPLACE);
}

/* Returns a sentence that says where the copy is, or NULL if that failed too. */
static char *write_rescue_copy(const struct output *output, output_writer *write, const void *content)
{
	g_autofree char *name = g_strdup_printf("krait-%08x-%s", g_random_int(), output->name);
	auto_close int directory = directory__open(g_get_tmp_dir());

	if (directory < 0 || !write_file(directory, name, 0600, write, content))
		return NULL;
	return g_strdup_printf("it was saved as %s/%s instead", g_get_tmp_dir(), name);
}

bool output__write(struct output *output, output_writer *write, const void *content, GError **error)
{
	bool is_written = output->is_file ? write_file(output->directory, output->name, 0666, write, content)
					  : write_in_place(output, write, content);
	int cause = errno;
	g_autofree char *rescued = !is_written && output->is_file ? write_rescue_copy(output, write, content) : NULL;

	return is_written ||
	       error__set(error, rescued ?: remedy_for(cause), "cannot write %s: %s", output->path, g_strerror(cause));
}
