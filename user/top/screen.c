/* SPDX-License-Identifier: MIT */
#include "top/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "top/services.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/message.h"

/* News waits this many times as long as the last took, so that large tables leave time for keys. */
#define REST_FACTOR 10

struct screen {
	struct terminal *terminal;
	struct feed *feed;
	const struct screen_options *options;
	struct view *view;
	struct status status;
	struct profile *profiles[SPAN_COUNT]; /* the one that is shown; in a pause, both */
	bool is_frozen;
	uint64_t rests_until_ns;
	struct transcript *messages;
	uint64_t messages_seen;
	char *notice; /* until the next key */
};

/* Takes over the text. */
static void notify(struct screen *screen, char *text)
{
	g_free(screen->notice);
	screen->notice = text;
}

static void load_profiles(struct screen *screen)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct view *view = screen->view;

	for (enum span span = 0; span < SPAN_COUNT && !(screen->is_frozen && view->is_paused); span++) {
		/* A pause keeps the very figures that were on the screen. */
		if (view->is_paused && span == view->span)
			continue;
		g_clear_pointer(&screen->profiles[span], profile__free);
		if (view->is_paused || span == view->span)
			screen->profiles[span] = feed__copy(screen->feed, span);
	}
	screen->is_frozen = view->is_paused;
	view__show(view, screen->profiles[view->span]);
	screen->rests_until_ns = began_ns + REST_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
}

static void take_news(struct screen *screen)
{
	bool had_ended = screen->status.has_ended;

	if (!feed__take_news(screen->feed, &screen->status))
		return;
	if (screen->status.has_ended && !had_ended) {
		notify(screen, g_strdup("The target has ended. The figures stay until you press q."));
		if (!screen->view->is_paused)
			screen->view->span = SPAN_ALL;
	}
	if (!screen->view->is_paused &&
	    (screen->status.has_ended || clock_ns(CLOCK_MONOTONIC) >= screen->rests_until_ns))
		load_profiles(screen);
}

static void take_messages(struct screen *screen)
{
	uint64_t count = transcript__count(screen->messages), fresh = count - screen->messages_seen;
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	GString *notice;

	if (!fresh)
		return;
	screen->messages_seen = count;
	transcript__copy(screen->messages, lines);
	notice = g_string_new("");
	for (unsigned i = lines->len - MIN(lines->len, fresh); i < lines->len; i++)
		g_string_append_printf(notice, "%s%s", notice->len ? "; " : "", g_strstrip(lines->pdata[i]));
	notify(screen, g_string_free(notice, FALSE));
}

static void draw(struct screen *screen)
{
	g_autoptr(GPtrArray) output = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) page = NULL;
	struct status status = screen->status;
	unsigned width, height;

	take_messages(screen);
	if (screen->view->overlay == OVERLAY_OUTPUT) {
		if (screen->options->output)
			transcript__copy(screen->options->output, output);
		transcript__copy(screen->messages, output);
	}
	status.notice = screen->notice;
	status.output = output;
	terminal__size(&width, &height);
	page = page__for_screen(screen->view, &status, width, height);
	terminal__draw(screen->terminal, page);
}

static void save(struct screen *screen)
{
	struct profile *profile = services__select(screen->view->profile, screen->view->query.group);

	if (profile->total)
		screen->options->save(profile);
	else
		notify(screen, g_strdup("There are no samples to save."));
	profile__free(profile);
}

static void reset(struct screen *screen)
{
	if (screen->status.has_ended) {
		notify(screen, g_strdup("The target has ended, so these figures are kept."));
		return;
	}
	feed__reset(screen->feed);
	screen->view->is_paused = false;
	load_profiles(screen);
}

/* Returns false to quit. */
static bool take_keys(struct screen *screen)
{
	gunichar key;

	while ((key = terminal__key())) {
		notify(screen, NULL);
		switch (view__press(screen->view, key)) {
		case ACTION_NOTHING:
			break;
		case ACTION_RELOAD:
			load_profiles(screen);
			break;
		case ACTION_RESET:
			reset(screen);
			break;
		case ACTION_SAVE:
			save(screen);
			break;
		case ACTION_QUIT:
			return false;
		}
	}
	return true;
}

static void interact(struct screen *screen)
{
	load_profiles(screen);
	/* After a wait keys come before news, since they were meant for the rows that are on the screen. */
	do {
		take_news(screen);
		if (feed__is_interrupted(screen->feed) ||
		    (screen->status.has_ended && !screen->options->stays_after_end))
			return;
		draw(screen);
	} while (terminal__wait(screen->terminal, feed__fd(screen->feed), feed__signal_fd(screen->feed)) &&
		 take_keys(screen));
}

int screen__run(struct terminal *terminal, struct feed *feed, const struct screen_options *options)
{
	struct screen screen = {.terminal = terminal, .feed = feed, .options = options, .messages = transcript__new()};
	int result;

	if (!screen.messages)
		return -1;
	transcript__listen(screen.messages);
	screen.view = view__new(&options->query);
	result = terminal__enter(terminal, transcript__fd(screen.messages));
	if (!result)
		interact(&screen);
	terminal__leave(terminal);
	transcript__close(screen.messages);
	view__free(screen.view);
	for (int span = 0; span < SPAN_COUNT; span++)
		profile__free(screen.profiles[span]);
	g_free(screen.notice);
	return result;
}

/* A command inherits krait's streams, so for the moment of the fork those that are the terminal are not. */
struct target *screen__open_target(const struct target_spec *spec, const struct transcript *output)
{
	auto_close int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	auto_close int real_stdin = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	auto_close int real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	struct target *target;

	if (nothing < 0 || real_stdin < 0 || real_stderr < 0) {
		fail("check `ulimit -n`", "cannot keep the command off the screen: %s", strerror(errno));
		return NULL;
	}
	if (isatty(STDIN_FILENO))
		dup2(nothing, STDIN_FILENO);
	if (isatty(STDERR_FILENO))
		dup2(transcript__fd(output), STDERR_FILENO);
	target = target__open(spec, true);
	dup2(real_stdin, STDIN_FILENO);
	dup2(real_stderr, STDERR_FILENO);
	return target;
}
