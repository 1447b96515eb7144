/* SPDX-License-Identifier: MIT */
/* Lays a view out as lines of harmless text. */
#pragma once

#include "top/view.h"

enum style {
	STYLE_PLAIN,
	STYLE_TITLE,
	STYLE_HEADING,
	STYLE_CURSOR,
	STYLE_CHOSEN, /* the cursor of the other pane */
	STYLE_CYTHON,
	STYLE_NATIVE,
	STYLE_KERNEL,
	STYLE_NOTICE,
	STYLES,
};

struct line {
	char *text;
	enum style style;
};

/* What a page says beside the tables. */
struct status {
	const char *target;
	unsigned rate_hz;
	bool gil_only;
	bool has_ended;
	uint64_t lost;
	const char *loss; /* the most frequent reason */
	uint64_t lost_wait_ns;
	const char *notice;      /* or NULL */
	const GPtrArray *output; /* lines; needed only for that overlay */
};

/* An array of `height` struct line, which may be wider than `width`. Scrolls the view to its cursors. */
GArray *page__for_screen(struct view *view, const struct status *status, unsigned width, unsigned height);

/* The heads of both tables, as text. Free it with g_free(). */
char *page__as_text(struct view *view, const struct status *status);
