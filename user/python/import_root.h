/* SPDX-License-Identifier: MIT */
/*
 * Shortens the path of a source file to the one under which it was probably imported: /srv/app/shop/ledger.py becomes
 * shop/ledger.py. Only the text of the path is used, because any access to a target's file system can hang. Two files
 * can get the same short path, so a profile tells them apart by their whole paths.
 */
#pragma once

/* The strings are sanitized, and NULL if unknown. The directories are absolute. */
struct import_roots {
	char *script_directory;
	char *working_directory;
	char *package;      /* the outermost name of the module that -m runs */
	char **search_path; /* the directories of PYTHONPATH */
};

/* Free both with g_free(). */
struct source_path {
	char *whole; /* NULL for code without a file, such as <string>, and for an unresolved relative path */
	char *shortened;
};

/* `name` is a code object's co_filename. */
struct source_path import_root__resolve(const char *name, const struct import_roots *roots);
