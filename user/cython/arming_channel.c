/* SPDX-License-Identifier: MIT */
#include "cython/arming_channel.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "os/descriptors.h"
#include "proc/files.h"
#include "util/descriptor.h"
#include "util/embed.h"
#include "util/hash.h"

EMBED(arming_script, "arm.py");
EMBED(arming_hook, "sitecustomize.py");

#define SOCKET_NAME "socket"
#define SCRIPT_FOR_RUNNING "running.py"

/* Beyond this many in one directory, or when descriptors are short, the oldest connection is closed. */
#define MAX_CONNECTIONS 1024
#define MAX_MESSAGE_BYTES 16

/* A plain file called __pycache__ keeps a Python that runs as root from making a directory of that name. */
static const char *const contents[] = {"sitecustomize.py", "launched.py", SCRIPT_FOR_RUNNING, "__pycache__",
				       SOCKET_NAME};

static const char *const messages[] = {
	[ARMING_ARMED] = "armed",     [ARMING_LATE] = "late",         [ARMING_NO_TOOL] = "no tool",
	[ARMING_WAITING] = "waiting", [ARMING_DISARMED] = "disarmed", [ARMING_EXITING] = "exiting"};

struct directory {
	char *path;
	unsigned index; /* in the channel */
	int parent;
	int fd;
	int listener;
	GQueue connections;
	bool is_on_python_path;
};

struct arming_channel {
	GPtrArray *directories;
	int epoll; /* an event's data has the index of a directory in its high half, and a socket in its low half */
};

static void remove_directory(void *value)
{
	struct directory *directory = value;
	int saved_errno = errno;
	struct stat parent;

	while (!g_queue_is_empty(&directory->connections))
		close(GPOINTER_TO_INT(g_queue_pop_head(&directory->connections)));
	for (size_t i = 0; directory->fd >= 0 && i < G_N_ELEMENTS(contents); i++)
		unlinkat(directory->fd, contents[i], 0);
	/* The path may live on in a process's PYTHONPATH, so it stays taken if any user could recreate it. */
	if (directory->fd >= 0 && !fstat(directory->parent, &parent) &&
	    !(parent.st_mode & S_IWOTH && directory->is_on_python_path))
		unlinkat(directory->parent, strrchr(directory->path, '/') + 1, AT_REMOVEDIR);
	close_if_open(&directory->listener);
	close_if_open(&directory->fd);
	close_if_open(&directory->parent);
	g_free(directory->path);
	g_free(directory);
	errno = saved_errno;
}

struct arming_channel *arming_channel__new(void)
{
	struct arming_channel channel = {g_ptr_array_new_with_free_func(remove_directory),
					 epoll_create1(EPOLL_CLOEXEC)};

	return g_memdup2(&channel, sizeof(channel));
}

void arming_channel__free(struct arming_channel *channel)
{
	if (!channel)
		return;
	g_ptr_array_unref(channel->directories);
	close_if_open(&channel->epoll);
	g_free(channel);
}

static bool write_file(const struct directory *directory, const char *name, const char *text)
{
	auto_close int fd = openat(directory->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);

	return fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text) && !fchmod(fd, 0444);
}

static bool write_script(const struct directory *directory, const char *name, const char *expires)
{
	g_autofree char *text =
		g_strdup_printf("%s\n\narm(\"%s\", expires=%s)\n", arming_script, directory->path, expires);

	return write_file(directory, name, text);
}

static bool watch(const struct arming_channel *channel, const struct directory *directory, int fd)
{
	struct epoll_event event = {.events = EPOLLIN, .data.u64 = (uint64_t)directory->index << 32 | fd};

	return !epoll_ctl(channel->epoll, EPOLL_CTL_ADD, fd, &event);
}

static bool start_listening(struct directory *directory)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME, directory->fd);
	directory->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (!descriptors__may_hold(directory->listener)) {
		errno = EMFILE;
		return false;
	}
	/* A container's root user has krait's uid, and could replace the socket with a link to a file of the host. */
	return !bind(directory->listener, (struct sockaddr *)&address, sizeof(address)) &&
	       !fchmodat(directory->fd, SOCKET_NAME, 0666, AT_SYMLINK_NOFOLLOW) &&
	       !listen(directory->listener, SOMAXCONN);
}

static bool is_empty(int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);

	return listing && !g_dir_read_name(listing);
}

