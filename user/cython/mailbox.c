/* SPDX-License-Identifier: MIT */
#include "cython/mailbox.h"

#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "os/descriptors.h"
#include "proc/file_access.h"
#include "proc/files.h"
#include "util/descriptor.h"
#include "util/embed.h"
#include "util/seed.h"

EMBED(arming_script, "arm.py");
EMBED(arming_hook, "sitecustomize.py");

#define SOCKET_NAME "socket"

/* Past this, or when descriptors are short, the sender that has been silent for longest is hung up on. */
#define MAX_CONNECTIONS 1024
#define MAX_WORD_BYTES 16

/* A file called __pycache__ keeps a Python that runs as root from making the directory. */
static const char *const contents[] = {"sitecustomize.py", "launched.py", SCRIPT_FOR_RUNNING, "__pycache__",
				       SOCKET_NAME};

struct mailbox {
	char *path;
	int parent;
	int directory;
	int listener;
	int events;
	GQueue connections;
	bool is_on_a_path;
};

static bool write_file(const struct mailbox *mailbox, const char *name, const char *text)
{
	auto_close int fd = openat(mailbox->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);

	return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text) && !fchmod(fd, 0444);
}

static bool write_script(const struct mailbox *mailbox, const char *name, const char *expires)
{
	g_autofree char *text =
		g_strdup_printf("%s\n\narm(\"%s\", expires=%s)\n", arming_script, mailbox->path, expires);

	return write_file(mailbox, name, text);
}

static bool watch(const struct mailbox *mailbox, int fd)
{
	return !epoll_ctl(mailbox->events, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

static bool listen_in_directory(struct mailbox *mailbox)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME, mailbox->directory);
	mailbox->events = epoll_create1(EPOLL_CLOEXEC);
	mailbox->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (!descriptors__may_hold(mailbox->listener)) {
		errno = EMFILE;
		return false;
	}
	/* A container's root has krait's uid, and could put a link to a file of the host in the socket's place. */
	return !bind(mailbox->listener, (struct sockaddr *)&address, sizeof(address)) &&
	       !fchmodat(mailbox->directory, SOCKET_NAME, 0666, AT_SYMLINK_NOFOLLOW) &&
	       !listen(mailbox->listener, SOMAXCONN) && watch(mailbox, mailbox->listener);
}

static bool is_empty(int directory)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", directory);
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);

	return listing && !g_dir_read_name(listing);
}

/* Whoever can write to the parent could have swapped the new directory for their own, or for a private one of root's.
 */
