/* SPDX-License-Identifier: MIT */
/*
 * Opening and reading a target's files without waiting for ever. A file on a local disk is opened as usual. Any other
 * is remote: krait holds only an O_PATH descriptor, which it can close without a word to the server, and a helper does
 * each read. Errors are negative errno values, and -ETIMEDOUT means that the file system hangs.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "proc/hangs.h"

/* As files__open_located(), but the result may be remote. */
int file_access__open(int located);

bool file_access__is_remote(int fd);

/* Returns 0 if what is made in the directory goes to a local disk or to memory, and -EREMOTE if it does not. */
int file_access__check_directory(int fd);

/* As fstat(), but from what the kernel has cached. It gives the device, inode, type, mode, owners, size and times. */
int file_access__stat(int fd, struct stat *status);

/* The file's file system. */
struct dependency file_access__dependency(int fd);

/* A guess for a path inside `root`, since only following it shows which file systems it crosses. */
struct dependency file_access__path_dependency(int root, const char *path);

/* Returns false unless all of it could be read. */
bool file_access__read(int fd, void *copy, size_t size, uint64_t offset);

/* Whether a read of the file has timed out or was refused since this was last asked. */
bool file_access__take_timeout(int fd);

/* For a job that is given a remote descriptor: opens its file for reading. */
int file_access__reopen(int fd);
