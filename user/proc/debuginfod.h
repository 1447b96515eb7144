/* SPDX-License-Identifier: MIT */
/*
 * Asks debuginfod servers for debug files, by running elfutils' debuginfod-find. Linking its library would slow every
 * start, and would talk to the network with krait's privileges. The client runs without any, and under sudo as the
 * invoking user, whose cache it then shares with their debugger.
 */
#pragma once

#include <glib.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#define DEBUGINFOD_VARIABLE "DEBUGINFOD_URLS"
#define DEBUGINFOD_CLIENT "debuginfod-find"

struct debuginfod_answer {
	uint32_t ticket;
	enum {
		DEBUGINFOD_FOUND,   /* the text is the file's path */
		DEBUGINFOD_UNKNOWN, /* no server has it */
		DEBUGINFOD_FAILED,  /* the text says why */
	} result;
	char text[PATH_MAX];
};

struct debuginfod;

/* Forks the process that runs the client. Call this before the first thread starts and before BPF is loaded. */
struct debuginfod *debuginfod__start(const char *urls, GError **error);

/* Ends the downloads that are under way. */
void debuginfod__stop(struct debuginfod *client);

/* Starts a download, whose answer will have this ticket. The caller limits how many run at once. */
bool debuginfod__ask(struct debuginfod *client, uint32_t ticket, const char *build_id);

/* The descriptor becomes readable when there is an answer. Taking one never waits, and returns false if there is none.
 */
int debuginfod__fd(const struct debuginfod *client);
bool debuginfod__take(struct debuginfod *client, struct debuginfod_answer *answer);
