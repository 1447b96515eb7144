/* SPDX-License-Identifier: MIT */
/* What the user is looking at, and what each key does to that. It knows nothing of terminals. */
#pragma once

#include "top/functions.h"
#include "top/logbook.h"

/* Other keys are their characters. */
enum key {
	PRESS_TAB = '\t',
	PRESS_ENTER = '\n',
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
	PANE_OWNERS,
	PANES,
};

/* Text that takes the place of the tables. */
enum overlay {
	OVERLAY_NONE,
	OVERLAY_HELP,
	OVERLAY_OUTPUT,
};

struct list {
	GPtrArray *rows;
	GString *filter;
	unsigned cursor;
	char *followed; /* the key of the row that the cursor stays with; NULL: the first */
	/* These two are the page's. */
	unsigned first_shown;
	unsigned height;
};

struct view {
	const struct profile *profile; /* borrowed */
	struct function_query query;   /* its owner is the one under the cursor */
	enum extent extent;
	bool is_paused;
	bool is_typing;
	enum pane pane;
	struct list lists[PANES];
	GPtrArray *trail; /* the rows that were entered, the current one last */
	enum overlay overlay;
	int overlay_scroll; /* lines down from where it opens; the page keeps it within the text */
};

/* What a key asks for that a view cannot do. */
enum action {
	ACTION_NOTHING,
	ACTION_PROFILE, /* the extent or the pause has changed */
	ACTION_RESET,
	ACTION_SAVE,
	ACTION_QUIT,
};

/* Show it a profile before anything else. */
struct view *view__new(const struct function_query *query);
void view__free(struct view *view);

void view__show(struct view *view, const struct profile *profile);
enum action view__press(struct view *view, gunichar key);

/* The function whose details are shown, or NULL. */
const char *view__focus(const struct view *view);
