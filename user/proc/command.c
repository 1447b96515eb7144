/* SPDX-License-Identifier: MIT */
#include "proc/command.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "os/invoker.h"
#include "proc/procfs.h"
#include "util/descriptor.h"
#include "util/message.h"

#define STATUS_OF_SIGNAL 128

struct command {
	const char *name;
	pid_t pid;
	int channel; /* carries the release one way, and the errno of a failed exec the other */
};

G_GNUC_NORETURN static void run_when_released(char *const *arguments, bool stdout_is_taken, int channel)
{
	FILE *from_krait = fdopen(channel, "r");
	char *python_path = NULL;
	size_t capacity = 0;
	int error;

	if (!from_krait || getdelim(&python_path, &capacity, 0, from_krait) <= 0)
		_exit(EXIT_FAILED);
	if (*python_path)
		g_setenv("PYTHONPATH", python_path, TRUE);
	if ((!stdout_is_taken || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) && invoker__become() == 0)
		execvp(arguments[0], arguments);
	error = errno;
	send(channel, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(EXIT_FAILED);
}

struct command *command__prepare(char *const *arguments, bool stdout_is_taken)
{
	struct command *command;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		fail("check `ulimit -n`", "cannot start %s: %s", arguments[0], strerror(errno));
		return NULL;
	}
	pid = fork();
	if (pid == 0) {
		close(ends[0]);
		run_when_released(arguments, stdout_is_taken, ends[1]);
	}
	close_if_open(&ends[1]);
	if (pid < 0) {
		fail("check `ulimit -u` and free memory", "cannot start %s: %s", arguments[0], strerror(errno));
		close(ends[0]);
		return NULL;
	}
	/* If krait's parent ignored this signal, the command's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	command = g_new(struct command, 1);
	*command = (struct command){.name = arguments[0], .pid = pid, .channel = ends[0]};
	return command;
}

void command__free(struct command *command)
{
	if (command && command->channel >= 0) {
		close(command->channel);
		waitpid(command->pid, NULL, 0);
	}
	g_free(command);
}

pid_t command__pid(const struct command *command)
{
	return command->pid;
}

int command__release(struct command *command, const char *python_path)
{
	const char *release = python_path ? python_path : "";
	int error = 0;

	/* A successful exec closes the other end without a word. */
	if (send(command->channel, release, strlen(release) + 1, MSG_NOSIGNAL) < 0 ||
	    read(command->channel, &error, sizeof(error)) < 0)
		error = errno;
	if (error == ENOENT)
		return fail("check the name, or give a full path: sudo replaces PATH", "cannot run %s: %s",
			    command->name, strerror(error));
	if (error)
		return fail("it must be a program that the invoking user can run", "cannot run %s: %s", command->name,
			    strerror(error));
	close_if_open(&command->channel);
	return 0;
}

void command__signal(const struct command *command, int signal)
{
	g_autoptr(GArray) family = procfs__family(&command->pid, 1);

	for (unsigned i = 0; i < family->len; i++)
		kill(g_array_index(family, pid_t, i), signal);
}

int command__status(struct command *command)
{
	int status;

	if (waitpid(command->pid, &status, 0) < 0)
		return EXIT_FAILED;
	return WIFSIGNALED(status) ? STATUS_OF_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}
