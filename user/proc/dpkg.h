/* SPDX-License-Identifier: MIT */
/* Reads the database of dpkg in a target's root, where dpkg itself may not be, and must not be run. */
#pragma once

/* Returns the name of the package that installed the file, to free, or NULL. It gives up after half a second of CPU. */
char *dpkg__owner(int root, const char *path);
