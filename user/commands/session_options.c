/* SPDX-License-Identifier: MIT */
#include "commands/session_options.h"

#include <string.h>

#include "util/message.h"

int session_request__apply(struct session_request *request, int option, const char *value)
{
	struct session_options *options = &request->options;

	switch (option) {
	case 'p':
		return options__parse_pids(value, request->target.pids);
	case OPTION_CGROUP:
		if (request->target.cgroup || !*value)
			return fail("name one cgroup; its subtree is included", "--cgroup needs exactly one path");
		request->target.cgroup = value;
		return 0;
	case 'd':
		return options__parse_duration("-d", value, &request->duration_ns);
	case 'F':
		return options__parse_rate(value, &options->rate_hz);
	case OPTION_BY:
		return options__parse_grouping(value, &options->recorder.grouping);
	case OPTION_NO_LINES:
		options->recorder.no_lines = true;
		return 0;
	case OPTION_NO_NATIVE:
		options->recorder.no_native = true;
		return 0;
	case OPTION_ALL_FRAMES:
		options->recorder.all_frames = true;
		return 0;
	case OPTION_MAX_DWARF:
		return options__parse_size("--max-dwarf", value, &options->recorder.max_dwarf_bytes);
	case OPTION_GIL:
		options->recorder.gil_only = true;
		return 0;
	case OPTION_MODE:
		return options__parse_mode(value, &options->recorder.mode);
	case OPTION_ALLOW_UNSAFE_KERNEL:
		options->allow_unsafe_kernel = true;
		return 0;
	default:
		return -1;
	}
}

int session_request__check(const struct session_request *request)
{
	const struct target_spec *target = &request->target;

	if (request->options.recorder.no_native && request->options.recorder.all_frames)
		return fail("give only one of them", "--no-native and --all-frames exclude each other");
	if (!!target->pids->len + !!target->cgroup + !!target->command > 1)
		return fail("give only one kind of target", "-p, --cgroup and a command exclude each other");
	return 0;
}

int session_request__parse(struct session_request *request, int argc, char **argv, const char *short_options,
			   const struct option *long_options, option_handler *apply, void *context)
{
	g_autofree char *example = g_strdup_printf("as in: krait %s -- python3 app.py", argv[0]);
	int option, after_options = optind;

	while ((option = options__next(argc, argv, short_options, long_options)) != -1) {
		if (apply(context, option, optarg))
			return -1;
		after_options = optind;
	}
	/* getopt has stepped over a "--" if it moved on without finding an option. */
	if (optind > after_options && optind == argc)
		return fail(example, "no command follows --");
	if (optind > after_options) {
		request->target.command = &argv[optind];
	} else if (optind < argc) {
		g_autofree char *argument = options__quotable(argv[optind]);

		return fail("put -- before a command, and -p before a pid", "unexpected argument '%s'", argument);
	}
	return session_request__check(request);
}
