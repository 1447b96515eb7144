/* SPDX-License-Identifier: MIT */
#include "proc/helpers.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "os/privileges.h"
#include "proc/procfs.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/message.h"

/* Helpers block all other signals, since those that end krait go to its whole unit. The CPU timer sends this one. */
#define END_SIGNAL SIGPROF
#define WAIT_FOR_END_US 200000

#define USUAL_JOB_MS 20
#define SLOWEST_JOB_MS 6000
#define SLEEPS_FIELD "voluntary_ctxt_switches"

#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

/* Both requests and replies begin with this. */
struct header {
	helper_job *job;
	uint64_t size;   /* of what follows */
	uint64_t cpu_ns; /* in a request the limit, and in a reply what was used */
	int32_t result;
	uint16_t fd_count;
	uint16_t returns_fd;
};

union fd_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(HELPER_FDS * sizeof(int))];
};

struct helper {
	pid_t pid;
	int socket;
};

/* The process that forks the helpers. It stays as small as krait was at the start, and has a single thread. */
static struct helper spawner = {.socket = -1};
static _Atomic uint64_t cpu_ns;
static bool may_not_read_memory;

static void dismiss(void *helper)
{
	close_if_open(&((struct helper *)helper)->socket);
	g_free(helper);
}

static GPrivate own_helper = G_PRIVATE_INIT(dismiss);

static bool send_message(int socket, struct header header, const void *bytes, const int *fds)
{
	struct iovec parts[] = {{&header, sizeof(header)}, {(void *)bytes, header.size}};
	struct msghdr message = {.msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts)};
	union fd_space space = {0};

	if (header.fd_count) {
		space.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(header.fd_count * sizeof(int)),
						.cmsg_level = SOL_SOCKET,
						.cmsg_type = SCM_RIGHTS};
		memcpy(CMSG_DATA(&space.header), fds, header.fd_count * sizeof(int));
		message.msg_control = &space;
		message.msg_controllen = CMSG_SPACE(header.fd_count * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)(sizeof(header) + header.size);
}

/* A descriptor for which there was no room arrives as -EMFILE. The caller frees `bytes`, also after a failure. */
static bool receive_message(int socket, struct header *header, void **bytes, int fds[HELPER_FDS])
{
	union fd_space space = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){header, sizeof(*header)},
				 .msg_iovlen = 1,
				 .msg_control = &space,
				 .msg_controllen = sizeof(space)};

	for (int i = 0; i < HELPER_FDS; i++)
		fds[i] = -EMFILE;
	if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) != sizeof(*header))
		return false;
	if (message.msg_controllen)
		memcpy(fds, CMSG_DATA(&space.header), space.header.cmsg_len - CMSG_LEN(0));
	*bytes = g_malloc(header->size);
	for (size_t done = 0; done < header->size;) {
		ssize_t size = TEMP_FAILURE_RETRY(read(socket, (char *)*bytes + done, header->size - done));

		if (size <= 0)
			return false;
		done += size;
	}
	return true;
}

static void limit_cpu_time(uint64_t ns)
{
	setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = (long)(ns / NS_PER_US)}, NULL);
}

static bool serve_one(int socket, uint64_t *reported_ns)
{
	g_autofree void *request = NULL;
	struct helper_call call = {0};
	struct header header;
	bool is_sent;

	/* Waiting in recvmsg() would also wake it each time that krait takes a reply. */
	poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, -1);
	if (!receive_message(socket, &header, &request, call.fds))
		return false;
	call.request = request;
	call.request_size = header.size;
	limit_cpu_time(header.cpu_ns);
	header.result = header.job(&call);
	limit_cpu_time(0);
	for (int i = 0; i < HELPER_FDS; i++)
		close_if_open(&call.fds[i]);
	header.size = call.reply_size;
	header.fd_count = header.returns_fd && header.result >= 0;
	header.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - *reported_ns;
	*reported_ns += header.cpu_ns;
	is_sent = send_message(socket, header, call.reply, &header.result);
	if (header.fd_count)
		close(header.result);
	/* It may be a process's environment. */
	if (call.reply)
		explicit_bzero(call.reply, call.reply_size);
	g_free(call.reply);
	return is_sent;
}

static void block_signals_but(int number)
{
	sigset_t blocked;

	signal(number, SIG_DFL);
	sigfillset(&blocked);
	sigdelset(&blocked, number);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
}

G_GNUC_NORETURN static void be_helper(int socket)
{
	uint64_t reported_ns = 0;

	block_signals_but(END_SIGNAL);
	send_message(socket, (struct header){.result = getpid()}, NULL, NULL);
	while (serve_one(socket, &reported_ns))
		continue;
	_exit(EXIT_OK);
}

