/* SPDX-License-Identifier: MIT */
/* Detects a Python that will never run krait's sitecustomize, as opposed to one that has not run it yet. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Judges by the process's options and environment. `python_path` is the PYTHONPATH that krait gave the command. */
bool bypass__is_evident(pid_t pid, const char *python_path);
