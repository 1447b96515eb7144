/* SPDX-License-Identifier: MIT */
#include "agent/agent.h"

#include "agent/writer.h"
#include "util/clock.h"
#include "util/message.h"

/* Not in the agent, since a thread that a disk never lets go may outlive that. */
static struct agent_stats stats;

struct agent {
	const struct agent_options *options;
	struct session *session;
	struct store *store; /* until the writer has it */
	struct writer *writer;
};

struct agent *agent__open(const struct agent_options *options)
{
	struct agent *agent = g_new0(struct agent, 1);

	agent->options = options;
	if (options->store.path && !(agent->store = store__open(&options->store, &stats)))
		g_clear_pointer(&agent, agent__free);
	return agent;
}

int agent__start(struct agent *agent, struct session *session)
{
	agent->session = session;
	if (agent->store)
		agent->writer = writer__start(g_steal_pointer(&agent->store), agent->options->store.path, &stats);
	return 0;
}

static void close_window(struct agent *agent, const struct profile *profile)
{
	struct window *window = window__new(profile);

	if (!window)
		g_error("out of memory");
	stats.windows++;
	if (agent->writer)
		writer__submit(agent->writer, window);
	window__unref(window);
}

int agent__run(struct agent *agent, uint64_t duration_ns)
{
	struct session *session = agent->session;
	uint64_t interval_ns = agent->options->interval_ns;
	uint64_t end_ns = duration_ns ? session->began_ns + duration_ns : NO_DEADLINE;

	for (;;) {
		uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
		uint64_t next_ns = now_ns + interval_ns - (now_ns - session->began_ns) % interval_ns;
		struct profile *profile;

		if (session__wait(session, MIN(next_ns, end_ns), -1) == SESSION_ENDED || end_ns <= next_ns)
			break;
		profile = session__cut(session);
		close_window(agent, profile);
		profile__free(profile);
	}
	session__stop(session);
	close_window(agent, session->profile);
	return agent->writer ? writer__close(g_steal_pointer(&agent->writer)) : 0;
}

void agent__free(struct agent *agent)
{
	if (!agent)
		return;
	if (agent->writer)
		writer__close(agent->writer);
	store__close(agent->store);
	g_free(agent);
}
