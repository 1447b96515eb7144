/* SPDX-License-Identifier: MIT */
#include "agent/agent.h"

#include <string.h>

#include "agent/website.h"
#include "agent/writer.h"
#include "profile/merge.h"
#include "util/clock.h"
#include "util/counter_names.h"
#include "util/descriptor.h"
#include "util/message.h"

#define MAX_CLOCK_DRIFT_NS NS_PER_SECOND

/* Not in the agent, since a thread that a disk never lets go may outlive that. */
static struct agent_stats stats;

struct agent {
	const struct agent_options *options;
	struct session *session;
	struct profile *window; /* the slices so far, if a tap has cut it */
	int64_t clock_offset_ns;
	uint64_t total; /* of all windows */

	struct store *store; /* until the writer has it */
	struct writer *writer;
	struct push *push;

	union listen_address address;
	int socket; /* until the server has it */
	struct website site;
	struct server *server;
};

static int acquire(struct agent *agent)
{
	const struct agent_options *options = agent->options;

	agent->site.taps = taps__new(&stats);
	if (!agent->site.taps)
		return fail("check `ulimit -n`", "cannot start the agent: %s", strerror(errno));
	if (agent->address.any.sa_family) {
		agent->socket = listener__open(&agent->address);
		if (agent->socket < 0)
			return -1;
		agent->site.history = history__new(options->store.path);
	}
	if (options->store.path && !(agent->store = store__open(&options->store, &stats)))
		return -1;
	if (options->token_file)
		return token__read(&agent->site.token, options->token_file);
	if (agent->socket >= 0)
		token__open_default(&agent->site.token, options->store.path);
	return 0;
}

struct agent *agent__open(const struct agent_options *options)
{
	struct agent *agent = g_new(struct agent, 1);

	*agent = (struct agent){.options = options,
				.address = options->listen,
				.socket = -1,
				.site = {.host = options->host, .interval_ns = options->interval_ns, .stats = &stats}};
	if (acquire(agent))
		g_clear_pointer(&agent, agent__free);
	return agent;
}

/* Only a terminal is shown the token, since other users may be able to read a log. */
static void say_address(const struct agent *agent)
{
	const struct token *token = &agent->site.token;
	g_autofree char *address = listener__text(&agent->address);
	g_autofree char *secret = g_uri_escape_string(token->secret, NULL, FALSE);

	if (isatty(STDERR_FILENO))
		message("listening on http://%s/?token=%s", address, secret);
	else
		message("listening on http://%s/", address);
	if (token->problem)
		message__with_remedy(
			"give --token-file, or a --dir that the agent can write to",
			"cannot keep the token in %s, so it lasts for this run and is shown only on a terminal: %s",
			token->path, token->problem);
	else
		message("clients need the token in %s", token->path);
}

static int serve(struct agent *agent)
{
	bool is_loopback = listener__is_loopback(&agent->address);

	agent->server = server__start(agent->socket, is_loopback, website__answer, &agent->site, &stats);
	agent->socket = -1;
	if (!agent->server)
		return -1;
	say_address(agent);
	return 0;
}

static int64_t clock_offset_ns(void)
{
	return (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME));
}

int agent__start(struct agent *agent, struct session *session)
{
	struct push_options push = agent->options->push;

	agent->session = session;
	agent->clock_offset_ns = clock_offset_ns();
	stats.last_cut_ns = session->began_ns;
	if (agent->store) {
		agent->writer = writer__start(g_steal_pointer(&agent->store), agent->options->store.path, &stats);
		if (!agent->writer)
			return -1;
	}
	push.unit = profile__unit(session->profile);
	agent->site.started_ns = clock_ns(CLOCK_REALTIME);
	agent->site.sample_type = session->profile->sample_type;
	agent->site.period_ns = session->profile->period;
	agent->site.push = agent->push = push__open(&push);
	if (!agent->push)
		return -1;
	return agent->socket < 0 ? 0 : serve(agent);
}

static void publish_counters(struct agent *agent)
{
	int64_t offset_ns = clock_offset_ns();

	stats.clock_steps += (uint64_t)ABS(offset_ns - agent->clock_offset_ns) > MAX_CLOCK_DRIFT_NS;
	agent->clock_offset_ns = offset_ns;
	for (int i = 0; i < COUNTER_COUNT; i++)
		stats.sampling[i] = agent->session->counters.of[i];
	stats.last_cut_ns = clock_ns(CLOCK_MONOTONIC);
}

