/* SPDX-License-Identifier: MIT */
#include "commands/one_run.h"

#include "output/destinations.h"
#include "output/output.h"
#include "session/summary.h"
#include "session/trace_summary.h"
#include "util/message.h"

int one_run__apply(struct one_run *run, int option, const char *value)
{
	switch (option) {
	case 'o':
		g_ptr_array_add(run->paths, (char *)value);
		return 0;
	case 'f':
		run->format = value;
		return 0;
	case OPTION_STATS:
		run->stats = value;
		return *value ? 0 : fail("name a file, or - for stdout", "--stats was given an empty name");
	case OPTION_ARM:
		run->session.options.recorder.arm = true;
		return 0;
	case 'h':
		run->help = true;
		return 0;
	default:
		return session_request__apply(&run->session, option, value);
	}
}

static bool write_samples(const struct session *session, struct destinations *destinations)
{
	if (!session->profile->total) {
		summary__explain_empty(session);
		return false;
	}
	summary__print(session);
	if (session->options.recorder.tracing)
		trace_summary__warn(session);
	return !destinations__write(destinations, session->profile);
}

/* After a table on stdout, which can be long, the summary comes last. */
static bool write_calls(const struct session *session, struct destinations *destinations)
{
	bool has_table = destinations__print_table(destinations), is_written;

	if (!session->profile->calls->functions->len) {
		trace_summary__explain_empty(session);
		return false;
	}
	if (!has_table)
		trace_summary__print(session, true);
	is_written = !destinations__write(destinations, session->profile);
	if (has_table)
		trace_summary__print(session, false);
	return is_written;
}

static int write_results(const struct session *session, struct destinations *destinations, struct output *stats)
{
	bool failed = stats && output__write(stats, summary__write_stats, session);
	bool is_written =
		session->profile->calls ? write_calls(session, destinations) : write_samples(session, destinations);

	return is_written && !failed ? EXIT_OK : EXIT_FAILED;
}

int one_run__run(const struct one_run *run)
{
	struct session_options options = run->session.options;
	bool is_trace = options.recorder.tracing == TRACING_CALLS;
	struct session *session = NULL;
	struct target *target = NULL;
	struct output *stats = NULL;
	int status, command_status;
	struct destinations *destinations =
		(is_trace ? destinations__open_for_calls : destinations__open)(run->paths, run->format, &status);

	if (!destinations)
		return status;
	status = EXIT_FAILED;
	if (run->stats && !(stats = output__open(run->stats)))
		goto out;
	if (stats && destinations__refuse_clash(destinations, stats)) {
		status = EXIT_WRONG_CALL;
		goto out;
	}
	target = target__open(&run->session.target,
			      destinations__use_stdout(destinations) || (stats && output__is_stdout(stats)));
	options.writes_files = destinations__have_files(destinations) || (stats && output__is_file(stats));
	options.keep_timeline = destinations__need_timeline(destinations);
	if (is_trace && options.keep_timeline)
		options.recorder.tracing = TRACING_TIMELINE;
	if (!target || !(session = session__open(target, &options)))
		goto out;
	if (is_trace)
		message("tracing %s; Ctrl-C stops and writes the result", target__description(target));
	else if (options.recorder.mode == MODE_OFF_CPU)
		message("sampling the waits of %s; Ctrl-C stops and writes the profile", target__description(target));
	else
		message("sampling %s at %u Hz; Ctrl-C stops and writes the profile", target__description(target),
			options.rate_hz);
	if (session__run(session, run->session.duration_ns))
		goto out;
	/* A process that krait attached to and saw end may be a job, of whose run it has seen nearly all. */
	if (!session->signal && target__has_ended(target))
		session->profile->coverage = target__is_command(target) ? COVERS_RUNS : COVERS_UNKNOWN;
	status = write_results(session, destinations, stats);
	command_status = session__finish_target(session);
	if (command_status)
		status = command_status;
out:
	session__free(session);
	target__close(target);
	output__free(stats);
	destinations__free(destinations);
	return status;
}
