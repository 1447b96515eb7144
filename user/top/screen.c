/* SPDX-License-Identifier: MIT */
#include "top/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "top/services.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/error.h"

/* The next update waits this many times the CPU time of the last, so that large tables leave time for keys. */
#define THROTTLE_FACTOR 10

struct screen {
	struct terminal *terminal;
	struct sampler *sampler;
	const struct screen_options *options;
	struct view *view;
	struct status status;
	struct profile *profiles[SPAN_COUNT]; /* only the one that is shown, but both during a pause */
	bool is_frozen;                       /* the profiles are those of the current pause */
	uint64_t next_update_ns;
	struct scrollback *messages;
	uint64_t messages_seen;
	char *notice; /* shown until the next key */
};

static void notify(struct screen *screen, const char *text)
{
	g_free(screen->notice);
	screen->notice = g_strdup(text);
}

static void load_profiles(struct screen *screen)
{
	uint64_t began_ns = clock_ns(CLOCK_MONOTONIC), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct view *view = screen->view;

	for (enum span span = 0; span < SPAN_COUNT && !(screen->is_frozen && view->is_paused); span++) {
		/* A pause keeps the profile that is on the screen, although a newer one may exist. */
		if (view->is_paused && span == view->span)
			continue;
		g_clear_pointer(&screen->profiles[span], profile__free);
		if (view->is_paused || span == view->span)
			screen->profiles[span] = sampler__copy(screen->sampler, span);
	}
	screen->is_frozen = view->is_paused;
	view__show(view, screen->profiles[view->span]);
	screen->next_update_ns = began_ns + THROTTLE_FACTOR * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
}

static void take_update(struct screen *screen)
{
	bool had_ended = screen->status.has_ended;

	if (!sampler__take_update(screen->sampler, &screen->status))
		return;
	if (screen->status.has_ended && !had_ended) {
		notify(screen, "The target has ended. The figures stay until you press q.");
		if (!screen->view->is_paused)
			screen->view->span = SPAN_ALL;
	}
	if (!screen->view->is_paused &&
	    (screen->status.has_ended || clock_ns(CLOCK_MONOTONIC) >= screen->next_update_ns))
		load_profiles(screen);
}

/* Shows what krait has written to stderr since the last call as a notice. */
static void take_messages(struct screen *screen)
{
	uint64_t count = scrollback__count(screen->messages), fresh = count - screen->messages_seen;
	g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) notice = g_string_new("");

	if (!fresh)
		return;
	screen->messages_seen = count;
	scrollback__copy(screen->messages, lines);
	for (unsigned i = lines->len - MIN(lines->len, fresh); i < lines->len; i++)
		g_string_append_printf(notice, "%s%s", notice->len ? "; " : "", g_strstrip(lines->pdata[i]));
	notify(screen, notice->str);
}

static void draw(struct screen *screen)
{
	g_autoptr(GPtrArray) output = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) page = NULL;
	unsigned width, height;

	take_messages(screen);
	if (screen->view->overlay == OVERLAY_OUTPUT) {
		if (screen->options->output)
			scrollback__copy(screen->options->output, output);
		scrollback__copy(screen->messages, output);
	}
	screen->status.notice = screen->notice;
	screen->status.output = output;
	terminal__size(&width, &height);
	page = page__for_screen(screen->view, &screen->status, width, height);
	terminal__draw(screen->terminal, page);
}

static void save(struct screen *screen)
{
	auto_free(profile) *profile = services__select(screen->view->profile, screen->view->query.group);

	profile->tables.lists_unnamed = screen->view->query.lists_unnamed;
	if (profile->total)
		screen->options->save(profile);
	else
		notify(screen, "There are no samples to save.");
}

static void reset(struct screen *screen)
{
	if (screen->status.has_ended) {
		notify(screen, "The target has ended, so these figures are kept.");
		return;
	}
	sampler__reset(screen->sampler);
	screen->view->is_paused = false;
	load_profiles(screen);
}

/* Returns false to quit. */
static bool take_keys(struct screen *screen)
{
	gunichar key;

	while ((key = terminal__key())) {
		enum action action = view__press(screen->view, key);

		notify(screen, NULL);
		if (action == ACTION_RELOAD)
			load_profiles(screen);
		else if (action == ACTION_RESET)
			reset(screen);
		else if (action == ACTION_SAVE)
			save(screen);
		else if (action == ACTION_QUIT)
			return false;
	}
	return true;
}

static void interact(struct screen *screen)
{
	load_profiles(screen);
	/* Keys are handled before an update, since the user meant them for the rows that are on the screen. */
	do {
		take_update(screen);
		if (sampler__is_interrupted(screen->sampler) ||
		    (screen->status.has_ended && !screen->options->stays_after_end))
			return;
		draw(screen);
	} while (terminal__wait(screen->terminal, sampler__update_fd(screen->sampler),
				sampler__signal_fd(screen->sampler)) &&
		 take_keys(screen));
}

bool screen__run(struct terminal *terminal, struct sampler *sampler, const struct screen_options *options,
		 GError **error)
{
	struct screen screen = {
		.terminal = terminal, .sampler = sampler, .options = options, .messages = scrollback__new(error)};
	bool has_entered;

	if (!screen.messages)
		return false;
	scrollback__listen(screen.messages);
	screen.view = view__new(&options->query);
	has_entered = terminal__enter(terminal, scrollback__fd(screen.messages), error);
	if (has_entered)
		interact(&screen);
	terminal__leave(terminal);
	scrollback__close(screen.messages);
	view__free(screen.view);
	for (int span = 0; span < SPAN_COUNT; span++)
		profile__free(screen.profiles[span]);
	g_free(screen.notice);
	return has_entered;
}

/* The command inherits krait's stdin, and writes all output to krait's stderr. Both are redirected during the fork. */
struct target *screen__open_target(const struct target_spec *spec, const struct scrollback *output, GError **error)
{
	auto_close int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	auto_close int real_stdin = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	auto_close int real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	struct target *target;

	if (nothing < 0 || real_stdin < 0 || real_stderr < 0) {
		error__set(error, "check `ulimit -n`", "cannot keep the command off the screen: %s", strerror(errno));
		return NULL;
	}
	if (isatty(STDIN_FILENO))
		dup2(nothing, STDIN_FILENO);
	if (isatty(STDERR_FILENO))
		dup2(scrollback__fd(output), STDERR_FILENO);
	target = target__open(spec, true, error);
	dup2(real_stdin, STDIN_FILENO);
	dup2(real_stderr, STDERR_FILENO);
	return target;
}
