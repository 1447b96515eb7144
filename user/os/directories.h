/* SPDX-License-Identifier: MIT */
/* Deprecated: include os/directory.h, whose functions fail with -1 and errno. */
#pragma once

#include "os/directory.h"
#include "os/invoker.h"
#include "util/deprecated.h"

#define directories__open(path) negative_errno(directory__open(path))
#define directories__open_parent(path, name) negative_errno(directory__open_parent(path, name))
#define directories__is_trusted invoker__trusts
#define directories__is_planted directory__is_planted
#define directories__error directory__strerror
