/* SPDX-License-Identifier: MIT */
#include "proc/service.h"

#include <glib.h>
#include <string.h>

#include "proc/procfs.h"
#include "util/text.h"

/* Returns the cgroup's path in systemd's v1 hierarchy if there is one, and otherwise in the v2 hierarchy. */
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

/* Docker, containerd, CRI-O and Podman all put the id into the path in hex. The last one is the innermost. */
static char *container_of(const char *cgroups)
{
	const char *found = NULL;

	for (const char *next = cgroups; *next;) {
		size_t digits = strspn(next, "0123456789abcdef");

		if (digits == CONTAINER_ID_DIGITS)
			found = next;
		next += digits ?: 1;
	}
	return g_strndup(found, CONTAINER_ID_DIGITS);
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
	struct service service = {.unit = unit_of(cgroups), .container = container_of(cgroups), .pod = pod_of(cgroups)};

	/* The unit of a container runtime or of a user's session runs unrelated programs, so it is no service. */
	if (service.unit && !service.container && g_str_has_suffix(service.unit, ".service") &&
	    !g_str_has_prefix(service.unit, "user@"))
		service.name = g_strdup(service.unit);
	return service;
}

bool service__of(pid_t pid, bool read_environment, struct service *service)
{
	g_autofree char *cgroups = procfs__read(pid, "cgroup", NULL);
	g_autofree char *name = read_environment ? procfs__getenv(pid, "OTEL_SERVICE_NAME") : NULL;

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
