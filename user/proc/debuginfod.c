/* SPDX-License-Identifier: MIT */
#include "proc/debuginfod.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "os/child.h"
#include "os/invoker.h"
#include "os/privileges.h"

/* A target chooses the build ids, and so what is downloaded. The user's own settings of these variables come first. */
#define MAX_FILE_BYTES "536870912"
#define MAX_DOWNLOAD_SECONDS "600"

#define WAIT_FOR_END_US 200000

struct question {
	uint32_t ticket;
	char build_id[NAME_MAX + 1];
};

struct debuginfod {
	pid_t pid;
	int socket;
};

static const char *last_line(char *text)
{
	const char *newline = strrchr(g_strchomp(text), '\n');

	return newline ? newline + 1 : text;
}

static struct debuginfod_answer run_client(struct question *question)
{
	char *command[] = {DEBUGINFOD_CLIENT, "debuginfo", question->build_id, NULL};
	struct debuginfod_answer answer = {.ticket = question->ticket, .result = DEBUGINFOD_FAILED};
	g_autofree char *path = NULL, *complaint = NULL;
	g_autoptr(GError) error = NULL;
	int status;

	if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &path, &complaint, &status, &error)) {
		g_strlcpy(answer.text,
			  error->code == G_SPAWN_ERROR_NOENT ? "elfutils' " DEBUGINFOD_CLIENT " is not installed"
							     : error->message,
			  sizeof(answer.text));
		return answer;
	}
	/* The client has one status for all failures, and its message ends in the text of an errno value. */
	if (!status)
		answer.result = DEBUGINFOD_FOUND;
	else if (g_str_has_suffix(last_line(complaint), strerror(ENOENT)))
		answer.result = DEBUGINFOD_UNKNOWN;
	g_strlcpy(answer.text, last_line(status ? complaint : path), sizeof(answer.text));
	return answer;
}

/* One send() of this size reaches krait in one piece, although several children share the socket. */
static void answer_in_child(struct question *question)
{
	struct debuginfod_answer answer = {question->ticket, DEBUGINFOD_FAILED, "cannot start a process"};
	pid_t child = fork();

	if (child > 0)
		return;
	if (child == 0) {
		signal(SIGCHLD, SIG_DFL);
		answer = run_client(question);
	}
	send(STDIN_FILENO, &answer, sizeof(answer), MSG_NOSIGNAL);
	if (child == 0)
		_exit(EXIT_SUCCESS);
}

/* The questions end when krait does, even by SIGKILL. */
G_GNUC_NORETURN static void serve(int socket, const char *urls)
{
	struct question question;
	sigset_t none;

	/* In a group of its own, a download outlives the Ctrl-C that ends a recording. */
	setpgid(0, 0);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGCHLD, SIG_IGN);
	prctl(PR_SET_NAME, "krait-helper");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	dup2(socket, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	/* The first two calls fill stdout and stderr, whose numbers the pipes to the client must not get. */
	if (open("/dev/null", O_WRONLY) < 0 || dup(STDOUT_FILENO) < 0 || !invoker__become() || !privileges__drop_all())
		_exit(EXIT_FAILURE);
	g_setenv(DEBUGINFOD_VARIABLE, urls, TRUE);
	g_setenv("DEBUGINFOD_MAXSIZE", MAX_FILE_BYTES, FALSE);
	g_setenv("DEBUGINFOD_MAXTIME", MAX_DOWNLOAD_SECONDS, FALSE);
	g_setenv("LC_ALL", "C", TRUE);
	/* With these, the client's last line would not be its verdict, and could show a password in a URL. */
	g_unsetenv("DEBUGINFOD_PROGRESS");
	g_unsetenv("DEBUGINFOD_VERBOSE");
	while (recv(STDIN_FILENO, &question, sizeof(question), MSG_WAITALL) == sizeof(question))
		answer_in_child(&question);
	signal(SIGTERM, SIG_IGN);
	killpg(getpid(), SIGTERM);
	ualarm(WAIT_FOR_END_US, 0);
	wait(NULL);
	_exit(EXIT_SUCCESS);
}

struct debuginfod *debuginfod__start(const char *urls, GError **error)
{
	struct debuginfod client;

	client.pid = child__fork("a process for debuginfod", &client.socket, error);
	if (client.pid == 0)
		serve(client.socket, urls);
	return client.pid < 0 ? NULL : g_memdup2(&client, sizeof(client));
}

void debuginfod__stop(struct debuginfod *client)
{
	shutdown(client->socket, SHUT_RDWR);
	waitpid(client->pid, NULL, 0);
	close(client->socket);
	g_free(client);
}

bool debuginfod__ask(struct debuginfod *client, uint32_t ticket, const char *build_id)
{
	struct question question = {.ticket = ticket};

	g_strlcpy(question.build_id, build_id, sizeof(question.build_id));
	return send(client->socket, &question, sizeof(question), MSG_NOSIGNAL | MSG_DONTWAIT) == sizeof(question);
}

int debuginfod__fd(const struct debuginfod *client)
{
	return client->socket;
}

bool debuginfod__take(struct debuginfod *client, struct debuginfod_answer *answer)
{
	bool has_answer = recv(client->socket, answer, sizeof(*answer), MSG_DONTWAIT) == sizeof(*answer);

	answer->text[sizeof(answer->text) - 1] = '\0';
	return has_answer;
}
