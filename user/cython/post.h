/* SPDX-License-Identifier: MIT */
/* All the mailboxes of a trace: one for each root directory that an armed process has. */
#pragma once

#include "cython/mailbox.h"

struct post;

struct post *post__new(void);
void post__free(struct post *post);

/* These two return NULL with errno set. Free the results with g_free(). */

/* For a command that krait launches; see mailbox__python_path(). */
char *post__python_path(struct post *post, const char *before);

/* The script that arms a running process, by the path that it knows. */
char *post__script_for(struct post *post, pid_t pid);

/* Becomes readable when there is mail. */
int post__fd(const struct post *post);
void post__serve(struct post *post, mail_handler *handler, void *context);
