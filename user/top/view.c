/* SPDX-License-Identifier: MIT */
#include "top/view.h"

#include "top/owners.h"

#define MAX_FILTER_BYTES 200
#define MAX_TRAIL 1000
#define FAR 1000000

struct view *view__new(const struct function_query *query)
{
	struct view *view = g_new(struct view, 1);

	*view = (struct view){.query = *query, .trail = rows__new()};
	for (int pane = 0; pane < PANES; pane++)
		view->lists[pane] = (struct list){.rows = rows__new(), .filter = g_string_new("")};
	return view;
}

void view__free(struct view *view)
{
	for (int pane = 0; pane < PANES; pane++) {
		g_ptr_array_unref(view->lists[pane].rows);
		g_string_free(view->lists[pane].filter, TRUE);
		g_free(view->lists[pane].followed);
	}
	g_ptr_array_unref(view->trail);
	g_free(view);
}

const char *view__focus(const struct view *view)
{
	return view->trail->len ? ((const struct row *)view->trail->pdata[view->trail->len - 1])->text : NULL;
}

static const struct row *row_at(const struct list *list, unsigned index)
{
	return list->rows->pdata[index];
}

static void follow(struct list *list, const char *key)
{
	g_free(list->followed);
	list->followed = g_strdup(key);
}

/* A heading is never first or last. */
static void place_cursor(struct list *list, int index, bool is_upwards)
{
	list->cursor = MAX(MIN(index, (int)list->rows->len - 1), 0);
	if (list->rows->len && !row_at(list, list->cursor)->key)
		list->cursor += is_upwards ? -1 : 1;
}

static void replace_rows(struct list *list, GPtrArray *rows)
{
	g_ptr_array_unref(list->rows);
	list->rows = rows;
	place_cursor(list, list->followed ? (int)list->cursor : 0, false);
	for (unsigned i = 0; list->followed && i < rows->len; i++) {
		if (g_strcmp0(row_at(list, i)->key, list->followed) == 0)
			list->cursor = i;
	}
}

static void rebuild(struct view *view)
{
	struct list *owners = &view->lists[PANE_OWNERS], *functions = &view->lists[PANE_FUNCTIONS];

	view->query.owner = owners->followed ? owners->followed : EVERY_OWNER;
	replace_rows(owners, owners__table(view->profile, view->query.owner, owners->filter->str));
	replace_rows(functions, view__focus(view)
					? functions__details(view->profile, &view->query, view__focus(view))
					: functions__table(view->profile, &view->query, functions->filter->str));
}

void view__show(struct view *view, const struct profile *profile)
{
	view->profile = profile;
	rebuild(view);
}

/* Returns 0 for a key that does not move. */
static int distance_of(gunichar key, unsigned height)
{
	switch (key) {
	case PRESS_UP:
	case 'k':
		return -1;
	case PRESS_DOWN:
	case 'j':
		return 1;
	case PRESS_PAGE_UP:
		return -(int)MAX(height, 1);
	case PRESS_PAGE_DOWN:
		return (int)MAX(height, 1);
	case PRESS_HOME:
	case 'g':
		return -FAR;
	case PRESS_END:
	case 'G':
		return FAR;
	default:
		return 0;
	}
}

static void move(struct view *view, int distance)
{
	struct list *list = &view->lists[view->pane];

	place_cursor(list, (int)list->cursor + distance, distance < 0);
	follow(list, list->cursor ? row_at(list, list->cursor)->key : NULL);
	if (view->pane == PANE_OWNERS)
		rebuild(view);
}

static void enter(struct view *view)
{
	struct list *list = &view->lists[PANE_FUNCTIONS];
	const struct row *row = list->rows->len ? row_at(list, list->cursor) : NULL;

	if (view->pane == PANE_OWNERS) {
		view->pane = PANE_FUNCTIONS;
	} else if (row && g_strcmp0(row->function, view__focus(view)) != 0) {
		if (view->trail->len == MAX_TRAIL)
			g_ptr_array_remove_index(view->trail, 0);
		g_ptr_array_add(view->trail, row__new(g_strdup(row->key), g_strdup(row->function)));
		follow(list, NULL);
	}
}

