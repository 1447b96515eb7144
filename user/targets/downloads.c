/* SPDX-License-Identifier: MIT */
#include "targets/downloads.h"

#include <poll.h>

#include "native/debug_file.h"
#include "os/descriptors.h"
#include "proc/debuginfod.h"
#include "proc/files.h"
#include "util/descriptor.h"
#include "util/message.h"
#include "util/text.h"

#define MAX_RUNNING 4
#define MAX_WAIT_SECONDS 10

/* The client remembers a failure for this long, so asking sooner would be of no use. */
#define RETRY_NS (600 * NS_PER_SECOND)

/* A library's download has two steps if dwz has moved a part of its DWARF into a file that several share. */
struct download {
	uint32_t library;
	char *build_id; /* of the file that is asked for */
	int debug_fd;   /* in the second step, the result of the first; otherwise -1 */
	uint64_t retry_ns;
};

/* Each queue holds struct download. */
struct downloads {
	struct debuginfod *client;
	GQueue waiting;
	GQueue running;
	GQueue failed;
	char *cause; /* of the last failure */
	bool is_reported;
};

struct downloads *downloads__new(const char *urls, GError **error)
{
	struct downloads downloads = {.client = debuginfod__start(urls, error), .is_reported = true};

	return downloads.client ? g_memdup2(&downloads, sizeof(downloads)) : NULL;
}

static void free_download(void *value)
{
	struct download *download = value;

	close_if_open(&download->debug_fd);
	g_free(download->build_id);
	g_free(download);
}

void downloads__free(struct downloads *downloads)
{
	debuginfod__stop(downloads->client);
	g_queue_clear_full(&downloads->waiting, free_download);
	g_queue_clear_full(&downloads->running, free_download);
	g_queue_clear_full(&downloads->failed, free_download);
	g_free(downloads->cause);
	g_free(downloads);
}

static void note_failure(struct downloads *downloads, struct download *download, const char *cause)
{
	downloads->is_reported &= !g_strcmp0(cause, downloads->cause);
	g_free(downloads->cause);
	downloads->cause = g_strdup(cause);
	download->retry_ns = clock_ns(CLOCK_MONOTONIC) + RETRY_NS;
	g_queue_push_tail(&downloads->failed, download);
}

/* The cache may be on a file system that hangs, and a server may send anything. */
static int open_if_right(const char *path, const char *build_id)
{
	g_autofree char *whole = g_canonicalize_filename(path, NULL);
	auto_close int root = files__locate_in_proc(getpid(), "root");
	auto_close int fd = files__open(files__locate_in(root, whole));
	auto_free(elf_file) *file = elf_file__open(fd);
	g_autofree char *found = file ? debug_file__build_id(file) : NULL;

	return g_strcmp0(found, build_id) == 0 && descriptors__may_hold(fd) ? g_steal_fd(&fd) : -1;
}

static char *shared_part_of(int fd)
{
	auto_free(elf_file) *file = elf_file__open(fd);

	return file ? debug_file__shared_build_id(file) : NULL;
}

/* Takes over the download. A debug file has the names, and so is of use even without its shared part. */
static void take_answer(struct downloads *downloads, struct libraries *libraries, struct download *download,
			const struct debuginfod_answer *answer)
{
	int fd = answer->result == DEBUGINFOD_FOUND ? open_if_right(answer->text, download->build_id) : -1;
	char *shared = download->debug_fd < 0 ? shared_part_of(fd) : NULL;

	if (shared) {
		g_free(download->build_id);
		*download = (struct download){.library = download->library, .build_id = shared, .debug_fd = fd};
		g_queue_push_head(&downloads->waiting, download);
	} else if (download->debug_fd >= 0) {
		libraries__add_debug_file(libraries, download->library, g_steal_fd(&download->debug_fd), fd);
		free_download(download);
	} else if (fd >= 0) {
		libraries__add_debug_file(libraries, download->library, fd, -1);
		free_download(download);
	} else if (answer->result == DEBUGINFOD_UNKNOWN) {
		free_download(download);
	} else {
		note_failure(downloads, download,
			     answer->result == DEBUGINFOD_FAILED
				     ? answer->text
				     : "it sent a file that is unreadable, or of another build");
	}
}

static int compare_ticket(const void *download, const void *ticket)
{
	return ((const struct download *)download)->library != GPOINTER_TO_UINT(ticket);
}

