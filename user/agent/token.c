/* SPDX-License-Identifier: MIT */
#include "agent/token.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/random.h>

#include "os/atomic_file.h"
#include "os/directories.h"
#include "os/invoker.h"
#include "util/descriptor.h"
#include "util/encoding.h"
#include "util/message.h"

#define RANDOM_BYTES 32
#define MIN_TOKEN_BYTES 16
#define MAX_TOKEN_BYTES 1024

/* Returns 0, -EBADMSG if the file holds no token, or another negative errno. */
static int read_secret(struct token *token, int fd)
{
	char text[MAX_TOKEN_BYTES + 2] = "";
	ssize_t size = read(fd, text, sizeof(text) - 1);
	const char *secret;

	if (size < 0)
		return -errno;
	secret = g_strstrip(encoding__skip_mark(text));
	if (size > MAX_TOKEN_BYTES || strlen(secret) < MIN_TOKEN_BYTES)
		return -EBADMSG;
	for (const char *c = secret; *c; c++) {
		if (!g_ascii_isgraph(*c))
			return -EBADMSG;
	}
	token->secret = g_strdup(secret);
	return 0;
}

int token__read(struct token *token, const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	int result = fd < 0 ? -errno : read_secret(token, fd);

	token->path = g_strdup(path);
	if (!result)
		return 0;
	return fail("make one with `umask 077; openssl rand -hex 32 > FILE`", "cannot use --token-file %s: %s", path,
		    result == -EBADMSG ? "it must be one line of 16 to 1,024 bytes of ASCII, without spaces"
				       : g_strerror(-result));
}

static char *new_secret(void)
{
	guint8 bytes[RANDOM_BYTES];
	GString *text = g_string_new(NULL);

	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		g_error("cannot get random bytes: %s", g_strerror(errno));
	for (size_t i = 0; i < sizeof(bytes); i++)
		g_string_append_printf(text, "%02x", bytes[i]);
	return g_string_free(text, FALSE);
}

/* A token that another user put there, or that all could read, is no secret. That too gives -EBADMSG. */
static int read_saved(struct token *token, int directory)
{
	auto_close int fd = openat(directory, TOKEN_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return errno == ELOOP ? -EBADMSG : -errno;
	if (!S_ISREG(status.st_mode) || !directories__is_trusted(status.st_uid) || status.st_mode & S_IRWXO)
		return -EBADMSG;
	return read_secret(token, fd);
}

static int save_new(struct token *token, int directory)
{
	struct atomic_file file;

	if (!atomic_file__open(&file, directory, "." TOKEN_FILE ".tmp", 0600))
		return -errno;
	token->secret = new_secret();
	fprintf(file.stream, "%s\n", token->secret);
	return atomic_file__commit(&file, TOKEN_FILE, ATOMIC_REPLACE) ? 0 : -errno;
}

static int keep_in(struct token *token, const char *path)
{
	auto_close int directory = directories__open(path);
	int result;

	if (directory < 0)
		return directory;
	result = read_saved(token, directory);
	if (result == -EBADMSG) {
		message("replacing %s: it is another user's, readable by all, or no token", token->path);
		result = unlinkat(directory, TOKEN_FILE, 0) ? -errno : -ENOENT;
	}
	return result == -ENOENT ? save_new(token, directory) : result;
}

/* All of a user's agents without --dir share this file, and the lock lets several of them start at once. */
static int keep_in_state_directory(struct token *token, const struct passwd *invoker)
{
	g_autofree char *path = invoker ? g_build_filename(invoker->pw_dir, ".local/state/krait", NULL)
					: g_build_filename(g_get_user_state_dir(), "krait", NULL);
	auto_close int lock = g_mkdir_with_parents(path, 0700) ? -1 : open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int result = lock < 0 || flock(lock, LOCK_EX) ? -errno : 0;

	token->path = g_build_filename(path, TOKEN_FILE, NULL);
	return result ? result : keep_in(token, path);
}

/* Under sudo the agent uses that user's home with that user's rights, so what it makes there is theirs. */
static int keep_for_user(struct token *token)
{
	struct invoker invoker;
	const struct passwd *user = invoker__find(&invoker) ? getpwuid(invoker.uid) : NULL;
	int result;

	if (!user)
		return keep_in_state_directory(token, NULL);
	setfsgid(invoker.gid);
	setfsuid(invoker.uid);
	result = keep_in_state_directory(token, user);
	setfsuid(geteuid());
	setfsgid(getegid());
	return result;
}

void token__open_default(struct token *token, const char *directory)
{
	int result;

	if (directory)
		token->path = g_build_filename(directory, TOKEN_FILE, NULL);
	result = directory ? keep_in(token, directory) : keep_for_user(token);
	if (result)
		token->problem = g_strdup(directories__error(-result));
	if (!token->secret)
		token->secret = new_secret();
}

void token__clear(struct token *token)
{
	g_free(token->secret);
	g_free(token->path);
	g_free(token->problem);
}

/* Where two digests first differ says nothing about the secret. */
bool token__matches(const struct token *token, const char *shown)
{
	g_autofree char *right = g_compute_checksum_for_string(G_CHECKSUM_SHA256, token->secret, -1);
	g_autofree char *given = g_compute_checksum_for_string(G_CHECKSUM_SHA256, shown ? shown : "", -1);

	return strcmp(right, given) == 0;
}
