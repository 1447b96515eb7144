/* SPDX-License-Identifier: MIT */
/* A file that another file names, as a library does its debug file. Whoever wrote the one chose the other's path. */
#pragma once

/*
 * Opens `path` inside `root` for reading, if it is an ordinary file of root or of the owner of `named_by`, and that
 * owner could read it too. That goes by modes alone, with the group of `named_by` for the owner's only group. Returns a
 * negative errno otherwise. The file may be remote: see file_access.h.
 */
int debug_link__open(int root, const char *path, int named_by);
