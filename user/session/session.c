/* SPDX-License-Identifier: MIT */
#include "session/session.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#include "os/descriptors.h"
#include "os/privileges.h"
#include "output/output.h"
#include "proc/helpers.h"
#include "profile/file_names.h"
#include "profile/timeline.h"
#include "util/clock.h"
#include "util/counter_names.h"
#include "util/descriptor.h"
#include "util/message.h"
#include "util/text.h"

/* How long samples wait in the ring. Waking up costs far more than handling one. */
#define MIN_DRAIN_INTERVAL_NS (500 * NS_PER_MS)
#define MAX_DRAIN_INTERVAL_NS (MAX_DRAIN_SECONDS * NS_PER_SECOND / 2)
#define TICKS_PER_DRAIN 96
#define MAINTENANCE_INTERVAL_NS NS_PER_SECOND

static uint64_t own_cpu_ns(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) + helpers__cpu_ns();
}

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
	output__ignore_signals();
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool was_signalled(struct session *session)
{
	struct signalfd_siginfo info;

	if (read(session->signals, &info, sizeof(info)) != sizeof(info))
		return false;
	session->signal = (int)info.ssi_signo;
	session->signal_was_from_terminal = info.ssi_code == SI_KERNEL;
	return true;
}

static void show_progress(const struct session *session, uint64_t elapsed_ns)
{
	struct counters counters = recorder__counters(session->recorder);

	if (session->options.recorder.tracing >= TRACING_CALLS) {
		progress("%.0f s: %llu calls, with probes in %llu Python process%s", seconds_of(elapsed_ns),
			 counters.of[COUNT_calls], counters.of[COUNT_processes_probed],
			 counters.of[COUNT_processes_probed] == 1 ? "" : "es");
		return;
	}
	if (session->options.recorder.mode == MODE_OFF_CPU) {
		progress("%.0f s: %llu waits of %llu Python process%s", seconds_of(elapsed_ns),
			 counters.of[COUNT_waits], counters.of[COUNT_processes],
			 counters.of[COUNT_processes] == 1 ? "" : "es");
		return;
	}
	progress("%.0f s: %llu samples of %llu Python process%s, %" G_GUINT64_FORMAT " lost", seconds_of(elapsed_ns),
		 counters.of[COUNT_samples], counters.of[COUNT_processes],
		 counters.of[COUNT_processes] == 1 ? "" : "es", counters__lost(&counters));
}

/* Waits, traces and the progress line need to be looked after every second. */
static uint64_t drain_interval_ns(const struct session_options *options)
{
	if (options->recorder.mode != MODE_CPU || options->recorder.tracing || options->show_progress)
		return MIN_DRAIN_INTERVAL_NS;
	return CLAMP(TICKS_PER_DRAIN * options->recorder.tick_ns, MIN_DRAIN_INTERVAL_NS, MAX_DRAIN_INTERVAL_NS);
}

/* At the lowest rates the last two waits are one, so that the agent wakes only once for each window. */
static uint64_t next_wait_ns(const struct session_options *options, uint64_t left_ns)
{
	uint64_t interval_ns = drain_interval_ns(options);

	return interval_ns == MAX_DRAIN_INTERVAL_NS && left_ns <= 2 * interval_ns ? left_ns : MIN(left_ns, interval_ns);
}

enum session_event session__wait(struct session *session, uint64_t deadline_ns, int wake_fd)
{
	const struct tracees *tracees = recorder__tracees(session->recorder);
	struct pollfd events[] = {
		{.fd = wake_fd, .events = POLLIN},
		{.fd = session->signals, .events = POLLIN},
		{.fd = target__fd(session->target), .events = POLLIN},
		{.fd = ring__fd(capture__ring(session->capture)), .events = POLLIN},
		{.fd = tracees ? tracees__fd(tracees) : -1, .events = POLLIN},
	};

	/* At least one round, or a caller that is always late would never see a signal. */
	do {
		uint64_t now = clock_ns(CLOCK_MONOTONIC);
		struct timespec wait =
			timespec_of(next_wait_ns(&session->options, deadline_ns - MIN(now, deadline_ns)));

		if (!recorder__drain(session->recorder)) {
			wait = timespec_of(0);
		} else if (now - session->maintained_ns >= MAINTENANCE_INTERVAL_NS) {
			recorder__maintain(session->recorder);
			if (session->options.show_progress)
				show_progress(session, now - session->began_ns);
			session->maintained_ns = now;
		}
		ppoll(events, G_N_ELEMENTS(events), &wait, NULL);
		if (was_signalled(session) || target__has_ended(session->target))
			return SESSION_ENDED;
		if (events[0].revents)
			return SESSION_WOKEN;
	} while (clock_ns(CLOCK_MONOTONIC) < deadline_ns);
	return SESSION_TIME_UP;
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

enum sample_type session__sample_type_of(enum mode mode)
{
	static const enum sample_type measures[] = {
		[MODE_CPU] = SAMPLE_TYPE_CPU, [MODE_OFF_CPU] = SAMPLE_TYPE_OFF_CPU, [MODE_WALL] = SAMPLE_TYPE_WALL};

