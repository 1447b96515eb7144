/* SPDX-License-Identifier: MIT */
#include "output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "os/atomic_file.h"
#include "os/directories.h"
#include "os/disk.h"
#include "util/descriptor.h"
#include "util/message.h"

struct output {
	char *path;
	int in_place; /* or else: */
	int directory;
	char *name;
	bool is_stdout;
};

/* The descriptor that a path stands for, or -1. */
static int descriptor_named(const char *path)
{
	static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
	guint64 number;

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return STDOUT_FILENO;
	if (strcmp(path, "/dev/stderr") == 0)
		return STDERR_FILENO;
	for (size_t i = 0; i < G_N_ELEMENTS(directories); i++) {
		if (g_str_has_prefix(path, directories[i]) &&
		    g_ascii_string_to_unsigned(path + strlen(directories[i]), 10, 0, INT_MAX, &number, NULL))
			return (int)number;
	}
	return -1;
}

/* Writes one byte, because an empty file fits on a full disk. */
static int try_creating(int directory)
{
	struct atomic_file file;
	int result;

	if (!atomic_file__open(&file, directory, NULL, 0600))
		return -errno;
	result = write(fileno(file.stream), "", 1) < 0 ? -errno : 0;
	atomic_file__discard(&file);
	return result;
}

static int open_descriptor(struct output *output, int descriptor)
{
	output->is_stdout = descriptor == STDOUT_FILENO;
	output->in_place = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (output->in_place < 0)
		return -errno;
	return (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY ? -EBADF : 0;
}

static int open_in_place(struct output *output, const struct stat *seen)
{
	struct stat opened;

	if (S_ISBLK(seen->st_mode))
		return -ENOTSUP;
	if (!S_ISDIR(seen->st_mode) && directories__is_planted(output->directory, seen))
		return -DIRECTORY_HAS_PLANTED_FILE;
	output->in_place = openat(output->directory, output->name, O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
	if (output->in_place < 0 || fstat(output->in_place, &opened))
		return -errno;
	/* The name may have been given to a hard link meanwhile. */
	return opened.st_dev == seen->st_dev && opened.st_ino == seen->st_ino ? 0 : -ESTALE;
}

static int open_path(struct output *output)
{
	struct stat status;

	if (g_str_has_suffix(output->path, "/"))
		return -EISDIR;
	output->directory = directories__open_parent(output->path, &output->name);
	if (output->directory < 0)
		return output->directory;
	if (fstatat(output->directory, output->name, &status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? try_creating(output->directory) : -errno;
	/* A symbolic link is replaced, not followed: someone else may have put it there. */
	if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode))
		return try_creating(output->directory);
	return open_in_place(output, &status);
}

static const char *remedy_for(int error)
{
	switch (error) {
	case ENOENT:
		return "create its directory first, or name another file";
	case DIRECTORY_HAS_FOREIGN_LINK:
		return "if you trust where it leads, name that place";
	case DIRECTORY_HAS_PLANTED_FILE:
		return "remove it, or name another file";
	case ENOSPC:
	case EDQUOT:
		return "free some space, or name a file on another disk";
	default:
		return "name a file in a directory that you can write to";
	}
}

void output__ignore_signals(void)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

struct output *output__open(const char *path)
{
	struct output *output = g_new(struct output, 1);
	int descriptor = descriptor_named(path);
	int result;

	*output = (struct output){.path = g_strdup(path), .in_place = -1, .directory = -1};
	result = descriptor >= 0 ? open_descriptor(output, descriptor) : open_path(output);
	if (result) {
		fail(remedy_for(-result), "cannot write %s: %s", path, directories__error(-result));
		g_clear_pointer(&output, output__free);
	}
	return output;
}

void output__free(struct output *output)
{
	if (!output)
		return;
	close_if_open(&output->in_place);
	close_if_open(&output->directory);
	g_free(output->path);
	g_free(output->name);
	g_free(output);
}

bool output__is_stdout(const struct output *output)
{
	return output->is_stdout;
}

bool output__is_file(const struct output *output)
{
	return output->in_place < 0;
}

bool output__is_same(const struct output *a, const struct output *b)
{
	struct stat first, second;

	if (a->in_place >= 0 || b->in_place >= 0)
		return a->is_stdout && b->is_stdout;
	return fstat(a->directory, &first) == 0 && fstat(b->directory, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino && strcmp(a->name, b->name) == 0;
}

bool output__is_terminal(const struct output *output)
{
	return output->in_place >= 0 && isatty(output->in_place);
}

/* Closes `fd`. */
static int write_and_close(int fd, output_writer *write, const void *content)
{
	FILE *stream = fdopen(fd, "w");
	int result;

	if (!stream) {
		close_if_open(&fd);
		return -errno;
	}
	result = write(content, stream);
	return disk__close_stream(stream) || result ? result : -errno;
}

static int write_whole(int directory, const char *name, mode_t mode, output_writer *write, const void *content)
{
	struct atomic_file file;
	struct stat old;
	/*
	 * The new file inherits the owner and mode of the one that it replaces, unless another user planted that. It
	 * starts out private, so that nobody gains access even for a moment.
	 */
	bool inherits = fstatat(directory, name, &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(old.st_mode) &&
			!directories__is_planted(directory, &old);
	int result;

	if (!atomic_file__open(&file, directory, NULL, inherits ? 0600 : mode))
		return -errno;
	if (inherits) {
		/* Some file systems have no owners, so a failure is ignored. */
		if (fchown(fileno(file.stream), old.st_uid, old.st_gid))
			errno = 0;
		fchmod(fileno(file.stream), old.st_mode & 0666);
	}
	result = write(content, file.stream);
	if (result) {
		atomic_file__discard(&file);
		return result;
	}
	return atomic_file__commit(&file, name, ATOMIC_REPLACE) ? 0 : -errno;
}

static char *rescue(const struct output *output, output_writer *write, const void *content)
{
	g_autofree char *name = g_strdup_printf("krait-%08x-%s", g_random_int(), output->name);
	auto_close int directory = directories__open(g_get_tmp_dir());

	if (directory < 0 || write_whole(directory, name, 0600, write, content))
		return NULL;
	return g_strdup_printf("it was saved as %s/%s instead", g_get_tmp_dir(), name);
}

int output__write(struct output *output, output_writer *write, const void *content)
{
	g_autofree char *rescued = NULL;
	int result;

	if (output->in_place >= 0) {
		result = write_and_close(output->in_place, write, content);
		output->in_place = -1;
		/* A reader such as `head` has all it wanted. */
		if (result == -EPIPE)
			return 0;
	} else {
		result = write_whole(output->directory, output->name, 0666, write, content);
		rescued = result ? rescue(output, write, content) : NULL;
	}
	if (result)
		return fail(rescued ? rescued : remedy_for(-result), "cannot write %s: %s", output->path,
			    strerror(-result));
	return 0;
}
