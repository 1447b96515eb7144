/* SPDX-License-Identifier: MIT */
/* Tells a Python that will not run krait's sitecustomize from one that has yet to, or that ends before it would. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* By its options and environment. `python_path` is the one that krait gave the command. */
bool bypass__is_evident(pid_t pid, const char *python_path);