static void add_wanted(struct downloads *downloads, struct libraries *libraries)
{
	const struct download *oldest;

	while (libraries->newly_stripped.length) {
		uint32_t id = GPOINTER_TO_UINT(g_queue_pop_head(&libraries->newly_stripped));
		const struct library *library = libraries__find(libraries, id);
		struct download download = {id, library ? g_strdup(library->wanted_build_id) : NULL, .debug_fd = -1};

		if (library)
			g_queue_push_tail(&downloads->waiting, g_memdup2(&download, sizeof(download)));
	}
	while ((oldest = g_queue_peek_head(&downloads->failed)) && oldest->retry_ns <= clock_ns(CLOCK_MONOTONIC))
		g_queue_push_tail(&downloads->waiting, g_queue_pop_head(&downloads->failed));
}

void downloads__update(struct downloads *downloads, struct libraries *libraries)
{
	struct debuginfod_answer answer;

	add_wanted(downloads, libraries);
	while (downloads->running.length && debuginfod__take(downloads->client, &answer)) {
		GList *link = g_queue_find_custom(&downloads->running, GUINT_TO_POINTER(answer.ticket), compare_ticket);

		if (link) {
			take_answer(downloads, libraries, link->data, &answer);
			g_queue_delete_link(&downloads->running, link);
		}
	}
	while (downloads->waiting.length && downloads->running.length < MAX_RUNNING) {
		struct download *download = g_queue_pop_head(&downloads->waiting);

		if (!libraries__find(libraries, download->library))
			free_download(download);
		else if (debuginfod__ask(downloads->client, download->library, download->build_id))
			g_queue_push_tail(&downloads->running, download);
		else
			note_failure(downloads, download, "the process that runs its client has ended");
	}
}

/* Gives up on the downloads of a queue, of which those in their second step still give names. */
static void give_up(GQueue *queue, struct libraries *libraries)
{
	for (GList *link = queue->head; link; link = link->next) {
		struct download *download = link->data;

		if (download->debug_fd >= 0)
			libraries__add_debug_file(libraries, download->library, g_steal_fd(&download->debug_fd), -1);
	}
}

static void warn_of_unfinished(const struct downloads *downloads, const struct libraries *libraries, uint64_t waited_ns)
{
	const struct download *first = downloads->running.head->data;
	const struct library *library = libraries__find(libraries, first->library);
	unsigned others = downloads->running.length + downloads->waiting.length - 1;
	g_autofree char *more = others ? g_strdup_printf(" and %u more", others) : NULL;
	g_autofree char *remedy = g_strdup_printf(
		"`" DEBUGINFOD_CLIENT " debuginfo %s` puts it into the cache for next time", first->build_id);

	message__with_remedy(remedy, "gave up on debuginfod after %.0f s, without the debug file of %s%s",
			     seconds_of(waited_ns), library ? text__base_name(library->source.path) : "a library",
			     more ?: "");
}

void downloads__finish(struct downloads *downloads, struct libraries *libraries, int interrupt_fd, bool show_progress)
{
	struct pollfd events[] = {{debuginfod__fd(downloads->client), POLLIN, 0}, {interrupt_fd, POLLIN, 0}};
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC), waited_ns = 0, limit_ns = MAX_WAIT_SECONDS * NS_PER_SECOND;

	downloads__update(downloads, libraries);
	while (downloads->running.length && waited_ns < limit_ns && !(events[0].revents & POLLHUP) &&
	       !events[1].revents) {
		struct timespec left = timespec_of(limit_ns - waited_ns);

		if (show_progress)
			progress("waiting up to %d s for debuginfod; Ctrl-C goes on without it", MAX_WAIT_SECONDS);
		ppoll(events, G_N_ELEMENTS(events), &left, NULL);
		downloads__update(downloads, libraries);
		waited_ns = clock_ns(CLOCK_MONOTONIC) - began_ns;
	}
	if (downloads->running.length)
		warn_of_unfinished(downloads, libraries, waited_ns);
	give_up(&downloads->running, libraries);
	give_up(&downloads->waiting, libraries);
}

void downloads__report(struct downloads *downloads)
{
	if (!downloads->is_reported)
		message("debuginfod failed, so some frames may lack their names: %s", downloads->cause);
	downloads->is_reported = true;
}
