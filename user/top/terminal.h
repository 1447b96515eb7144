/* SPDX-License-Identifier: MIT */
/* The terminal at stdout, through ncurses. It is given back at every end that a process can notice. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct terminal;

/*
 * Returns NULL, without a word, unless there is a terminal that can hold a screen. It changes nothing on it yet, but
 * sets the locale, so call it before any thread starts.
 */
struct terminal *terminal__find(void);

/* Call it before any thread starts, and after a command is forked. */
void terminal__block_signals(void);

/* Takes the screen, and sends stderr to `messages` until it is left. Returns -1 after saying what failed. */
int terminal__enter(struct terminal *terminal, int messages);
void terminal__leave(struct terminal *terminal);
void terminal__free(struct terminal *terminal);

/* Waits for a key, or for one of the two descriptors; handles Ctrl-Z and a new size. Returns false once it is gone. */
bool terminal__wait(struct terminal *terminal, int first_fd, int second_fd);

/* Returns 0 if none is waiting. See enum key. */
gunichar terminal__key(void);

void terminal__size(unsigned *width, unsigned *height);

/* An array of struct line. */
void terminal__draw(struct terminal *terminal, const GArray *page);
