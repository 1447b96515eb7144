/* SPDX-License-Identifier: MIT */
/* The input is the agent's configuration file. It goes through `krait agent --config`, up to the request to run. */
#include <stdlib.h>

#include "../invariants/faults.h"
#include "commands/commands.h"
#include "fuzz.h"
#include "util/clock.h"
#include "util/error.h"

/* This stands in for push__check(), which would open the files that the input names. */
bool __wrap_push__check(G_GNUC_UNUSED const struct push_options *options, G_GNUC_UNUSED GError **error)
{
	return true;
}

static void check_request(const struct request *request)
{
	const struct agent_options *agent = &request->agent;
	const GArray *pids = request->target.pids;

	check(agent->interval_ns >= 100 * NS_PER_MS && agent->interval_ns <= 3600 * NS_PER_SECOND);
	check(agent->store.keep_ns && agent->store.max_bytes && (!agent->store.path || *agent->store.path));
	check(request->session.rate_hz && request->session.mode);
	check(!pids->len || !request->target.cgroup);
	for (unsigned i = 0; i < pids->len; i++)
		check(g_array_index(pids, pid_t, i) > 0);
	for (unsigned i = 0; i < request->labels->len; i++) {
		const struct label *label = &g_array_index(request->labels, struct label, i);

		check(*label->key && *label->value);
		check_sound(faults__of_text(label->key) ?: faults__of_text(label->value));
	}
}

static void check_message(const char *said)
{
	g_autofree char *one_line = g_strdelimit(g_strdup(said), "\n", ' ');

	check(g_str_has_prefix(said, "krait: "));
	check_sound(faults__of_text(one_line));
}

void target__run(struct byte_reader input)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fuzz__file(input.next, fuzz__left(&input)));
	char *arguments[] = {"agent", "--config", path, NULL};
	struct request *request = request__new(&agent_command);
	g_autoptr(GError) error = NULL;

	if (request__parse(request, G_N_ELEMENTS(arguments) - 1, arguments, &error)) {
		check_request(request);
	} else {
		if (error)
			error__print(error);
		check_message(fuzz__messages());
	}
	request__free(request);
}

void target__prepare(void)
{
	static const char utf16[] = "\xff\xfe"
				    "d\0i\0r\0=\0a\0\r\0\n\0";

	/* KRAIT_* variables would override the file. */
	clearenv();
	fuzz__seed_texts((const char *const[]){
		"dir = /a # note\nkeep = 1d12h\nmax-size = 1.5GiB\ninterval = 500ms\nduration = 10\n",
		"\xef\xbb\xbflisten = [::1]:7071\r\nLABEL = 'env=a # b'\r\nlabel\xc2\xa0= \"k=v\"\rhostname = h\n",
		"listen = 7071\npid = 1,2\nby = pid,thread,container\nmode = off-cpu\nfrequency = 19\ngil = on\n",
		"otlp = http://a\notlp_token_file = t\notlp-basic-auth-file = b\npush-timeout = 2s\ntenant = t\n",
		"pyroscope = http://a\npyroscope-token-file = t\npyroscope-basic-auth-file = b\nca-file = c\n",
		"listen = :0\ncgroup = /a\nno-native = 1\nall-frames = off\nno-lines = true\n",
		"listen = 10.0.0.5:1\nmax-dwarf = 4M\npush-request-size = 1024\npush-queue-size = 1 T\n",
		NULL,
	});
	fuzz__seed(utf16, sizeof(utf16) - 1);
}
