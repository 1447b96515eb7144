/* SPDX-License-Identifier: MIT */
/* The secret that a client of --listen must show, and the file that keeps it across restarts. */
#pragma once

#include <stdbool.h>

#define TOKEN_FILE "krait-token"

struct token {
	char *secret;
	char *path;
	char *problem; /* NULL, or why the secret is not in that file, and so lasts only for this run */
};

/* Reads the file of --token-file. Returns -1 after saying what is wrong, without quoting the file. */
int token__read(struct token *token, const char *path);

/*
 * Takes the token of an earlier run, or makes and saves one. It is kept in the agent's directory, which the caller has
 * locked, or if that is NULL, in the state directory of the user who started the agent. Call it before threads start.
 */
void token__open_default(struct token *token, const char *directory);

void token__clear(struct token *token);

/* The time that this takes does not tell how much of `shown` is right. `shown` may be NULL. */
bool token__matches(const struct token *token, const char *shown);
