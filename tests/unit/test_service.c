/* SPDX-License-Identifier: MIT */
#include "proc/procfs.h"
#include "proc/service.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "1b2c3d4e-0a1b-4c5d-8e9f-0123456789ab"

static void check(const char *cgroups, const char *name, const char *unit, const char *container, const char *pod)
{
	struct service service = service__from_cgroups(cgroups);

	assert_string_equal(service.name ? service.name : "", name);
	assert_string_equal(service.unit ? service.unit : "", unit);
	assert_string_equal(service.container ? service.container : "", container);
	assert_string_equal(service.pod ? service.pod : "", pod);
	service__clear(&service);
}

TEST(a_unit_names_the_service_only_if_it_runs_the_program_itself)
{
	check("0::/system.slice/shop.service\n", "shop.service", "shop.service", "", "");
	check("0::/system.slice/shop.service/workers\n", "shop.service", "shop.service", "", "");
	check("1:name=systemd:/system.slice/shop.service\n0::/\n", "shop.service", "shop.service", "", "");
	check("0::/user.slice/user-1000.slice/user@1000.service/app.slice/bot.service\n", "bot.service", "bot.service",
	      "", "");
	check("0::/user.slice/user-1000.slice/user@1000.service/x\n", "", "user@1000.service", "", "");
	check("0::/user.slice/user-1000.slice/session-3.scope\n", "", "session-3.scope", "", "");
	check("0::/system.slice/containerd.service/" ID "\n", "", "containerd.service", ID, "");
	check("2:cpu:/other.service\n0::/a.service/b.scope/c\n", "", "b.scope", "", "");
	check("1:name=systemd:/\n0::/shop.service\n", "", "", "", "");
	check("0::/shop.services\n", "", "", "", "");
	check("0::/\n", "", "", "", "");
	check("", "", "", "", "");
}

TEST(pods_are_found_under_both_cgroup_drivers)
{
	check("0::/kubepods/burstable/pod" POD "/" ID "\n", "", "", ID, POD);
	check("0::/../../kubepods.slice/kubepods-pod1b2c3d4e_0a1b_4c5d_8e9f_0123456789ab.slice/crio-" ID ".scope\n", "",
	      "crio-" ID ".scope", ID, POD);
	check("0::/kubepods/pod0123456789abcdef0123456789abcdef/" ID "\n", "", "", ID,
	      "0123456789abcdef0123456789abcdef");
	check("0::/tripod" POD "\n", "", "", "", "");
}

TEST(a_variable_is_found_by_its_whole_name_unless_it_is_empty)
{
	static const char named[] = "X_OTEL_SERVICE_NAME=no\0OTEL_SERVICE_NAME=cart\0SECRET=1";
	static const char empty[] = "OTEL_SERVICE_NAME=\0SECRET=1";

	assert_null(procfs__find_variable(empty, sizeof(empty), "OTEL_SERVICE_NAME"));
	assert_text(procfs__find_variable(named, sizeof(named), "OTEL_SERVICE_NAME"), "cart");
}
