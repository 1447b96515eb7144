/* SPDX-License-Identifier: MIT */
#include "top/scrollback.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pty.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "util/descriptor.h"
#include "util/error.h"
#include "util/message.h"
#include "util/text.h"

#define MAX_LINES 1000
#define MAX_LINE_BYTES 2000
#define TAB_SPACES "    "

/* This many reads empty a full pipe. The limit keeps an endless writer from holding the lock for ever. */
#define MAX_READS 20
#define READ_BYTES 4096

struct scrollback {
	int reading;
	int writing;
	int stop;
	GThread *thread;
	GRegex *colours; /* matches colour codes, as they look after sanitizing */

	GMutex lock;                   /* guards the reads and the members below */
	GString *lines[MAX_LINES + 1]; /* a ring, which also holds the incomplete line */
	uint64_t count;
	bool after_carriage_return;
};

struct scrollback *scrollback__new(GError **error)
{
	auto_close int stop = eventfd(0, EFD_CLOEXEC);
	struct scrollback *scrollback;
	int ends[2];

	if (stop < 0 || (openpty(&ends[0], &ends[1], NULL, NULL, NULL) && pipe(ends))) {
		error__set(error, "check `ulimit -n`", "cannot keep output off the screen: %s", strerror(errno));
		return NULL;
	}
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	fcntl(ends[0], F_SETFD, FD_CLOEXEC);
	fcntl(ends[1], F_SETFD, FD_CLOEXEC);
	scrollback = g_new(struct scrollback, 1);
	*scrollback = (struct scrollback){.reading = ends[0], .writing = ends[1], .stop = g_steal_fd(&stop)};
	scrollback->colours = g_regex_new("\\\\x1b\\[[0-9;]*[mK]", 0, 0, NULL);
	g_mutex_init(&scrollback->lock);
	for (size_t i = 0; i < G_N_ELEMENTS(scrollback->lines); i++)
		scrollback->lines[i] = g_string_new("");
	return scrollback;
}

int scrollback__fd(const struct scrollback *scrollback)
{
	return scrollback->writing;
}

static GString *line_at(const struct scrollback *scrollback, uint64_t number)
{
	return scrollback->lines[number % G_N_ELEMENTS(scrollback->lines)];
}

static void append_byte(struct scrollback *scrollback, char byte)
{
	GString *line = line_at(scrollback, scrollback->count);

	/* A progress bar redraws its line after a carriage return. */
	if (scrollback->after_carriage_return && byte != '\n' && byte != '\r')
		g_string_truncate(line, 0);
	scrollback->after_carriage_return = byte == '\r';
	if (byte == '\t')
		g_string_append(line, TAB_SPACES);
	else if (byte != '\n' && byte != '\r')
		g_string_append_c(line, byte);
	if (byte == '\n' || line->len >= MAX_LINE_BYTES)
		g_string_truncate(line_at(scrollback, ++scrollback->count), 0);
}

uint64_t scrollback__count(struct scrollback *scrollback)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scrollback->lock);
	char bytes[READ_BYTES];
	ssize_t size;

	for (int i = 0; i < MAX_READS && (size = read(scrollback->reading, bytes, sizeof(bytes))) > 0; i++) {
		for (ssize_t j = 0; j < size; j++)
			append_byte(scrollback, bytes[j]);
	}
	return scrollback->count;
}

static void *keep_reading(void *context)
{
	struct scrollback *scrollback = context;
	struct pollfd events[] = {{.fd = scrollback->stop, .events = POLLIN},
				  {.fd = scrollback->reading, .events = POLLIN}};

	while (!events[0].revents && !(events[1].revents & ~POLLIN)) {
		scrollback__count(scrollback);
		poll(events, G_N_ELEMENTS(events), -1);
	}
	return NULL;
}

void scrollback__listen(struct scrollback *scrollback)
{
	scrollback->thread = g_thread_new("krait-output", keep_reading, scrollback);
}

void scrollback__copy(struct scrollback *scrollback, GPtrArray *lines)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scrollback->lock);

	for (uint64_t i = scrollback->count - MIN(scrollback->count, MAX_LINES); i <= scrollback->count; i++) {
		const GString *line = line_at(scrollback, i);
		g_autofree char *text = text__from_bytes(line->str, line->len);

		if (i < scrollback->count || line->len)
			g_ptr_array_add(lines, g_regex_replace_literal(scrollback->colours, text, -1, 0, "", 0, NULL));
	}
}

void scrollback__close(struct scrollback *scrollback)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

	if (!scrollback)
		return;
	if (scrollback->thread) {
		eventfd_write(scrollback->stop, 1);
		g_thread_join(scrollback->thread);
	}
	if (scrollback__count(scrollback) > MAX_LINES)
		message("%" PRIu64 " earlier lines of output are left out; to keep them all, add 2>FILE",
			scrollback->count - MAX_LINES);
	scrollback__copy(scrollback, lines);
	for (unsigned i = 0; i < lines->len; i++)
		fprintf(stderr, "%s\n", (const char *)lines->pdata[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(scrollback->lines); i++)
		g_string_free(scrollback->lines[i], TRUE);
	close(scrollback->reading);
	close(scrollback->writing);
	close(scrollback->stop);
	g_regex_unref(scrollback->colours);
	g_mutex_clear(&scrollback->lock);
	g_free(scrollback);
}
