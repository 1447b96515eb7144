/* SPDX-License-Identifier: MIT */
/*
 * Shortens the path of a source file to what it was probably imported as: /srv/app/shop/ledger.py to shop/ledger.py.
 * Only the text decides, because any look into a target's file system can hang. Two files can get one short path, so
 * a profile tells files apart by their whole paths (profile/file_names.h).
 */
#pragma once

/* Harmless text. Each is NULL if it is not known, and the directories are absolute. */
struct import_roots {
	char *script_directory;
	char *working_directory;
	char *package;      /* the outermost name of the module that -m runs */
	char **search_path; /* the directories of PYTHONPATH */
};

/* Free both with g_free(). */
struct source_path {
	char *whole; /* NULL for code without a file, as <string>, and if a relative path cannot be resolved */
	char *shortened;
};

/* `name` is a code object's co_filename. */
struct source_path import_root__resolve(const char *name, const struct import_roots *roots);
