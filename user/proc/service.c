/* SPDX-License-Identifier: MIT */
#include "proc/service.h"

#include <glib.h>
#include <string.h>

#include "proc/container.h"
#include "proc/environment.h"
#include "proc/procfs.h"
#include "util/text.h"

/* The path in systemd's own hierarchy where there is one, and else in the unified one. */
static char *path_of(const char *cgroups)
{
	g_auto(GStrv) lines = g_strsplit(cgroups, "\n", -1);
	const char *path = "";

	for (char **line = lines; *line; line++) {
		const char *named = strstr(*line, ":name=systemd:");

		if (named)
			return g_strdup(strchr(named + 1, ':') + 1);
		if (g_str_has_prefix(*line, "0::"))
			path = *line + strlen("0::");
	}
	return g_strdup(path);
}

static char *unit_of(const char *cgroups)
{
	g_autofree char *path = path_of(cgroups);
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	const char *innermost = NULL;

	for (char **part = parts; *part; part++) {
		if (g_str_has_suffix(*part, ".service") || g_str_has_suffix(*part, ".scope"))
			innermost = *part;
	}
	return innermost ? text__from_string(innermost) : NULL;
}

/* The kubelet writes "pod" and the uid, with underscores for dashes under systemd. A static pod's uid is a hash. */
static char *pod_of(const char *cgroups)
{
	static GRegex *pattern;
	g_autoptr(GMatchInfo) match = NULL;

	if (!pattern)
		pattern = g_regex_new("[/-]pod([0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})([./\n]|$)",
				      G_REGEX_RAW, 0, NULL);
	return g_regex_match(pattern, cgroups, 0, &match) ? g_strdelimit(g_match_info_fetch(match, 1), "_", '-') : NULL;
}

struct service service__from_cgroups(const char *cgroups)
{
	struct service service = {
		.unit = unit_of(cgroups), .container = container__id(cgroups), .pod = pod_of(cgroups)};

	/* A container's runtime and a user's session manager run programs that have nothing to do with each other. */
	if (service.unit && !service.container && g_str_has_suffix(service.unit, ".service") &&
	    !g_str_has_prefix(service.unit, "user@"))
		service.name = g_strdup(service.unit);
	return service;
}

bool service__of(pid_t pid, bool read_environment, struct service *service)
{
	g_autofree char *cgroups = procfs__read(pid, "cgroup", NULL);
	g_autofree char *name = read_environment ? environment__read(pid, "OTEL_SERVICE_NAME") : NULL;

	*service = service__from_cgroups(cgroups ? cgroups : "");
	if (name) {
		g_free(service->name);
		service->name = text__from_bytes(name, strnlen(name, MAX_SERVICE_NAME_BYTES));
	}
	return cgroups;
}

struct service service__copy(const struct service *service)
{
	return (struct service){.name = g_strdup(service->name),
				.unit = g_strdup(service->unit),
				.container = g_strdup(service->container),
				.pod = g_strdup(service->pod)};
}

void service__clear(struct service *service)
{
	g_free(service->name);
	g_free(service->unit);
	g_free(service->container);
	g_free(service->pod);
	*service = (struct service){0};
}
