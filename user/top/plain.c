/* SPDX-License-Identifier: MIT */
#include "top/plain.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "util/message.h"

#define PATIENCE_MS 200

/* Returns 0 or a negative errno. Signals are blocked, so a write that waited for its reader could not be ended. */
static int print(struct feed *feed, const char *text)
{
	while (*text) {
		ssize_t written;

		if (poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, PATIENCE_MS) != 1) {
			if (feed__is_interrupted(feed))
				return -EPIPE;
			continue;
		}
		written = write(STDOUT_FILENO, text, strnlen(text, PIPE_BUF));
		if (written < 0 && errno != EAGAIN && errno != EINTR)
			return -errno;
		text += MAX(written, 0);
	}
	return 0;
}

static int report(struct feed *feed, const struct function_query *query, const struct status *status)
{
	struct view *view = view__new(query);
	struct profile *profile = feed__copy(feed, view->span = status->has_ended ? SPAN_ALL : SPAN_RECENT);
	g_autofree char *text = NULL;

	view__show(view, profile);
	text = page__as_text(view, status);
	view__free(view);
	profile__free(profile);
	return print(feed, text);
}

static int follow(struct feed *feed, const struct function_query *query, bool is_periodic)
{
	struct pollfd events[] = {{.fd = feed__fd(feed), .events = POLLIN}, {.fd = STDOUT_FILENO}};
	struct status status = {0};
	int result = 0;

	for (;;) {
		bool has_news = feed__take_news(feed, &status);

		if (status.has_ended || (has_news && is_periodic && !feed__is_interrupted(feed)))
			result = report(feed, query, &status);
		if (result || status.has_ended)
			break;
		if (poll(events, G_N_ELEMENTS(events), -1) > 0 && events[1].revents)
			return 0;
	}
	return result && result != -EPIPE ? fail(NULL, "cannot write to stdout: %s", strerror(-result)) : 0;
}

int plain__run(struct feed *feed, const struct function_query *query)
{
	return follow(feed, query, true);
}

int plain__sum_up(struct feed *feed, const struct function_query *query)
{
	return follow(feed, query, false);
}
