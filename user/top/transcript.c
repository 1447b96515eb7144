/* SPDX-License-Identifier: MIT */
#include "top/transcript.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pty.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "util/descriptor.h"
#include "util/message.h"
#include "util/text.h"

#define MAX_LINES 1000
#define MAX_LINE_BYTES 2000
#define TAB_AS "    "

/* Enough to empty a pipe, and few enough that an endless writer does not hold the reader. */
#define READS_AT_ONCE 20
#define READ_BYTES 4096

struct transcript {
	int reading;
	int writing;
	int stop;
	GThread *thread;
	GRegex *colours;

	GMutex lock;                   /* for reading, and for the rest */
	GString *lines[MAX_LINES + 1]; /* a ring, with the line that is not ended yet */
	uint64_t count;
	bool has_returned;
};

static void free_transcript(struct transcript *transcript)
{
	for (size_t i = 0; i < G_N_ELEMENTS(transcript->lines); i++)
		g_string_free(transcript->lines[i], TRUE);
	close_if_open(&transcript->reading);
	close_if_open(&transcript->writing);
	close_if_open(&transcript->stop);
	g_regex_unref(transcript->colours);
	g_mutex_clear(&transcript->lock);
	g_free(transcript);
}

struct transcript *transcript__new(void)
{
	struct transcript *transcript = g_new0(struct transcript, 1);
	int ends[2] = {-1, -1};
	bool is_open = openpty(&ends[0], &ends[1], NULL, NULL, NULL) == 0 || pipe(ends) == 0;

	transcript->reading = ends[0];
	transcript->writing = ends[1];
	transcript->stop = eventfd(0, EFD_CLOEXEC);
	transcript->colours = g_regex_new("\\\\x1b\\[[0-9;]*[mK]", 0, 0, NULL);
	g_mutex_init(&transcript->lock);
	for (size_t i = 0; i < G_N_ELEMENTS(transcript->lines); i++)
		transcript->lines[i] = g_string_new("");
	if (!is_open || transcript->stop < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) ||
	    fcntl(ends[0], F_SETFD, FD_CLOEXEC) || fcntl(ends[1], F_SETFD, FD_CLOEXEC)) {
		fail("check `ulimit -n`", "cannot keep output off the screen: %s", strerror(errno));
		g_clear_pointer(&transcript, free_transcript);
	}
	return transcript;
}

int transcript__fd(const struct transcript *transcript)
{
	return transcript->writing;
}

static GString *line_at(const struct transcript *transcript, uint64_t number)
{
	return transcript->lines[number % G_N_ELEMENTS(transcript->lines)];
}

static void take(struct transcript *transcript, char byte)
{
	GString *line = line_at(transcript, transcript->count);

	/* A progress bar draws its line anew after a return. */
	if (transcript->has_returned && byte != '\n' && byte != '\r')
		g_string_truncate(line, 0);
	transcript->has_returned = byte == '\r';
	if (byte == '\t')
		g_string_append(line, TAB_AS);
	else if (byte != '\n' && byte != '\r')
		g_string_append_c(line, byte);
	if (byte == '\n' || line->len >= MAX_LINE_BYTES)
		g_string_truncate(line_at(transcript, ++transcript->count), 0);
}

uint64_t transcript__count(struct transcript *transcript)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&transcript->lock);
	char bytes[READ_BYTES];
	ssize_t size;

	for (int i = 0; i < READS_AT_ONCE && (size = read(transcript->reading, bytes, sizeof(bytes))) > 0; i++) {
		for (ssize_t j = 0; j < size; j++)
			take(transcript, bytes[j]);
	}
	return transcript->count;
}

static void *keep_reading(void *context)
{
	struct transcript *transcript = context;
	struct pollfd events[] = {{.fd = transcript->stop, .events = POLLIN},
				  {.fd = transcript->reading, .events = POLLIN}};

	while (!events[0].revents && !(events[1].revents & ~POLLIN)) {
		transcript__count(transcript);
		poll(events, G_N_ELEMENTS(events), -1);
	}
	return NULL;
}

void transcript__listen(struct transcript *transcript)
{
	transcript->thread = g_thread_new("krait-output", keep_reading, transcript);
}

void transcript__copy(struct transcript *transcript, GPtrArray *lines)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&transcript->lock);

	for (uint64_t i = transcript->count - MIN(transcript->count, MAX_LINES); i <= transcript->count; i++) {
		const GString *line = line_at(transcript, i);
		g_autofree char *text = text__from_bytes(line->str, line->len);

		if (i < transcript->count || line->len)
			g_ptr_array_add(lines, g_regex_replace_literal(transcript->colours, text, -1, 0, "", 0, NULL));
	}
}

void transcript__close(struct transcript *transcript)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

	if (!transcript)
		return;
	if (transcript->thread) {
		eventfd_write(transcript->stop, 1);
		g_thread_join(transcript->thread);
	}
	if (transcript__count(transcript) > MAX_LINES)
		message("%" PRIu64 " earlier lines of output are left out; to keep them all, add 2>FILE",
			transcript->count - MAX_LINES);
	transcript__copy(transcript, lines);
	for (unsigned i = 0; i < lines->len; i++)
		fprintf(stderr, "%s\n", (const char *)lines->pdata[i]);
	free_transcript(transcript);
}
