/* SPDX-License-Identifier: MIT */
#include <stdio.h>

#include "commands/agent_options.h"
#include "commands/commands.h"
#include "util/message.h"

static const char usage[] =
	"usage: krait agent [OPTION]... [TARGET]\n"
	"\n"
	"Samples without a gap, and closes a window at every interval: a profile to keep, send or serve.\n"
	"\n" TARGET_USAGE "\n"
	"Where windows go (give at least one):\n"
	"  --dir DIR              a pprof file for each, which `krait report` reads\n"
	"  --listen [ADDR:]PORT   a page of flame graphs, /metrics, /healthz and /debug/pprof/profile;\n"
	"                         a bare port is on loopback, and 0 is any free one\n"
	"  --pyroscope URL        send them to Pyroscope\n"
	"  --otlp URL             send them to an OpenTelemetry Collector, by OTLP/HTTP\n"
	"\n"
	"Options:\n"
	"  --config FILE          options as lines of KEY = VALUE; --max-size is also KRAIT_MAX_SIZE, and so on\n"
	"  --interval TIME        the length of a window (default: 10s)\n"
	"  --keep TIME            delete older windows from DIR (default: 7d)\n"
	"  --max-size SIZE        delete the oldest to stay below this (default: 1G)\n"
	"  --token-file FILE      the token that clients of --listen must send (default: a random one,\n"
	"                         kept in DIR/krait-token, or without DIR in ~/.local/state/krait/krait-token)\n"
	"  --label KEY=VALUE      a label for every sample; repeatable\n"
	"  --hostname NAME        the label `host` (default: this host's name)\n"
	"  -F, --frequency HZ     samples per second and CPU (default: 19)\n"
	"  -d, --duration TIME    stop after this time (default: at SIGTERM, Ctrl-C or the target's exit)\n"
	"  --max-dwarf SIZE       no inlined frames or C lines from a file with more DWARF (default: 4M)\n"
	"  --mode, --gil, --by, --no-lines, --no-native, --all-frames, --allow-unsafe-kernel: as for `krait record`\n"
	"\n"
	"Sending:\n"
	"  --pyroscope-token-file FILE, --otlp-token-file FILE              a bearer token\n"
	"  --pyroscope-basic-auth-file FILE, --otlp-basic-auth-file FILE    USER:PASSWORD\n"
	"                         (or KRAIT_PYROSCOPE_TOKEN, KRAIT_OTLP_BASIC_AUTH and so on)\n"
	"  --tenant ID            sent as X-Scope-OrgID\n"
	"  --ca-file FILE         certificates to trust in place of the system's\n"
	"  --push-timeout TIME    for one request (default: 10s)\n"
	"  --push-request-size SIZE   the largest request, before compression (default: 1M)\n"
	"  --push-queue-size SIZE     what may wait for each receiver, in DIR or else in memory (default: 64M)\n"
	"\n"
	"Examples:\n"
	"  sudo krait agent --dir /var/lib/krait --listen 7071    a week of history, at the address that it prints\n"
	"  sudo krait agent --pyroscope http://pyroscope:4040 --label env=prod\n";

static int run(const struct agent_request *request)
{
	struct target *target = NULL;
	struct session *session = NULL;
	int status = EXIT_FAILED, command_status;
	struct agent *agent = agent__open(&request->agent);

	if (!agent || !(target = target__open(&request->session.target, false)) ||
	    !(session = session__open(target, &request->session.options)) || agent__start(agent, session))
		goto out;
	message("sampling %s at %u Hz; SIGTERM or Ctrl-C stops after the last window", target__description(target),
		request->session.options.rate_hz);
	if (target__release(target))
		goto out;
	status = agent__run(agent, request->session.duration_ns) ? EXIT_FAILED : EXIT_OK;
	command_status = session__finish_target(session);
	if (command_status)
		status = command_status;
out:
	agent__free(agent);
	session__free(session);
	target__close(target);
	return status;
}

int cmd_agent(int argc, char **argv)
{
	struct agent_request request;
	int status = EXIT_OK;

	if (agent_request__parse(&request, argc, argv))
		status = EXIT_WRONG_CALL;
	else if (request.help)
		fputs(usage, stdout);
	else
		status = run(&request);
	agent_request__clear(&request);
	return status;
}
