/* SPDX-License-Identifier: MIT */
#include "source/bpf/host.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/descriptors.h"
#include "os/privileges.h"
#include "proc/procfs.h"
#include "source/bpf/kernel_version.h"
#include "source/bpf/ticks.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

/* This covers BPF's maps, programs and links, and the files of one interpreter. Each CPU takes one more. */
#define DESCRIPTORS_TO_START 84

#define finding(remedy_text, ...) ((struct finding){.text = g_strdup_printf(__VA_ARGS__), .remedy = (remedy_text)})

static char *read_line(const char *path)
{
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

/* This runs first, since any other check would mistake a lack of descriptors for a lack of what it looks for. */
static struct finding check_descriptors(void)
{
	uint64_t needed = descriptors__limit_for(DESCRIPTORS_TO_START + (unsigned)sysconf(_SC_NPROCESSORS_CONF));
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max < needed)
		return finding("raise `ulimit -Hn`, or LimitNOFILE in a systemd unit",
			       "the limit of %lu open files is too low: krait needs %lu or more", limit.rlim_max,
			       needed);
	return finding(NULL, "may open %lu files", limit.rlim_max);
}

static struct finding check_proc(void)
{
	if (!procfs__is_ours())
		return finding("mount one for it, as `unshare --pid --fork --mount-proc` does",
			       "/proc does not belong to krait's pid namespace");
	return finding(NULL, "/proc belongs to this pid namespace");
}

static struct finding check_privileges(void)
{
	g_autofree char *uid_map = read_line("/proc/self/uid_map");
	bool bpf = privileges__have(CAP_BPF) || privileges__have(CAP_SYS_ADMIN);
	bool perfmon = privileges__have(CAP_PERFMON) || privileges__have(CAP_SYS_ADMIN);

	if (!bpf || !perfmon)
		return finding("run with sudo, or see `krait doctor`", "cannot load BPF programs: missing %s",
			       bpf       ? "CAP_PERFMON"
			       : perfmon ? "CAP_BPF"
					 : "CAP_BPF and CAP_PERFMON");
	/* Only the initial user namespace maps every uid. */
	if (uid_map && !g_str_has_suffix(uid_map, " 4294967295"))
		return finding("run krait as the host's root, outside any rootless container",
			       "cannot load BPF programs: capabilities inside a user namespace do not allow it");
	return finding(NULL, "may load BPF programs and open perf events%s",
		       privileges__have(CAP_SYS_PTRACE)
			       ? ""
			       : "; without CAP_SYS_PTRACE, only this user's interpreters are recognised");
}

static struct finding check_kernel(void)
{
	g_autofree char *release = read_line("/proc/sys/kernel/osrelease");
	g_autofree char *build = read_line("/proc/sys/kernel/version");
	g_autofree char *signature = read_line("/proc/version_signature");
	struct kernel_version version = kernel_version__parse(release ? release : "", build, signature);

	if (kernel_version__can_freeze(version))
		return finding("upgrade to 6.1.36, 6.3.10, 6.4 or later; if this kernel has commit d319f344561d, pass "
			       "--allow-unsafe-kernel",
			       "Linux %u.%u.%u can freeze when a BPF program reads a process's memory", version.major,
			       version.minor, version.patch);
	return finding(NULL, "Linux %u.%u.%u is not one that is known to freeze", version.major, version.minor,
		       version.patch);
}

static struct finding check_btf(void)
{
	if (access(BTF_PATH, R_OK))
		return finding("use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and have /sys mounted",
			       "the kernel's BTF type information is missing: " BTF_PATH ": %s", strerror(errno));
	return finding(NULL, BTF_PATH " is there");
}

static struct finding check_bpf(void)
{
	/* No kernel has this command, so any other error shows that the system call itself got through. */
	if (syscall(SYS_bpf, -1, NULL, 0, NULL, 0) < 0 && (errno == ENOSYS || errno == EPERM || errno == EACCES))
		return finding(
			"use a kernel with CONFIG_BPF_SYSCALL=y; in a container, allow bpf in its seccomp profile",
			"the bpf() system call is not available: %s", strerror(errno));
	return finding(NULL, "the bpf() system call is available");
}

static struct finding check_lockdown(void)
{
	g_autofree char *mode = read_line("/sys/kernel/security/lockdown");

	/* securityfs may not be mounted, but lockdown also takes this helper away. */
	if ((mode && strstr(mode, "[confidentiality]")) ||
	    (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_probe_read_user, NULL) == 1 &&
	     libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_probe_read_kernel, NULL) == 0))
		return finding("boot with lockdown=integrity, which allows that",
			       "kernel lockdown (confidentiality) forbids BPF programs to read kernel memory");
	return finding(NULL, "kernel lockdown does not forbid tracing");
}

static struct finding check_features(void)
{
	struct btf *types = btf__parse(BTF_PATH, NULL);
	const char *missing = NULL;

	if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) != 1)
		missing = "BPF programs on perf events (CONFIG_BPF_EVENTS)";
	else if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, NULL) != 1)
		missing = "BPF ring buffers";
	else if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_TASK_STORAGE, NULL) != 1)
		missing = "BPF task storage";
	else if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, NULL) != 1)
		missing = "bpf_loop()";
	else if (!types)
		missing = "BTF that this libbpf can parse";
	else if (btf__find_by_name_kind(types, "maple_tree", BTF_KIND_STRUCT) < 0)
		missing = "the maple tree of mappings";
	else if (btf__find_by_name_kind(types, "btf_trace_sched_process_fork", BTF_KIND_TYPEDEF) < 0)
		missing = "BPF tracepoints (CONFIG_BPF_EVENTS)";
	btf__free(types);
	if (missing)
		return finding("krait needs Linux 6.1.36 or later; upgrade the kernel", "the kernel lacks %s", missing);
	return finding(NULL, "ring buffers, task storage, bpf_loop() and BPF tracepoints are there");
}

static struct finding check_perf_events(void)
{
	if (!ticks__probe())
		return finding(
			"use a kernel with CONFIG_PERF_EVENTS=y; in a container, allow perf_event_open in its seccomp "
			"profile; with Debian's kernel.perf_event_paranoid=3, add CAP_SYS_ADMIN",
			"cannot open a CPU clock with perf_event_open(): %s", strerror(errno));
	return finding(NULL, "CPU clocks can be sampled, at up to %u Hz", source__max_rate());
}

const struct host_check host_checks[] = {
	{"open files", check_descriptors, CHECK_BEFORE_LOADING, true},
	{"proc", check_proc, CHECK_BEFORE_LOADING, false},
	{"privileges", check_privileges, CHECK_BEFORE_LOADING, true},
	{"kernel", check_kernel, CHECK_UNLESS_OVERRIDDEN, false},
	{"btf", check_btf, CHECK_BEFORE_LOADING, true},
	{"bpf", check_bpf, CHECK_BEFORE_LOADING, true},
	{"lockdown", check_lockdown, CHECK_TO_EXPLAIN, true},
	{"features", check_features, CHECK_TO_EXPLAIN, false},
	{"perf events", check_perf_events, CHECK_TO_EXPLAIN_TICKS, false},
	{0},
};

bool host__check(enum check_timing timing, GError **error)
{
	libbpf_set_print(NULL);
	for (const struct host_check *check = host_checks; check->name; check++) {
		struct finding found = check->timing == timing ? check->run() : (struct finding){0};
		g_autofree char *text = found.text;

		if (found.remedy)
			return error__set(error, found.remedy, "%s", text);
	}
	return true;
}
