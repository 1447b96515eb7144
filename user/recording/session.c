/* SPDX-License-Identifier: MIT */
#include "recording/session.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "util/clock.h"
#include "util/counter_names.h"
#include "util/descriptor.h"
#include "util/message.h"
#include "util/text.h"

/* How long samples wait in the ring. Waking up costs far more than handling one. */
#define DRAIN_INTERVAL_NS (500 * NS_PER_MS)
#define MAINTENANCE_INTERVAL_NS NS_PER_SECOND

static int take_over_signals(void)
{
	static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
		sigaddset(&set, endings[i]);
	/* Under nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN)
		sigdelset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
	/* Both would end krait in the middle of writing. As errors, they can be handled. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* There is a descriptor for each CPU, and one for each Python process. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static bool was_signalled(struct session *session, int signals)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) != sizeof(info))
		return false;
	session->signal = (int)info.ssi_signo;
	session->signal_was_from_terminal = info.ssi_code == SI_KERNEL;
	return true;
}

static void show_progress(const struct session *session, uint64_t elapsed_ns)
{
	struct counters counters = recorder__counters(session->recorder);

	progress("%.0f s: %llu samples of %llu Python process%s, %" G_GUINT64_FORMAT " lost", seconds_of(elapsed_ns),
		 counters.of[COUNT_samples], counters.of[COUNT_processes],
		 counters.of[COUNT_processes] == 1 ? "" : "es", counters__lost(&counters));
}

static void sample_until_the_end(struct session *session, int signals, uint64_t began, uint64_t duration_ns)
{
	struct pollfd events[] = {
		{.fd = signals, .events = POLLIN},
		{.fd = target__fd(session->target), .events = POLLIN},
		{.fd = ring__fd(capture__ring(session->capture)), .events = POLLIN},
	};
	uint64_t deadline = duration_ns ? began + duration_ns : UINT64_MAX;
	uint64_t maintained = began;

	for (uint64_t now = began; now < deadline; now = clock_ns(CLOCK_MONOTONIC)) {
		struct timespec wait = {.tv_nsec = (long)MIN(deadline - now, DRAIN_INTERVAL_NS)};

		if (recorder__drain(session->recorder) && now - maintained >= MAINTENANCE_INTERVAL_NS) {
			recorder__maintain(session->recorder);
			show_progress(session, now - began);
			maintained = now;
		}
		ppoll(events, G_N_ELEMENTS(events), &wait, NULL);
		if (was_signalled(session, signals) || target__has_ended(session->target))
			break;
	}
	progress__clear();
}

static int record(struct session *session, const struct session_options *options)
{
	struct capture_options capture = {.period_ns = session->profile->period_ns,
					  .native = !options->recorder.no_native,
					  .allow_unsafe_kernel = options->allow_unsafe_kernel};
	auto_close int signals = take_over_signals();
	uint64_t began, cpu_before, cpu_at_stop;

	if (signals < 0)
		return fail("check `ulimit -n`", "cannot wait for signals: %s", strerror(errno));
	raise_descriptor_limit();
	target__set_scope(session->target, &capture);
	session->capture = capture__open(&capture);
	if (!session->capture)
		return -1;
	session->recorder = recorder__new(session->capture, session->profile, &options->recorder);
	if (target__enter(session->target, session->capture, recorder__discovery(session->recorder)))
		return -1;
	discovery__wait(recorder__discovery(session->recorder));
	if (capture__start(session->capture))
		return -1;

	began = clock_ns(CLOCK_MONOTONIC);
	cpu_before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	session->profile->start_ns = clock_ns(CLOCK_REALTIME);
	message("sampling %s at %u Hz; Ctrl-C stops and writes the profile", target__description(session->target),
		options->rate_hz);
	if (target__release(session->target))
		return -1;
	sample_until_the_end(session, signals, began, options->duration_ns);

	capture__stop(session->capture);
	session->profile->duration_ns = clock_ns(CLOCK_MONOTONIC) - began;
	cpu_at_stop = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	progress("naming the stacks");
	recorder__finish(session->recorder);
	progress__clear();
	session->counters = recorder__counters(session->recorder);
	session->counters.of[COUNT_user_ns] = cpu_at_stop - cpu_before;
	session->counters.of[COUNT_naming_ns] = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_at_stop;
	return 0;
}

/* If all samples are of one program, that says more than how it was chosen. */
static char *title_of(const struct profile *profile, const struct target *target)
{
	const char *only = NULL;

	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		const struct node *node = profile__node(profile, i);

		if (node->parent != NO_NODE)
			continue;
		if (only)
			return g_strdup(target__description(target));
		only = profile__function(profile, profile__frame(profile, node->frame)->function)->name;
	}
	return g_strdup(only ? only : target__description(target));
}

struct session *session__run(struct target *target, const struct session_options *options)
{
	struct session *session = g_new0(struct session, 1);

	session->target = target;
	session->profile = profile__new();
	session->profile->period_ns = NS_PER_SECOND / options->rate_hz;
	session->profile->host = text__from_string(g_get_host_name());
	if (record(session, options)) {
		session__free(session);
		return NULL;
	}
	session->profile->title = title_of(session->profile, target);
	return session;
}

int session__finish_target(const struct session *session)
{
	/* The terminal signals the whole foreground group, the command included. */
	int signal = session->signal_was_from_terminal ? 0 : SIGTERM;

	return target__finish(session->target, session->signal != 0, signal);
}

void session__free(struct session *session)
{
	if (!session)
		return;
	recorder__free(session->recorder);
	capture__close(session->capture);
	profile__free(session->profile);
	g_free(session);
}
