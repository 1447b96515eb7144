/* SPDX-License-Identifier: MIT */
#include "top/plain.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"

#define SIGNAL_CHECK_MS 200

/* Signals are blocked, so Ctrl-C could not end a write to a full pipe. This therefore polls first. Sets errno. */
static bool print(struct sampler *sampler, const char *text)
{
	while (*text) {
		ssize_t written = 0;

		if (poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, SIGNAL_CHECK_MS) == 1) {
			written = write(STDOUT_FILENO, text, strnlen(text, PIPE_BUF));
		} else if (sampler__is_interrupted(sampler)) {
			errno = EPIPE;
			return false;
		}
		if (written < 0 && errno != EAGAIN && errno != EINTR)
			return false;
		text += MAX(written, 0);
	}
	return true;
}

static char *report(struct sampler *sampler, const struct function_query *query, const struct status *status)
{
	auto_free(view) *view = view__new(query);
	auto_free(profile) *profile = sampler__copy(sampler, view->span = status->has_ended ? SPAN_ALL : SPAN_RECENT);

	view__show(view, profile);
	return page__as_text(view, status);
}

bool plain__run(struct sampler *sampler, const struct function_query *query, bool is_periodic, GError **error)
{
	/* With no events asked for, stdout wakes poll() only when its reader has gone. */
	struct pollfd events[] = {{.fd = sampler__update_fd(sampler), .events = POLLIN}, {.fd = STDOUT_FILENO}};
	struct status status = {0};

	do {
		bool is_due =
			sampler__take_update(sampler, &status) && is_periodic && !sampler__is_interrupted(sampler);
		g_autofree char *text = is_due || status.has_ended ? report(sampler, query, &status) : NULL;

		if (text && !print(sampler, text))
			return errno == EPIPE || error__set(error, NULL, "cannot write to stdout: %s", strerror(errno));
	} while (!status.has_ended && (poll(events, G_N_ELEMENTS(events), -1) <= 0 || !events[1].revents));
	return true;
}
