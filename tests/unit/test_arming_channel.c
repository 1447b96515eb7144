/* SPDX-License-Identifier: MIT */
/* The channel's directory is made in a target's own root, where the target can change any name at any moment. */
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "cython/arming_channel.h"
#include "util/descriptor.h"

/* What the target does, right after the call. They are the real calls otherwise. */
static const char *link_in_place_of_socket;
static const char *moved_in_place_of_directory;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
	int result = (int)syscall(SYS_bind, fd, address.__sockaddr__, size);

	if (!result && link_in_place_of_socket) {
		assert_int_equal(unlink(address.__sockaddr_un__->sun_path), 0);
		assert_int_equal(symlink(g_steal_pointer(&link_in_place_of_socket), address.__sockaddr_un__->sun_path),
				 0);
	}
	return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int mkdirat(int parent, const char *name, mode_t mode)
{
	int result = (int)syscall(SYS_mkdirat, parent, name, mode);

	if (!result && moved_in_place_of_directory)
		assert_int_equal(renameat(AT_FDCWD, g_steal_pointer(&moved_in_place_of_directory), parent, name), 0);
	return result;
}

/* A root that has only /run, and beside it a private directory that is not empty. */
struct scene {
	char *top;
	char *private;
	int private_fd;
	int root;
};

static struct scene set_scene(void)
{
	struct scene scene = {.top = g_dir_make_tmp("krait-test-XXXXXX", NULL)};
	auto_close int top = open(scene.top, O_PATH);

	assert_false(mkdirat(top, "root", 0755) || mkdirat(top, "root/run", 0755) || mkdirat(top, "private", 0700) ||
		     mkdirat(top, "private/secret", 0700));
	scene.private = g_build_filename(scene.top, "private", NULL);
	scene.private_fd = openat(top, "private", O_PATH);
	scene.root = openat(top, "root", O_PATH);
	return scene;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int kind,
			G_GNUC_UNUSED struct FTW *walk)
{
	return remove(path);
}

static void clear_scene(struct scene *scene)
{
	nftw(scene->top, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
	close(scene->private_fd);
	close(scene->root);
	g_free(scene->private);
	g_free(scene->top);
}

static void assert_refused_without_harm(struct scene *scene)
{
	struct arming_channel *channel = arming_channel__new();
	const char *path = arming_channel__directory(channel, scene->root);
	struct stat status;

	assert_int_equal(fstat(scene->private_fd, &status), 0);
	arming_channel__free(channel);
	clear_scene(scene);
	assert_int_equal(status.st_mode & ALLPERMS, 0700);
	assert_null(path);
}

TEST(the_arming_channel_does_not_follow_a_link_out_of_the_root)
{
	struct scene scene = set_scene();

	assert_false(unlinkat(scene.root, "run", AT_REMOVEDIR) || symlinkat(scene.private, scene.root, "run") ||
		     symlinkat("../private", scene.root, "tmp"));
	assert_refused_without_harm(&scene);
}

TEST(a_link_in_place_of_the_socket_opens_nothing_to_all)
{
	struct scene scene = set_scene();

	link_in_place_of_socket = scene.private;
	assert_refused_without_harm(&scene);
	assert_null(link_in_place_of_socket);
}

TEST(a_private_directory_in_place_of_the_channels_is_not_opened_to_all)
{
	struct scene scene = set_scene();

	moved_in_place_of_directory = scene.private;
	assert_refused_without_harm(&scene);
	assert_null(moved_in_place_of_directory);
}

#define CALLERS 100
#define SPARE 16

static bool agree(G_GNUC_UNUSED void *context, G_GNUC_UNUSED pid_t sender, G_GNUC_UNUSED enum arming_message message)
{
	return true;
}

TEST(silent_callers_and_further_directories_leave_the_spare_descriptors)
{
	struct scene scene = set_scene(), other = set_scene();
	struct arming_channel *channel = arming_channel__new();
	const char *path = arming_channel__directory(channel, scene.root), *further;
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct rlimit before, few;
	int callers[CALLERS], highest;
	char answer = 0;

	g_snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d%s/socket", scene.root, path);
	for (int i = 0; i < CALLERS; i++) {
		callers[i] = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
		assert_int_equal(connect(callers[i], (struct sockaddr *)&address, sizeof(address)), 0);
		if (i % 2)
			assert_int_equal(write(callers[i], "armed", strlen("armed")), strlen("armed"));
	}
	getrlimit(RLIMIT_NOFILE, &before);
	few = (struct rlimit){callers[CALLERS - 1] + SPARE + 2, before.rlim_max};
	setrlimit(RLIMIT_NOFILE, &few);
	arming_channel__serve(channel, agree, NULL);
	highest = fcntl(scene.root, F_DUPFD, few.rlim_cur - SPARE);
	close_if_open(&(int){highest});
	further = arming_channel__directory(channel, other.root);
	setrlimit(RLIMIT_NOFILE, &before);

	assert_int_equal(highest, few.rlim_cur - SPARE);
	assert_null(further);
	assert_ptr_equal(arming_channel__directory(channel, scene.root), path);
	assert_non_null(arming_channel__directory(channel, other.root));
	for (int i = 0; i < CALLERS; i++) {
		assert_int_equal(read(callers[i], &answer, 1) == 1 && answer == 'y', i % 2);
		close(callers[i]);
	}
	arming_channel__free(channel);
	clear_scene(&scene);
	clear_scene(&other);
}
