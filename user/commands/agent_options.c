/* SPDX-License-Identifier: MIT */
#include "commands/agent_options.h"

#include <string.h>

#include "agent/common_labels.h"
#include "push/address.h"
#include "util/clock.h"
#include "util/message.h"

#define DEFAULT_AGENT_RATE_HZ 19
#define DEFAULT_INTERVAL_NS (10 * NS_PER_SECOND)
#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define MAX_INTERVAL_NS (3600 * NS_PER_SECOND)
#define DEFAULT_KEEP_NS (NS_PER_SECOND * 3600 * 24 * 7)
#define DEFAULT_MAX_DWARF_BYTES (UINT64_C(4) << 20)
#define DEFAULT_MAX_BYTES (UINT64_C(1) << 30)

enum {
	OPTION_CONFIG = FIRST_OWN_OPTION,
	OPTION_INTERVAL,
	OPTION_LABEL,
	OPTION_HOSTNAME,
	OPTION_DIR,
	OPTION_KEEP,
	OPTION_MAX_SIZE,
	OPTION_LISTEN,
	OPTION_TOKEN_FILE,
	OPTION_PYROSCOPE,
	OPTION_PYROSCOPE_TOKEN_FILE,
	OPTION_PYROSCOPE_BASIC_AUTH_FILE,
	OPTION_OTLP,
	OPTION_OTLP_TOKEN_FILE,
	OPTION_OTLP_BASIC_AUTH_FILE,
	OPTION_TENANT,
	OPTION_CA_FILE,
	OPTION_PUSH_TIMEOUT,
	OPTION_PUSH_REQUEST_SIZE,
	OPTION_PUSH_QUEUE_SIZE,
};

