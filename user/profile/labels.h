/* SPDX-License-Identifier: MIT */
/* The labels that the agent gives each sample. They are a stored format. One without a value is left out. */
#pragma once

#define LABEL_HOST "host"
#define LABEL_SERVICE "service"
#define LABEL_PID "pid"
#define LABEL_THREAD "thread"
#define LABEL_TID "tid"
#define LABEL_PYTHON_VERSION "python_version"
#define LABEL_CONTAINER_ID "container_id"
#define LABEL_SYSTEMD_UNIT "systemd_unit"
#define LABEL_POD_UID "pod_uid"

/* `record` gives these two as well. The first is only on samples that hold the GIL, and the second not in cpu mode. */
#define LABEL_GIL "gil"
#define LABEL_STATE "state"

#define GIL_HELD "held"
