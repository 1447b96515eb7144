/* SPDX-License-Identifier: MIT */
#include "proc/service.h"

#include <string.h>

#include "proc/procfs.h"
#include "util/text.h"

#define MAX_SERVICE_NAME_BYTES 256

enum part {
	UNIT,
	CONTAINER,
	POD,
	PARTS
};

/* The first group of each is the result. A greedy start makes it the last match, which is the innermost. */
static const char *const patterns[PARTS] = {
	[UNIT] = "^\n?[^\n]*/([^/\n]*\\.(service|scope))(?![^/\n])",
	/* Docker, containerd, CRI-O and Podman all put the id into the path in hex. */
	[CONTAINER] = "(?s)^.*(?<![0-9a-f])([0-9a-f]{" G_STRINGIFY(CONTAINER_ID_DIGITS) "})(?![0-9a-f])",
	/* The kubelet writes "pod" and the uid, with underscores under systemd. A static pod's uid is a hash. */
	[POD] = "[/-]pod([0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})([./\n]|$)",
};

static char *find(enum part part, const char *text)
{
	static GRegex *compiled[PARTS];
	g_autoptr(GMatchInfo) match = NULL;

	if (!compiled[part])
		compiled[part] = g_regex_new(patterns[part], G_REGEX_RAW, 0, NULL);
	return g_regex_match(compiled[part], text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

struct service service__from_cgroups(const char *cgroups)
{
	/* systemd's own v1 hierarchy has the units if it exists, and otherwise the v2 hierarchy, whose number is 0. */
	const char *line = strstr(cgroups, ":name=systemd:")
				   ?: g_str_has_prefix(cgroups, "0::") ? cgroups
								       : strstr(cgroups, "\n0::");
	g_autofree char *unit = find(UNIT, line ?: "");
	struct service service = {.unit = unit ? text__from_string(unit) : NULL,
				  .container = find(CONTAINER, cgroups),
				  .pod = find(POD, cgroups)};

	if (service.pod)
		g_strdelimit(service.pod, "_", '-');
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
	return (struct service){g_strdup(service->name), g_strdup(service->unit), g_strdup(service->container),
				g_strdup(service->pod)};
}

void service__clear(struct service *service)
{
	g_free(service->name);
	g_free(service->unit);
	g_free(service->container);
	g_free(service->pod);
	*service = (struct service){0};
}