/* Also the keys of the file, and the names of the variables. */
static const struct option long_options[] = {
	SESSION_LONG_OPTIONS,
	SAMPLING_LONG_OPTIONS,
	{"config", required_argument, NULL, OPTION_CONFIG},
	{"interval", required_argument, NULL, OPTION_INTERVAL},
	{"label", required_argument, NULL, OPTION_LABEL},
	{"hostname", required_argument, NULL, OPTION_HOSTNAME},
	{"dir", required_argument, NULL, OPTION_DIR},
	{"keep", required_argument, NULL, OPTION_KEEP},
	{"max-size", required_argument, NULL, OPTION_MAX_SIZE},
	{"listen", required_argument, NULL, OPTION_LISTEN},
	{"token-file", required_argument, NULL, OPTION_TOKEN_FILE},
	{"pyroscope", required_argument, NULL, OPTION_PYROSCOPE},
	{"pyroscope-token-file", required_argument, NULL, OPTION_PYROSCOPE_TOKEN_FILE},
	{"pyroscope-basic-auth-file", required_argument, NULL, OPTION_PYROSCOPE_BASIC_AUTH_FILE},
	{"otlp", required_argument, NULL, OPTION_OTLP},
	{"otlp-token-file", required_argument, NULL, OPTION_OTLP_TOKEN_FILE},
	{"otlp-basic-auth-file", required_argument, NULL, OPTION_OTLP_BASIC_AUTH_FILE},
	{"tenant", required_argument, NULL, OPTION_TENANT},
	{"ca-file", required_argument, NULL, OPTION_CA_FILE},
	{"push-timeout", required_argument, NULL, OPTION_PUSH_TIMEOUT},
	{"push-request-size", required_argument, NULL, OPTION_PUSH_REQUEST_SIZE},
	{"push-queue-size", required_argument, NULL, OPTION_PUSH_QUEUE_SIZE},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static const int repeatable[] = {'p', OPTION_BY, OPTION_LABEL, 0};
static const int command_line_only[] = {OPTION_CONFIG, 'h', 0};

static int parse_interval(const char *text, uint64_t *ns)
{
	if (options__parse_duration("--interval", text, ns))
		return -1;
	if (*ns < MIN_INTERVAL_NS || *ns > MAX_INTERVAL_NS)
		return fail("give a time from 100ms to 1h", "--interval %s is out of range", text);
	return 0;
}

/* Whoever writes 7 means days, and 7 seconds would delete them. */
static int parse_keep(const char *text, uint64_t *ns)
{
	if (!text[strspn(text, "0123456789.")])
		return fail("give one such as 7d or 12h", "--keep %s has no unit", text);
	return options__parse_duration("--keep", text, ns);
}

/* Returns NULL unless the option's value is simply kept. */
static char **text_of(struct push_options *push, int option)
{
	struct receiver_options *pyroscope = &push->receivers[RECEIVER_PYROSCOPE],
				*otlp = &push->receivers[RECEIVER_OTLP];

	switch (option) {
	case OPTION_PYROSCOPE:
		return &pyroscope->url;
	case OPTION_PYROSCOPE_TOKEN_FILE:
		return &pyroscope->token_file;
	case OPTION_PYROSCOPE_BASIC_AUTH_FILE:
		return &pyroscope->basic_auth_file;
	case OPTION_OTLP:
		return &otlp->url;
	case OPTION_OTLP_TOKEN_FILE:
		return &otlp->token_file;
	case OPTION_OTLP_BASIC_AUTH_FILE:
		return &otlp->basic_auth_file;
	case OPTION_TENANT:
		return &push->tenant;
	case OPTION_CA_FILE:
		return &push->ca_file;
	default:
		return NULL;
	}
}

static int apply(struct agent_request *request, const struct option *option, char *value)
{
	struct agent_options *agent = &request->agent;
	char **text = text_of(&agent->push, option->val);

	if (option->has_arg && !*value)
		return fail("give it one, or leave it out", "--%s has an empty value", option->name);
	if (text) {
		*text = value;
		return 0;
	}
	switch (option->val) {
	case OPTION_INTERVAL:
		return parse_interval(value, &agent->interval_ns);
	case OPTION_LABEL:
		return common_labels__set(request->labels, value);
	case OPTION_HOSTNAME:
		return common_labels__set_host(request->labels, value);
	case OPTION_DIR:
		agent->store.path = value;
		return 0;
	case OPTION_KEEP:
		return parse_keep(value, &agent->store.keep_ns);
	case OPTION_MAX_SIZE:
		return options__parse_size("--max-size", value, &agent->store.max_bytes);
	case OPTION_LISTEN:
		return listener__parse(value, &agent->listen);
	case OPTION_TOKEN_FILE:
		agent->token_file = value;
		return 0;
	case OPTION_PUSH_TIMEOUT:
		return options__parse_duration("--push-timeout", value, &agent->push.timeout_ns);
	case OPTION_PUSH_REQUEST_SIZE:
		return options__parse_size("--push-request-size", value, &agent->push.request_bytes);
	case OPTION_PUSH_QUEUE_SIZE:
		return options__parse_size("--push-queue-size", value, &agent->push.queue_bytes);
	default:
		return session_request__apply(&request->session, option->val, value);
	}
}

static bool is_target(const struct setting *setting)
{
	return setting->option->val == 'p' || setting->option->val == OPTION_CGROUP;
}

/* A target overrides targets of every kind. Labels override each other by key, as they are applied. */
static bool is_overridden(const struct agent_request *request, const struct setting *setting)
{
	const GArray *settings = request->config.settings;

	if (setting->option->val == OPTION_LABEL)
		return false;
	if (is_target(setting) && setting->source != FROM_COMMAND_LINE && request->session.target.command)
		return true;
	for (unsigned i = 0; setting->source != FROM_COMMAND_LINE && i < settings->len; i++) {
		const struct setting *other = &g_array_index(settings, struct setting, i);

		if (other->source > setting->source &&
		    (other->option == setting->option || (is_target(other) && is_target(setting))))
			return true;
	}
	return false;
}

static int apply_all(struct agent_request *request, enum setting_source source)
{
	for (unsigned i = 0; i < request->config.settings->len; i++) {
		const struct setting *setting = &g_array_index(request->config.settings, struct setting, i);

		if (setting->source != source || setting->is_off || is_overridden(request, setting))
			continue;
		if (apply(request, setting->option, setting->value))
			return setting->origin ? fail(NULL, "that value is from %s", setting->origin) : -1;
	}
	return 0;
}

struct arguments {
	struct agent_request *request;
	const char *file;
};

static int collect(void *context, int option, const char *value)
{
	struct arguments *arguments = context;

	if (option == OPTION_WRONG)
		return -1;
	if (option == OPTION_CONFIG && (arguments->file || !*value))
		return fail("name one file", "--config needs exactly one path");
	if (option == OPTION_CONFIG)
		arguments->file = value;
	else if (option == 'h')
		arguments->request->help = true;
	else
		config__add_argument(&arguments->request->config, option, value);
	if (option == OPTION_PYROSCOPE || option == OPTION_OTLP)
		address__blot_out((char *)value);
	return 0;
}

static int check(struct agent_request *request)
{
	struct agent_options *agent = &request->agent;
	bool has_somewhere = agent->store.path || agent->listen.any.sa_family;

	for (enum receiver receiver = 0; receiver < RECEIVER_COUNT; receiver++)
		has_somewhere |= agent->push.receivers[receiver].url != NULL;
	if (!has_somewhere)
		return fail("give at least one of --dir, --listen, --pyroscope and --otlp",
			    "the agent has nowhere to put its profiles");
	if (agent->token_file && !agent->listen.any.sa_family)
		return fail("give --listen too; for sending, there are --pyroscope-token-file and --otlp-token-file",
			    "--token-file is for clients of --listen, which is not set");
	if (!agent->store.path &&
	    (agent->store.keep_ns != DEFAULT_KEEP_NS || agent->store.max_bytes != DEFAULT_MAX_BYTES))
		message("--keep and --max-size have no effect without --dir");
	if (agent->store.path)
		agent->push.queue_directory = g_build_filename(agent->store.path, "queue", NULL);
	request->session.options.writes_files = agent->store.path;
	return session_request__check(&request->session) ? -1 : push__check(&agent->push);
}

int agent_request__parse(struct agent_request *request, int argc, char **argv)
{
	struct arguments arguments = {.request = request};

	*request = (struct agent_request){
		.session = {.target.pids = g_array_new(FALSE, FALSE, sizeof(pid_t)),
			    .options = {.rate_hz = DEFAULT_AGENT_RATE_HZ,
					.recorder.max_dwarf_bytes = DEFAULT_MAX_DWARF_BYTES}},
		.agent = {.interval_ns = DEFAULT_INTERVAL_NS,
			  .store = {.keep_ns = DEFAULT_KEEP_NS, .max_bytes = DEFAULT_MAX_BYTES}},
		.labels = common_labels__new(),
		.config = {.options = long_options, .repeatable = repeatable, .command_line_only = command_line_only},
	};
	request->session.options.recorder.labels = request->labels;
	config__init(&request->config);
	if (session_request__parse(&request->session, argc, argv, SESSION_SHORT_OPTIONS SAMPLING_SHORT_OPTIONS "h",
				   long_options, collect, &arguments))
		return -1;
	if (request->help)
		return 0;
	if (!arguments.file)
		arguments.file = g_getenv("KRAIT_CONFIG");
	if (arguments.file && *arguments.file && config__read_file(&request->config, arguments.file))
		return -1;
	if (config__read_environment(&request->config) || apply_all(request, FROM_FILE) ||
	    apply_all(request, FROM_ENVIRONMENT) || apply_all(request, FROM_COMMAND_LINE))
		return -1;
	request->agent.host = common_labels__host(request->labels);
	return check(request);
}

void agent_request__clear(struct agent_request *request)
{
	g_array_unref(request->session.target.pids);
	g_array_unref(request->labels);
	g_free(request->agent.push.queue_directory);
	config__clear(&request->config);
}