static void hand_out(struct agent *agent, const struct profile *profile)
{
	struct window *window = agent->writer || agent->server ? window__new(profile) : NULL;

	if (agent->writer)
		writer__submit(agent->writer, window);
	if (agent->server)
		history__add(agent->site.history, window);
	g_clear_pointer(&window, window__unref);
	push__submit(agent->push, profile);
	agent->total += profile->total;
	stats.windows++;
}

enum cut {
	CUT_FOR_TAP,
	CUT_WINDOW,
	CUT_LAST,
};

/* Frees the slice. */
static void take_slice(struct agent *agent, struct profile *slice, enum cut cut)
{
	g_free(slice->host);
	slice->host = g_strdup(agent->options->host);
	publish_counters(agent);
	taps__feed(agent->site.taps, slice, agent->session->profile_began_ns, cut == CUT_LAST);
	if (agent->window) {
		profile__append(agent->window, slice, NULL);
		profile__free(slice);
	} else {
		agent->window = slice;
	}
	if (cut != CUT_FOR_TAP) {
		hand_out(agent, agent->window);
		g_clear_pointer(&agent->window, profile__free);
	}
}

/* Windows keep to a grid, so lateness does not add up. After a stall, one long window takes the place of several. */
static uint64_t end_of_window(const struct agent *agent)
{
	const struct session *session = agent->session;
	uint64_t interval_ns = agent->options->interval_ns;

	return session->profile_began_ns + interval_ns - (session->profile_began_ns - session->began_ns) % interval_ns;
}

static void sample(struct agent *agent, uint64_t end_ns)
{
	struct session *session = agent->session;
	struct taps *taps = agent->site.taps;

	for (;;) {
		uint64_t window_ns = end_of_window(agent);
		uint64_t deadline_ns = MIN(MIN(window_ns, end_ns), taps__deadline(taps));
		struct profile *slice;

		if (session__wait(session, deadline_ns, taps__fd(taps)) == SESSION_ENDED ||
		    clock_ns(CLOCK_MONOTONIC) >= end_ns)
			return;
		slice = session__cut(session);
		take_slice(agent, slice, session->profile_began_ns >= window_ns ? CUT_WINDOW : CUT_FOR_TAP);
	}
}

static void say_totals(const struct agent *agent)
{
	const struct counters *counters = &agent->session->counters;
	enum sample_type sample_type = agent->site.sample_type;
	g_autofree char *totals =
		sample_type == SAMPLE_TYPE_CPU
			? g_strdup_printf("%" G_GUINT64_FORMAT " samples, %" G_GUINT64_FORMAT " ticks lost",
					  agent->total, counters__lost(counters))
			: g_strdup_printf("%.2f s of %s, %.2f s lost", seconds_of(agent->total * NS_PER_US),
					  sample_types[sample_type].words,
					  seconds_of(counters->of[COUNT_wait_ns_lost] +
						     counters__lost(counters) * agent->session->tick_ns));

	message("stopping after %" G_GUINT64_FORMAT " window%s: %s", (uint64_t)stats.windows,
		stats.windows == 1 ? "" : "s", totals);
}

int agent__run(struct agent *agent, uint64_t duration_ns)
{
	struct session *session = agent->session;

	sample(agent, duration_ns ? session->began_ns + duration_ns : NO_DEADLINE);
	session__stop(session);
	take_slice(agent, g_steal_pointer(&session->profile), CUT_LAST);
	say_totals(agent);
	push__close(agent->push);
	return agent->writer ? writer__close(g_steal_pointer(&agent->writer)) : 0;
}

void agent__free(struct agent *agent)
{
	if (!agent)
		return;
	server__stop(agent->server);
	close_if_open(&agent->socket);
	history__free(agent->site.history);
	taps__free(agent->site.taps);
	token__clear(&agent->site.token);
	if (agent->push)
		push__free(agent->push);
	if (agent->writer)
		writer__close(agent->writer);
	store__close(agent->store);
	g_free(agent);
}