/* Anyone who can write to the parent could replace the new directory with their own, or with a private one of root. */
static bool make_directory(struct directory *directory)
{
	const char *name = strrchr(directory->path, '/') + 1;
	struct stat status;

	if (!files__is_local_directory(directory->parent) || mkdirat(directory->parent, name, 0700))
		return false;
	directory->fd = openat(directory->parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (!fstat(directory->fd, &status) && status.st_uid == geteuid() && !(status.st_mode & (S_IRWXG | S_IRWXO)) &&
	    is_empty(directory->fd))
		return true;
	close_if_open(&directory->fd);
	errno = EPERM;
	return false;
}

static struct directory *add_directory(struct arming_channel *channel, int root, const char *parent)
{
	struct directory *directory = g_new(struct directory, 1);

	*directory = (struct directory){
		.path = g_strdup_printf("%s/krait-%016" G_GINT64_MODIFIER "x", parent, random_seed()),
		.index = channel->directories->len,
		.parent = files__locate_in(root, parent),
		.fd = -1,
		.listener = -1,
	};
	if (make_directory(directory) && write_file(directory, contents[0], arming_hook) &&
	    write_script(directory, contents[1], "False") && write_script(directory, contents[2], "True") &&
	    write_file(directory, contents[3], "") && start_listening(directory) &&
	    watch(channel, directory, directory->listener) && !fchmod(directory->fd, 0755))
		g_ptr_array_add(channel->directories, directory);
	else
		g_clear_pointer(&directory, remove_directory);
	return directory;
}

static struct directory *directory_in(struct arming_channel *channel, int root)
{
	for (unsigned i = 0; i < channel->directories->len; i++) {
		struct directory *directory = channel->directories->pdata[i];
		auto_close int seen = files__locate_in(root, directory->path);
		struct stat own, other;

		if (!fstat(directory->fd, &own) && !files__stat(seen, &other) && own.st_dev == other.st_dev &&
		    own.st_ino == other.st_ino)
			return directory;
	}
	return add_directory(channel, root, "/run") ?: add_directory(channel, root, "/tmp") ?: add_directory(channel, root, "/dev/shm");
}

const char *arming_channel__directory(struct arming_channel *channel, int root)
{
	const struct directory *directory = root < 0 ? NULL : directory_in(channel, root);

	return directory ? directory->path : NULL;
}

char *arming_channel__python_path(struct arming_channel *channel, const char *before)
{
	auto_close int root = files__locate_in_proc(getpid(), "root");
	struct directory *directory = root < 0 ? NULL : directory_in(channel, root);

	if (!directory)
		return NULL;
	directory->is_on_python_path = true;
	return g_strjoin(":", directory->path, before && *before ? before : NULL, NULL);
}

char *arming_channel__script_for(struct arming_channel *channel, pid_t pid)
{
	auto_close int root = files__locate_in_proc(pid, "root");
	const char *directory = arming_channel__directory(channel, root);

	return directory ? g_build_filename(directory, SCRIPT_FOR_RUNNING, NULL) : NULL;
}

int arming_channel__fd(const struct arming_channel *channel)
{
	return channel->epoll;
}

static void answer(int fd, arming_handler *handler, void *context)
{
	char text[MAX_MESSAGE_BYTES + 1] = "";
	struct ucred sender;

	if (recv(fd, text, MAX_MESSAGE_BYTES, 0) <= 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &sender, &(socklen_t){sizeof(sender)}))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
		if (strcmp(text, messages[i]) == 0)
			send(fd, sender.pid > 0 && handler(context, sender.pid, i) ? "y" : "n", 1, MSG_NOSIGNAL);
	}
}

/* Returns the new connection, or -1. */
static int accept_one(struct directory *directory, arming_handler *handler, void *context)
{
	auto_close int fd = accept4(directory->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	unsigned count = directory->connections.length;
	int oldest;

	if (fd < 0 || !count || (count < MAX_CONNECTIONS && descriptors__may_hold(fd)))
		return g_steal_fd(&fd);
	oldest = GPOINTER_TO_INT(g_queue_pop_head(&directory->connections));
	answer(oldest, handler, context);
	/* The new connection takes the old one's number, since the highest numbers are kept free. */
	dup3(fd, oldest, O_CLOEXEC);
	return oldest;
}

void arming_channel__serve(struct arming_channel *channel, arming_handler *handler, void *context)
{
	struct epoll_event event;

	for (int i = 0; i < MAX_CONNECTIONS && epoll_wait(channel->epoll, &event, 1, 0) == 1; i++) {
		struct directory *directory = channel->directories->pdata[event.data.u64 >> 32];
		int fd = (int)event.data.u64;

		if (fd != directory->listener) {
			answer(fd, handler, context);
			g_queue_remove(&directory->connections, GINT_TO_POINTER(fd));
			close(fd);
		} else if ((fd = accept_one(directory, handler, context)) >= 0) {
			g_queue_push_tail(&directory->connections, GINT_TO_POINTER(fd));
			watch(channel, directory, fd);
		}
	}
}
