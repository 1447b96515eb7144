/* SPDX-License-Identifier: MIT */
#include "session/trace_summary.h"

#include "cython/events.h"
#include "format/format.h"
#include "session/summary.h"
#include "source/bpf/tracing.h"
#include "util/clock.h"
#include "util/message.h"

#define TOP_FUNCTIONS 10

static const enum counter warnings[] = {COUNT_events_lost,    COUNT_events_not_code,     COUNT_calls_untimed,
					COUNT_calls_unplaced, COUNT_processes_untracked, COUNT_descriptors_short,
					COUNT_reads_hung};

/* Cython itself leaves these. */
static const enum counter notes[] = {COUNT_calls_unfinished, COUNT_events_unmatched};

static const struct trace_errors *trace_errors_of(const struct session *session)
{
	return tracees__errors(recorder__tracees(session->recorder));
}

static bool has_calls(const struct session *session)
{
	return tracing__has_functions(session->capture);
}

void trace_summary__print(const struct session *session, bool with_functions)
{
	const unsigned long long *count = session->counters.of;
	g_autofree char *cost = calls_table__probe_cost(session->profile);

	fputc('\n', stderr);
	if (with_functions) {
		calls_table__write_top(session->profile, stderr, TOP_FUNCTIONS);
		fputc('\n', stderr);
	}
	fprintf(stderr, SUMMARY_HEADING "%llu in %.1f s, with probes in %llu Python process%s\n", "calls",
		count[COUNT_calls], seconds_of(session->profile->duration_ns), count[COUNT_processes_probed],
		count[COUNT_processes_probed] == 1 ? "" : "es");
	summary__print_counters(&session->counters, "note", notes, G_N_ELEMENTS(notes));
	summary__print_counters(&session->counters, "warning", warnings, G_N_ELEMENTS(warnings));
	/* The whole table has it in its heading. */
	if (with_functions)
		fprintf(stderr, SUMMARY_HEADING "%s\n", "probes", cost);
	trace_errors__tell(trace_errors_of(session), false);
}

/* `lead` says what is missing. */
static void explain_silence(const struct session *session, const char *lead)
{
	const unsigned long long *count = session->counters.of;
	bool is_command = target__is_command(session->target);
	bool has_error = trace_errors__tell(trace_errors_of(session),
					    !count[is_command ? COUNT_processes_armed : COUNT_processes_probed]);
	bool is_listening = !is_command && !session->options.recorder.arm;

	summary__print_counters(&session->counters, "warning", warnings, G_N_ELEMENTS(warnings));
	if (count[COUNT_events])
		fail("krait counts a call at its start: trace for longer, and see that the tool that has the events on "
		     "wants PY_START",
		     "%s: there were events, but none began a call of a code object", lead);
	else if (has_error && !count[COUNT_processes_armed])
		fail(NULL, "%s", lead);
	else if (!count[COUNT_processes_probed])
		fail("`krait ps` lists the Python processes", "%s: no Python 3.13 or later was found running", lead);
	else if (!libraries__any(recorder__libraries(session->recorder), events__are_fired_by))
		fail("build it with Cython 3.1 or later and the directive profile=True; or use `krait record`, which "
		     "needs neither",
		     "%s: no loaded module was built with profile=True", lead);
	else if (is_listening)
		fail("from 3.14 add --arm; or launch the program after --; or run cProfile in it",
		     "%s: nobody has armed the monitoring events, or no function with profile=True ran", lead);
	else
		fail("trace for longer, or while there is work", "%s: no function with profile=True began in %.1f s",
		     lead, seconds_of(session->profile->duration_ns));
}

void trace_summary__explain_empty(const struct session *session)
{
	if (has_calls(session))
		fail("a glob is tried on a function's name, its endings after a dot, and its file",
		     "--match fits none of the functions, which had %llu calls", session->counters.of[COUNT_calls]);
	else
		explain_silence(session, "no calls");
}

void trace_summary__warn(const struct session *session)
{
	if (!has_calls(session)) {
		explain_silence(session, "--cython-events added no frames");
		return;
	}
	summary__print_counters(&session->counters, "warning", warnings, G_N_ELEMENTS(warnings));
	trace_errors__tell(trace_errors_of(session), false);
}
