/* SPDX-License-Identifier: MIT */
/*
 * Cython fires its events only while a sys.monitoring tool has them enabled. To arm a process is to make it run
 * arming/arm.py, which enables them and reports to krait over a Unix socket.
 *
 * The channel keeps the scripts and a socket in a directory inside each root that an armed process has. That is under
 * /run, /tmp or /dev/shm, and only krait can change it. Functions that make one fail with NULL and errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The messages that arm.py sends. */
enum arming_message {
	ARMING_ARMED,
	ARMING_LATE,    /* it gave up waiting for the answer to ARMING_ARMED */
	ARMING_NO_TOOL, /* all of sys.monitoring's tool ids are taken */
	ARMING_WAITING,
	ARMING_DISARMED,
	ARMING_EXITING,
};

/* Returns whether the sender, which waits for this, should stay armed. Any process can send, but not fake its pid. */
typedef bool arming_handler(void *context, pid_t sender, enum arming_message message);

struct arming_channel;

struct arming_channel *arming_channel__new(void);
void arming_channel__free(struct arming_channel *channel);

/* Finds or makes the directory for a root. Returns its path within that root, which belongs to the channel. */
const char *arming_channel__directory(struct arming_channel *channel, int root);

/* Returns the PYTHONPATH with which a launched Python arms itself. `before` may be NULL. Free the result. */
char *arming_channel__python_path(struct arming_channel *channel, const char *before);

/* Returns the script that arms a running process, by the path at which that process sees it. Free the result. */
char *arming_channel__script_for(struct arming_channel *channel, pid_t pid);

/* The descriptor becomes readable when there are messages to serve. */
int arming_channel__fd(const struct arming_channel *channel);
void arming_channel__serve(struct arming_channel *channel, arming_handler *handler, void *context);