/* Each message brings the socket for a new helper. When krait ends, however it does, so do the messages. */
G_GNUC_NORETURN static void be_spawner(int socket)
{
	struct header header;
	void *nothing;
	int fds[HELPER_FDS];

	block_signals_but(SIGALRM);
	signal(SIGCHLD, SIG_IGN);
	prctl(PR_SET_NAME, "krait-helper");
	/* A stuck helper must not keep open a pipe whose reader waits for krait's end. */
	dup2(socket, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	privileges__keep_for(0);
	setpgid(0, 0);
	while (receive_message(STDIN_FILENO, &header, &nothing, fds)) {
		if (fork() == 0) {
			close(STDIN_FILENO);
			be_helper(fds[0]);
		}
		close(fds[0]);
	}
	signal(SIGCHLD, SIG_DFL);
	killpg(getpid(), END_SIGNAL);
	ualarm(WAIT_FOR_END_US, 0);
	while (wait(NULL) > 0)
		continue;
	_exit(EXIT_OK);
}

static struct helper *helper_of_thread(void)
{
	struct helper *helper = g_private_get(&own_helper);
	struct header greeting;
	void *nothing;
	int ends[2], fds[HELPER_FDS];

	if (helper || spawner.socket < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return helper;
	send_message(spawner.socket, (struct header){.fd_count = 1}, NULL, &ends[1]);
	close(ends[1]);
	if (!receive_message(ends[0], &greeting, &nothing, fds)) {
		close(ends[0]);
		return NULL;
	}
	helper = g_new(struct helper, 1);
	*helper = (struct helper){.pid = greeting.result, .socket = ends[0]};
	g_private_set(&own_helper, helper);
	return helper;
}

/* In a container whose first process reaps no orphans, helpers that outlived krait would stay as zombies. */
static void stop_spawner(void)
{
	shutdown(spawner.socket, SHUT_WR);
	waitpid(spawner.pid, NULL, 0);
}

/* Under Yama, a krait without CAP_SYS_PTRACE may read only its descendants, and those are not a helper's. */
static bool is_limited_to_descendants(void)
{
	g_autofree char *scope = NULL;

	return !privileges__have(CAP_SYS_PTRACE) && g_file_get_contents(YAMA_SCOPE, &scope, NULL, NULL) &&
	       scope[0] == '1';
}

int helpers__start(void)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail("check `ulimit -n`", "cannot start a helper process: %s", strerror(errno));
	spawner.pid = fork();
	if (spawner.pid == 0)
		be_spawner(ends[1]);
	close_if_open(&ends[1]);
	if (spawner.pid < 0) {
		close_if_open(&ends[0]);
		return fail("check `ulimit -u` and free memory", "cannot start a helper process: %s", strerror(errno));
	}
	spawner.socket = ends[0];
	may_not_read_memory = is_limited_to_descendants();
	atexit(stop_spawner);
	return 0;
}

static bool has_answered(const struct helper *helper, int wait_ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = helper->socket, .events = POLLIN}, 1, wait_ms)) == 1;
}

/* It is no hang if the helper only waits for a CPU, or was woken meanwhile by a slow server's partial answers. */
static bool is_stuck(const struct helper *helper, int patience_ms)
{
	if (has_answered(helper, USUAL_JOB_MS))
		return false;
	for (int waited_ms = patience_ms;; waited_ms += patience_ms) {
		long sleeps = procfs__status(helper->pid, SLEEPS_FIELD);

		if (has_answered(helper, patience_ms))
			return false;
		if (!procfs__is_runnable(helper->pid) &&
		    (waited_ms >= SLOWEST_JOB_MS || procfs__status(helper->pid, SLEEPS_FIELD) == sleeps))
			return !has_answered(helper, 0);
	}
}

int helpers__run(helper_job *job, struct helper_call *call)
{
	struct header header = {.job = job,
				.size = call->request_size,
				.fd_count = call->fd_count,
				.returns_fd = call->returns_fd,
				.cpu_ns = call->cpu_ns};
	struct helper *helper;
	int fds[HELPER_FDS];
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC);
	bool is_sent;

	for (unsigned i = 0; i < call->fd_count; i++) {
		if (call->fds[i] < 0)
			return -EBADF;
	}
	if (hangs__refuse(call->on))
		return -ETIMEDOUT;
	helper = helper_of_thread();
	if (!helper || (call->reads_memory && may_not_read_memory))
		return call->cpu_ns ? -EAGAIN : job(call);
	is_sent = send_message(helper->socket, header, call->request, call->fds);
	if (is_sent && is_stuck(helper, hangs__patience_ms(call->on.kind))) {
		hangs__add(call->on, helper->pid, g_steal_fd(&helper->socket));
		g_private_replace(&own_helper, NULL);
		return -ETIMEDOUT;
	}
	if (!is_sent || !receive_message(helper->socket, &header, &call->reply, fds)) {
		g_clear_pointer(&call->reply, g_free);
		g_private_replace(&own_helper, NULL);
		return -EIO;
	}
	hangs__charge(call->on, clock_ns(CLOCK_MONOTONIC) - began_ns);
	cpu_ns += header.cpu_ns;
	call->cpu_ns = call->cpu_ns ? header.cpu_ns : 0;
	call->reply_size = header.size;
	return header.fd_count ? fds[0] : header.result;
}

uint64_t helpers__cpu_ns(void)
{
	return cpu_ns;
}