static bool make_directory(struct mailbox *mailbox)
{
	const char *name = strrchr(mailbox->path, '/') + 1;
	struct stat status;

	errno = -file_access__check_directory(mailbox->parent);
	if (errno || mkdirat(mailbox->parent, name, 0700))
		return false;
	mailbox->directory = openat(mailbox->parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (!fstat(mailbox->directory, &status) && status.st_uid == geteuid() &&
	    !(status.st_mode & (S_IRWXG | S_IRWXO)) && is_empty(mailbox->directory))
		return true;
	close_if_open(&mailbox->directory);
	errno = EPERM;
	return false;
}

static struct mailbox *open_under(int root, const char *parent)
{
	struct mailbox *mailbox = g_new(struct mailbox, 1);

	*mailbox = (struct mailbox){
		.path = g_strdup_printf("%s/krait-%016" G_GINT64_MODIFIER "x", parent, random_seed()),
		.parent = files__locate_in_root(root, parent),
		.directory = -1,
		.listener = -1,
		.events = -1,
	};
	if (!make_directory(mailbox) || !write_file(mailbox, contents[0], arming_hook) ||
	    !write_script(mailbox, contents[1], "False") || !write_script(mailbox, contents[2], "True") ||
	    !write_file(mailbox, contents[3], "") || !listen_in_directory(mailbox) ||
	    fchmod(mailbox->directory, 0755)) {
		int error = errno;

		g_clear_pointer(&mailbox, mailbox__close);
		errno = error;
	}
	return mailbox;
}

struct mailbox *mailbox__open(int root)
{
	return open_under(root, "/run") ?: open_under(root, "/tmp") ?: open_under(root, "/dev/shm");
}

void mailbox__close(struct mailbox *mailbox)
{
	struct stat parent;

	if (!mailbox)
		return;
	while (!g_queue_is_empty(&mailbox->connections))
		close(GPOINTER_TO_INT(g_queue_pop_head(&mailbox->connections)));
	for (size_t i = 0; mailbox->directory >= 0 && i < G_N_ELEMENTS(contents); i++)
		unlinkat(mailbox->directory, contents[i], 0);
	/* The name may live on in some process's PYTHONPATH, so it is not given up where anybody could take it. */
	if (mailbox->directory >= 0 && !fstat(mailbox->parent, &parent) &&
	    !(parent.st_mode & S_IWOTH && mailbox->is_on_a_path))
		unlinkat(mailbox->parent, strrchr(mailbox->path, '/') + 1, AT_REMOVEDIR);
	close_if_open(&mailbox->events);
	close_if_open(&mailbox->listener);
	close_if_open(&mailbox->directory);
	close_if_open(&mailbox->parent);
	g_free(mailbox->path);
	g_free(mailbox);
}

const char *mailbox__path(const struct mailbox *mailbox)
{
	return mailbox->path;
}

char *mailbox__python_path(struct mailbox *mailbox, const char *before)
{
	mailbox->is_on_a_path = true;
	return before && *before ? g_strconcat(mailbox->path, ":", before, NULL) : g_strdup(mailbox->path);
}

bool mailbox__is_seen_from(const struct mailbox *mailbox, int root)
{
	auto_close int seen = files__locate_in_root(root, mailbox->path);
	struct stat own, other;

	return !fstat(mailbox->directory, &own) && !file_access__stat(seen, &other) && own.st_dev == other.st_dev &&
	       own.st_ino == other.st_ino;
}

int mailbox__fd(const struct mailbox *mailbox)
{
	return mailbox->events;
}

static void answer(int fd, mail_handler *handler, void *context)
{
	static const char *const words[] = {
#define X(mail, word) [mail] = (word),
		MAIL_WORDS(X)
#undef X
	};
	char word[MAX_WORD_BYTES + 1] = "";
	struct ucred sender;

	if (recv(fd, word, MAX_WORD_BYTES, 0) <= 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &sender, &(socklen_t){sizeof(sender)}))
		return;
	for (size_t mail = 0; mail < G_N_ELEMENTS(words); mail++) {
		if (strcmp(word, words[mail]) == 0)
			send(fd, sender.pid > 0 && handler(context, sender.pid, mail) ? "y" : "n", 1, MSG_NOSIGNAL);
	}
}

static bool is_full(const struct mailbox *mailbox, int next)
{
	return mailbox->connections.length >= MAX_CONNECTIONS ||
	       (mailbox->connections.length && !descriptors__may_hold(next));
}

static void accept_one(struct mailbox *mailbox, mail_handler *handler, void *context)
{
	auto_close int fd = accept4(mailbox->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	int kept;

	if (fd < 0)
		return;
	if (is_full(mailbox, fd)) {
		kept = GPOINTER_TO_INT(g_queue_pop_head(&mailbox->connections));
		answer(kept, handler, context);
		/* It takes the other's number, since the highest ones are kept free. */
		dup3(fd, kept, O_CLOEXEC);
	} else {
		kept = g_steal_fd(&fd);
	}
	g_queue_push_tail(&mailbox->connections, GINT_TO_POINTER(kept));
	watch(mailbox, kept);
}

void mailbox__serve(struct mailbox *mailbox, mail_handler *handler, void *context)
{
	struct epoll_event event;

	for (int i = 0; i < MAX_CONNECTIONS && epoll_wait(mailbox->events, &event, 1, 0) == 1; i++) {
		if (event.data.fd == mailbox->listener) {
			accept_one(mailbox, handler, context);
			continue;
		}
		answer(event.data.fd, handler, context);
		g_queue_remove(&mailbox->connections, GINT_TO_POINTER(event.data.fd));
		close(event.data.fd);
	}
}
