/* SPDX-License-Identifier: MIT */
/* Deprecated: include proc/files.h, whose functions fail with -1 and errno. */
#pragma once

#include "proc/files.h"

#define file_access__is_remote files__is_remote
#define file_access__check_directory(fd) (files__is_local_directory(fd) ? 0 : -errno)
#define file_access__stat files__stat
#define file_access__dependency files__dependency
#define file_access__read files__read
#define file_access__take_timeout files__take_timeout
#define file_access__reopen(fd) negative_errno(files__reopen(fd))