/* Undoes the last narrowing. */
static void go_back(struct view *view)
{
	struct list *list = &view->lists[view->pane];

	if (view->pane == PANE_FUNCTIONS && view->trail->len) {
		follow(list, ((const struct row *)view->trail->pdata[view->trail->len - 1])->key);
		g_ptr_array_remove_index(view->trail, view->trail->len - 1);
	} else if (list->filter->len) {
		g_string_truncate(list->filter, 0);
	} else {
		follow(&view->lists[PANE_OWNERS], NULL);
	}
}

static void type(struct view *view, gunichar key)
{
	GString *filter = view->lists[view->pane].filter;

	if (key == PRESS_ESCAPE)
		g_string_truncate(filter, 0);
	else if (key == PRESS_BACKSPACE && filter->len)
		g_string_truncate(filter, g_utf8_prev_char(filter->str + filter->len) - filter->str);
	else if (g_unichar_validate(key) && g_unichar_isprint(key) && filter->len < MAX_FILTER_BYTES)
		g_string_append_unichar(filter, key);
	view->is_typing = key != PRESS_ESCAPE && key != PRESS_ENTER;
}

/* Returns false for a key that leaves the tables as they are. */
static bool change_tables(struct view *view, gunichar key)
{
	switch (key) {
	case PRESS_ENTER:
	case PRESS_RIGHT:
		enter(view);
		return true;
	case PRESS_ESCAPE:
	case PRESS_BACKSPACE:
	case PRESS_LEFT:
		go_back(view);
		return true;
	case '/':
		view->is_typing = true;
		g_string_truncate(view->lists[view->pane].filter, 0);
		if (view->pane == PANE_FUNCTIONS)
			g_ptr_array_set_size(view->trail, 0);
		break;
	case 's':
		view->query.order = (view->query.order + 1) % FUNCTION_ORDER_COUNT;
		break;
	case 'n':
		view->query.with_native = !view->query.with_native;
		break;
	case 'l':
		view->query.by_line = !view->query.by_line;
		break;
	default:
		return false;
	}
	follow(&view->lists[PANE_FUNCTIONS], NULL);
	return true;
}

static enum action press_other(struct view *view, gunichar key)
{
	switch (key) {
	case PRESS_TAB:
		view->pane = (view->pane + 1) % PANES;
		return ACTION_NOTHING;
	case '?':
	case 'h':
	case 'o':
		view->overlay = key == 'o' ? OVERLAY_OUTPUT : OVERLAY_HELP;
		view->overlay_scroll = 0;
		return ACTION_NOTHING;
	case 't':
		view->extent = (view->extent + 1) % EXTENTS;
		return ACTION_PROFILE;
	case 'p':
	case ' ':
		view->is_paused = !view->is_paused;
		return ACTION_PROFILE;
	case 'r':
		return ACTION_RESET;
	case 'w':
		return ACTION_SAVE;
	case 'q':
		return ACTION_QUIT;
	default:
		return ACTION_NOTHING;
	}
}

enum action view__press(struct view *view, gunichar key)
{
	int distance = distance_of(key, view->lists[view->overlay ? PANE_FUNCTIONS : view->pane].height);

	if (view->is_typing && key < PRESS_UP) {
		type(view, key);
		rebuild(view);
	} else if (view->overlay && distance) {
		view->overlay_scroll = CLAMP(view->overlay_scroll + distance, -FAR, FAR);
	} else if (view->overlay) {
		view->overlay = OVERLAY_NONE;
	} else if (distance) {
		view->is_typing = false;
		move(view, distance);
	} else if (view->is_typing) {
		return ACTION_NOTHING;
	} else if (change_tables(view, key)) {
		rebuild(view);
	} else {
		return press_other(view, key);
	}
	return ACTION_NOTHING;
}
