/* SPDX-License-Identifier: MIT */
#include "unit.h"

#include "proc/service.h"
#include "source/bpf/kernel_version.h"

static bool freezes(const char *release, const char *build, const char *signature)
{
	return kernel_version__can_freeze(kernel_version__parse(release, build, signature));
}

TEST(the_kernels_that_freeze)
{
	static const char *const unsafe[] = {"5.19.17", "6.0.0", "6.1.35", "6.2.16-arch1", "6.3.9"};
	static const char *const safe[] = {"5.14.0-503.el9", "6.1.36", "6.3.10", "6.4.0", "6.12.0", "7.0.0-rc1"};

	for (size_t i = 0; i < G_N_ELEMENTS(unsafe); i++)
		assert_true(freezes(unsafe[i], NULL, NULL));
	for (size_t i = 0; i < G_N_ELEMENTS(safe); i++)
		assert_false(freezes(safe[i], NULL, NULL));
}

TEST(distributions_have_the_upstream_version_elsewhere)
{
	assert_true(freezes("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", NULL));
	assert_false(freezes("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)", NULL));
	assert_false(freezes("6.1.0-1036-oem", "#36-Ubuntu SMP", "Ubuntu 6.1.0-1036.36-oem 6.1.69"));
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static char *container_of(const char *cgroups)
{
	struct service service = service__from_cgroups(cgroups);
	char *container = g_steal_pointer(&service.container);

	service__clear(&service);
	return container;
}

TEST(container_ids)
{
	assert_text(container_of("0::/system.slice/docker-" ID ".scope\n"), ID);
	assert_text(container_of("4:cpu:/docker/" ID "\n0::/\n"), ID);
	assert_text(container_of("0::/kubepods/pod1234abcd_12ab/cri-containerd-" ID ".scope\n"), ID);
	assert_null(container_of("0::/user.slice/session-1.scope\n"));
	assert_null(container_of("0::/" ID "00\n"));
}
