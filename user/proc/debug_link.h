/* SPDX-License-Identifier: MIT */
/*
 * Opens a file whose path comes from another file, such as the debug file of a library. Whoever wrote the library chose
 * that path, so krait must not read there what that user could not.
 */
#pragma once

/*
 * Opens `path` inside `root` as files__open() does. It must be a regular file that belongs to root or to the owner of
 * `named_by`, and that owner must be able to read it. Only file modes are checked, and the group of `named_by` stands
 * for the owner's groups. Returns -1 otherwise.
 */
int debug_link__open(int root, const char *path, int named_by);
