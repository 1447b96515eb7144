/* SPDX-License-Identifier: MIT */
/*
 * An agent's hold on its directory: a locked file there, which keeps other agents out, and whose random content tells
 * this directory's windows from any others.
 */
#pragma once

#include <stdbool.h>

#define CLAIM_FILE ".krait-agent"
#define CLAIM_ID_BYTES 36

struct claim {
	char *path;
	int directory;
	int lock;
	char id[CLAIM_ID_BYTES + 1];
};

/* Makes the directory if only its last part is missing. Returns NULL after saying what is wrong. */
struct claim *claim__take(const char *path);
void claim__free(struct claim *claim);

/* Takes the directory again if it or the file was removed or replaced. Returns 1 if so, 0, or a negative errno. */
int claim__renew(struct claim *claim);