	return measures[mode];
}

static void begin_profile(struct session *session, uint64_t now_ns)
{
	struct profile *profile = session->profile = profile__new();

	profile->sample_type = session__sample_type_of(session->options.recorder.mode);
	profile->period = profile->sample_type == SAMPLE_TYPE_CPU ? session->options.recorder.tick_ns : NS_PER_US;
	profile->host = text__from_string(g_get_host_name());
	profile->start_ns = clock_ns(CLOCK_REALTIME) - (clock_ns(CLOCK_MONOTONIC) - now_ns);
	profile->timeline = session->options.keep_timeline ? timeline__new() : NULL;
	session->profile_began_ns = now_ns;
	recorder__begin(session->recorder, profile, now_ns);
}

static unsigned needs_of(const struct session *session)
{
	const struct recorder_options *recorder = &session->options.recorder;
	bool has_command = target__is_command(session->target);

	return capture__needs(session->capture) | (session->options.writes_files ? NEED_OUTPUT_FILES : 0) |
	       (has_command ? NEED_SIGNALS : 0) |
	       (recorder->tracing && (has_command || recorder->arm) ? NEED_ARMING : 0);
}

static int start(struct session *session)
{
	const struct session_options *options = &session->options;
	struct capture_options capture = {.period_ns = options->recorder.tick_ns,
					  .mode = options->recorder.mode,
					  .native = !options->recorder.no_native,
					  .gil_only = options->recorder.gil_only,
					  .names_threads = options->recorder.grouping & BY_THREAD ||
							   options->recorder.labels || options->keep_timeline,
					  .has_timeline = options->keep_timeline,
					  .tracing = options->recorder.tracing,
					  .paths_by_thread = options->recorder.grouping & BY_THREAD,
					  .allow_unsafe_kernel = options->allow_unsafe_kernel};
	const GArray *pythons;

	session->signals = take_over_signals();
	if (session->signals < 0)
		return fail("check `ulimit -n`", "cannot wait for signals: %s", strerror(errno));
	descriptors__raise_limit();
	if (helpers__start())
		return -1;
	target__set_scope(session->target, &capture);
	session->capture = capture__open(&capture);
	if (!session->capture)
		return -1;
	/* Before the first thread, and before anything of a target is read. */
	privileges__keep_for(needs_of(session));
	session->recorder = recorder__new(session->capture, &options->recorder);
	if (target__enter(session->target, session->capture, recorder__discovery(session->recorder)))
		return -1;
	discovery__wait(recorder__discovery(session->recorder));
	pythons = target__pythons_at_start(session->target);
	for (unsigned i = 0; i < pythons->len; i++)
		capture__count_from_start(session->capture, g_array_index(pythons, pid_t, i));
	if (capture__start(session->capture))
		return -1;

	session->began_ns = session->maintained_ns = clock_ns(CLOCK_MONOTONIC);
	session->cpu_before_ns = own_cpu_ns();
	begin_profile(session, session->began_ns);
	recorder__meet_sleepers(session->recorder, pythons);
	return options->recorder.tracing ? tracees__begin(recorder__tracees(session->recorder), session->target) : 0;
}

struct session *session__open(struct target *target, const struct session_options *options)
{
	struct session *session = g_new(struct session, 1);

	*session = (struct session){.target = target, .options = *options, .signals = -1};
	session->options.recorder.tick_ns = session->balance.tick_ns = NS_PER_SECOND / options->rate_hz;
	if (start(session))
		g_clear_pointer(&session, session__free);
	return session;
}

static void update_counters(struct session *session)
{
	const struct recorder_options *options = &session->options.recorder;
	bool samples_ticks = options->mode != MODE_OFF_CPU && options->tracing < TRACING_CALLS;

	session->counters = recorder__counters(session->recorder);
	if (samples_ticks && cpu_balance__is_due(&session->balance, &session->counters)) {
		capture__count_cpu(session->capture);
		session->counters = recorder__counters(session->recorder);
		cpu_balance__settle(&session->balance, &session->counters);
	}
	session->counters.of[COUNT_ticks_skipped] = session->balance.skipped_ns / options->tick_ns;
	session->counters.of[COUNT_cpu_switching_ns] = session->balance.switching_ns;
	session->counters.of[COUNT_cpu_stolen_ns] = session->balance.stolen_ns;
}

/* `complete` puts the samples into the profile. What it costs is counted apart from the sampling. */
static void end_profile(struct session *session, uint64_t now_ns, void (*complete)(struct recorder *recorder))
{
	uint64_t naming_ns = session->counters.of[COUNT_naming_ns];
	uint64_t cpu_ns = own_cpu_ns();

	complete(session->recorder);
	file_names__assign(session->profile);
	session->profile->duration_ns = now_ns - session->profile_began_ns;
	session->profile->title = title_of(session->profile, session->target);
	update_counters(session);
	session->counters.of[COUNT_descriptors_short] = descriptors__refusals();
	session->counters.of[COUNT_reads_hung] = hangs__count();
	hangs__report();
	session->counters.of[COUNT_user_ns] = cpu_ns - session->cpu_before_ns - naming_ns;
	session->counters.of[COUNT_naming_ns] = naming_ns + own_cpu_ns() - cpu_ns;
}

struct profile *session__cut(struct session *session)
{
	struct profile *profile = session->profile;
	uint64_t now_ns;

	recorder__read_long_waits(session->recorder);
	now_ns = clock_ns(CLOCK_MONOTONIC);
	recorder__account_for_waits(session->recorder, now_ns);
	end_profile(session, now_ns, recorder__complete);
	begin_profile(session, now_ns);
	return profile;
}

void session__stop(struct session *session)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	capture__stop(session->capture, now_ns);
	recorder__read_long_waits(session->recorder);
	capture__detach(session->capture);
	recorder__account_for_waits(session->recorder, now_ns);
	if (session->options.show_progress)
		progress("naming the stacks");
	end_profile(session, now_ns, recorder__finish);
	progress__clear();
}

int session__run(struct session *session, uint64_t duration_ns)
{
	if (target__release(session->target))
		return -1;
	session__wait(session, duration_ns ? session->began_ns + duration_ns : NO_DEADLINE, -1);
	session__stop(session);
	return 0;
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
	close_if_open(&session->signals);
	g_free(session);
}
