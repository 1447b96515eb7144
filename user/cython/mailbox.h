/* SPDX-License-Identifier: MIT */
/*
 * A directory with the scripts that arm a process, and the socket on which they then talk to krait. It is made within
 * the process's root, under /run if that can be written, and only krait can change it.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SCRIPT_FOR_RUNNING "running.py"

/* What arming/arm.py can say. */
#define MAIL_WORDS(X)                \
	X(MAIL_ARMED, "armed")       \
	X(MAIL_LATE, "late")         \
	X(MAIL_NO_TOOL, "no tool")   \
	X(MAIL_WAITING, "waiting")   \
	X(MAIL_DISARMED, "disarmed") \
	X(MAIL_EXITING, "exiting")

enum mail {
#define X(mail, word) mail,
	MAIL_WORDS(X)
#undef X
};

/* The sender waits for the result: whether to stay armed. Any process can send anything, but not under another pid. */
typedef bool mail_handler(void *context, pid_t sender, enum mail mail);

struct mailbox;

/* `root` is a descriptor of a directory. Returns NULL with errno set. */
struct mailbox *mailbox__open(int root);
void mailbox__close(struct mailbox *mailbox);

/* Within its root. */
const char *mailbox__path(const struct mailbox *mailbox);

/* The PYTHONPATH with which Python arms itself as it starts. `before` may be NULL. Free it with g_free(). */
char *mailbox__python_path(struct mailbox *mailbox, const char *before);

/* Whether that path leads to it from this root too. */
bool mailbox__is_seen_from(const struct mailbox *mailbox, int root);

/* Becomes readable when there is mail. */
int mailbox__fd(const struct mailbox *mailbox);
void mailbox__serve(struct mailbox *mailbox, mail_handler *handler, void *context);
