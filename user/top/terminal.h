/* SPDX-License-Identifier: MIT */
/* The terminal on stdout, through ncurses. Its modes are restored on exit, on Ctrl-Z and on catchable fatal signals. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct terminal;

/*
 * Returns NULL unless stdout is a terminal that can show a full screen, which is not an error. This does not change the
 * terminal, but it sets the locale, so call it before any thread starts.
 */
struct terminal *terminal__find(void);
void terminal__free(struct terminal *terminal);

/* Call this after a command is forked, which must not inherit the mask, and before threads start, which must. */
void terminal__block_signals(void);

/* Switches to the full screen, and redirects stderr to `messages`. Call terminal__leave() even after a failure. */
bool terminal__enter(struct terminal *terminal, int messages, GError **error);
void terminal__leave(struct terminal *terminal);

/* Waits for a key or for either descriptor, and handles Ctrl-Z and resizing. Returns false if the terminal hung up. */
bool terminal__wait(struct terminal *terminal, int first_fd, int second_fd);

/* Returns the next key as in view.h, or 0 if none is pending. */
gunichar terminal__key(void);

void terminal__size(unsigned *width, unsigned *height);

/* `page` is an array of struct line. */
void terminal__draw(struct terminal *terminal, const GArray *page);
