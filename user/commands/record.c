/* SPDX-License-Identifier: MIT */
#include "commands/commands.h"
#include "output/destinations.h"
#include "session/summary.h"
#include "session/trace_summary.h"
#include "util/error.h"
#include "util/message.h"

static bool prepare(struct request *request, GError **error)
{
	return !request->session.recorder.arm || request->session.recorder.tracing ||
	       error__set(error, "add --cython-events, or drop it", "--arm does nothing for plain sampling");
}

static bool write_samples(const struct session *session, struct destinations *destinations,
			  G_GNUC_UNUSED GError **error)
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

/* A table on stdout can be long, so in that case the summary is printed after it. */
static bool write_calls(const struct session *session, struct destinations *destinations, G_GNUC_UNUSED GError **error)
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

static int write_results(const struct session *session, struct destinations *destinations, struct output *stats,
			 GError **error)
{
	bool failed = stats && output__write(stats, summary__write_stats, session);
	bool is_written = (session->profile->calls ? write_calls : write_samples)(session, destinations, error);

	return is_written && !failed ? EXIT_OK : EXIT_FAILED;
}

int record__run(const struct request *request, GError **error)
{
	struct session_options options = request->session;
	bool is_trace = options.recorder.tracing == TRACING_CALLS;
	struct session *session = NULL;
	struct target *target = NULL;
	struct output *stats = NULL;
	int status;
	struct destinations *destinations = (is_trace ? destinations__open_for_calls
						      : destinations__open)(request->outputs, request->format, &status);

	if (!destinations)
		return status;
	status = EXIT_FAILED;
	if (request->stats_path && !(stats = output__open(request->stats_path)))
		goto out;
	if (stats && destinations__refuse_clash(destinations, stats)) {
		status = EXIT_WRONG_CALL;
		goto out;
	}
	target = target__open(&request->target,
			      destinations__use_stdout(destinations) || (stats && output__is_stdout(stats)));
	options.show_progress = true;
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
	if (session__run(session, request->duration_ns))
		goto out;
	/* If krait attached to a process and saw it exit, it cannot know whether it saw nearly all of a job or a part.
	 */
	if (!session->signal && target__has_ended(target))
		session->profile->coverage = target__is_command(target) ? COVERS_RUNS : COVERS_UNKNOWN;
	status = write_results(session, destinations, stats, error);
	status = session__finish_target(session) ?: status;
out:
	session__free(session);
	target__close(target);
	output__free(stats);
	destinations__free(destinations);
	return status;
}

const struct command record_command = {
	.name = "record",
	.id = FOR_RECORD,
	.summary = "sample Python processes, and write a profile",
	.synopsis = "[OPTION]... [TARGET]",
	.description = "Samples what Python processes spend CPU on, and writes a profile.\n",
	.examples = "  sudo krait record -d 10                       the whole host, as a flame graph\n"
		    "  sudo krait record -p 1234 -d 30s -o app.pb.gz one service and its workers, for pprof\n"
		    "  sudo krait record -F 999 -- python3 job.py    a program from start to end\n"
		    "  sudo krait record -p 1234 --mode wall --by thread   where each thread's time goes, waiting too\n"
		    "  sudo krait record -d 5 -o - -f text | head    the top functions\n",
	.prepare = prepare,
	.run = record__run,
};
