/* SPDX-License-Identifier: MIT */
/* Shortens the path of a source file to what it was imported as: /srv/app/shop/ledger.py to shop/ledger.py. */
#pragma once

/*
 * `root` is the process's root folder, or negative if it is gone. `home` is the folder that Python put first on
 * sys.path, or NULL. Returns a suffix of `path`.
 */
const char *import_root__shorten(const char *path, int root, const char *home);
