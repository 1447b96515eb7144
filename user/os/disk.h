/* SPDX-License-Identifier: MIT */
/*
 * Opens and creates krait's own files and directories, and syncs them. No function follows a symbolic link
 * at `name`, and a directory may be given as an O_PATH descriptor. On failure errno is set.
 *
 * Under sudo, what is created belongs to the invoking user. It gets that user's group too, unless the mode gives the
 * group more access than everyone has, since other users may be in that group.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

/* The errno value for a link, a device or anything else that is not a regular file. */
#define DISK_NOT_REGULAR ELOOP

/* Opens an existing regular file with O_RDONLY or O_RDWR, and fills in `status`. Returns a descriptor, or -1. */
int disk__open_regular(int directory, const char *name, int access, struct stat *status);

/* Creates a file that must not exist yet. Returns a descriptor for reading and writing, or -1. */
int disk__create_file(int directory, const char *name, mode_t mode);

/* Opens a directory, and first creates it if it is missing. Returns a descriptor, or -1. */
int disk__open_or_create_directory(int parent, const char *name, mode_t mode);

/* Returns the names in a directory, sorted, or NULL. Free them with g_strfreev(). */
char **disk__list(int directory);

/* Flushes, syncs and closes the stream. Returns false if that or an earlier write failed. */
bool disk__close_stream(FILE *stream);

/* Syncs the directory's entries. A failure is ignored, since the entries exist all the same. */
void disk__sync_directory(int directory);

/* What a file of `size` bytes counts for against a size limit: whole blocks of 4 KiB, and at least one. */
uint64_t disk__bytes(uint64_t size);
