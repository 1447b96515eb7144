/* SPDX-License-Identifier: MIT */
/* The state of `top`'s user interface, and what each key does to it. It does not depend on a terminal. */
#pragma once

#include "top/functions.h"
#include "top/history.h"

/* A key is a Unicode character, or one of these. */
enum key {
	PRESS_ESCAPE = 0x1b,
	PRESS_BACKSPACE = 0x7f,
	PRESS_UP = 0x110000,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
};

enum pane {
	PANE_FUNCTIONS,
	PANE_SERVICES,
	PANE_COUNT,
};

/* The table in one pane. */
struct list {
	GPtrArray *rows;
	GString *filter;
	unsigned cursor;
	char *followed;               /* the key of the row that the cursor stays on, or NULL for the first row */
	unsigned first_shown, height; /* page.c sets these as it lays the table out */
};

struct view {
	const struct profile *profile; /* borrowed */
	struct function_query query;   /* its group is the one under the cursor of the services */
	enum span span;
	bool is_paused;
	bool is_typing; /* keys go to the filter */
	enum pane pane;
	struct list lists[PANE_COUNT];
	GQueue breadcrumbs; /* copies of the rows that the user has entered, the current one first */
	enum {
		OVERLAY_NONE,
		OVERLAY_HELP,
		OVERLAY_OUTPUT
	} overlay;          /* text that replaces the tables */
	int overlay_scroll; /* lines down from where the overlay opens; page.c keeps it within the text */
};

/* What the caller must do after a key. */
enum action {
	ACTION_NOTHING,
	ACTION_RELOAD, /* the span or the pause has changed, so the view needs another profile */
	ACTION_RESET,
	ACTION_SAVE,
	ACTION_QUIT,
};

/* Call view__show() before any other use. */
struct view *view__new(const struct function_query *query);
void view__free(struct view *view);
DEFINE_AUTO_FREE(view, view__free)

void view__show(struct view *view, const struct profile *profile);
enum action view__press(struct view *view, gunichar key);

/* Returns the function whose callers and callees are shown, or NULL. */
const char *view__focus(const struct view *view);
