/* SPDX-License-Identifier: MIT */
#include "top/view.h"

#include "top/services.h"

#define MAX_FILTER_BYTES 200
#define MAX_BREADCRUMBS 1000

/* A distance that is longer than any table or overlay. */
#define MAX_DISTANCE 1000000

struct view *view__new(const struct function_query *query)
{
	struct view *view = g_new0(struct view, 1);

	view->query = *query;
	for (int pane = 0; pane < PANE_COUNT; pane++)
		view->lists[pane] = (struct list){.rows = g_ptr_array_new(), .filter = g_string_new("")};
	return view;
}

void view__free(struct view *view)
{
	for (int pane = 0; pane < PANE_COUNT; pane++) {
		g_ptr_array_unref(view->lists[pane].rows);
		g_string_free(view->lists[pane].filter, TRUE);
		g_free(view->lists[pane].followed);
	}
	g_queue_clear_full(&view->breadcrumbs, row__free);
	g_free(view);
}

const char *view__focus(const struct view *view)
{
	return view->breadcrumbs.head ? ((const struct row *)view->breadcrumbs.head->data)->text : NULL;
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

/* The cursor skips headings. A heading is never the first or last row, so there is always a row beyond it. */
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

void view__show(struct view *view, const struct profile *profile)
{
	struct list *services = &view->lists[PANE_SERVICES], *functions = &view->lists[PANE_FUNCTIONS];

	view->profile = profile;
	view->query.group = services->followed ?: ALL_GROUPS;
	replace_rows(services, services__table(profile, view->query.group, services->filter->str));
	replace_rows(functions, view__focus(view) ? functions__details(profile, &view->query, view__focus(view))
						  : functions__table(profile, &view->query, functions->filter->str));
}

/* Returns how many rows down a key moves, or 0 if it is another kind of key. */
static int distance_of(gunichar key, int page)
{
	const struct {
		gunichar up, down;
		int rows;
	} moves[] = {{PRESS_UP, PRESS_DOWN, 1},
		     {'k', 'j', 1},
		     {PRESS_PAGE_UP, PRESS_PAGE_DOWN, MAX(page, 1)},
		     {PRESS_HOME, PRESS_END, MAX_DISTANCE},
		     {'g', 'G', MAX_DISTANCE}};

	for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
		if (key == moves[i].up || key == moves[i].down)
			return key == moves[i].up ? -moves[i].rows : moves[i].rows;
	}
	return 0;
}

static void move(struct view *view, int distance)
{
	struct list *list = &view->lists[view->pane];

	view->is_typing = false;
	place_cursor(list, (int)list->cursor + distance, distance < 0);
	follow(list, list->cursor ? row_at(list, list->cursor)->key : NULL);
	if (view->pane == PANE_SERVICES)
		view__show(view, view->profile);
}

static void enter(struct view *view)
{
	struct list *list = &view->lists[PANE_FUNCTIONS];
	const struct row *row = list->rows->len ? row_at(list, list->cursor) : NULL;

	if (view->pane == PANE_SERVICES) {
		view->pane = PANE_FUNCTIONS;
	} else if (row && g_strcmp0(row->function, view__focus(view)) != 0) {
		if (view->breadcrumbs.length == MAX_BREADCRUMBS)
			row__free(g_queue_pop_tail(&view->breadcrumbs));
		g_queue_push_head(&view->breadcrumbs, row__new(row->key, row->function));
		follow(list, NULL);
	}
	view__show(view, view->profile);
}

/* Leaves the current function, or else clears the filter, or else selects all services. */
static void go_back(struct view *view)
{
	struct list *list = &view->lists[view->pane];
	struct row *entered = view->pane == PANE_FUNCTIONS ? g_queue_pop_head(&view->breadcrumbs) : NULL;

	if (entered)
		follow(list, entered->key);
	else if (list->filter->len)
		g_string_truncate(list->filter, 0);
	else
		follow(&view->lists[PANE_SERVICES], NULL);
	g_clear_pointer(&entered, row__free);
	view__show(view, view->profile);
}

static void edit_filter(struct view *view, gunichar key)
{
	GString *filter = view->lists[view->pane].filter;

	if (key == PRESS_ESCAPE)
		g_string_truncate(filter, 0);
	else if (key == PRESS_BACKSPACE && filter->len)
		g_string_truncate(filter, g_utf8_prev_char(filter->str + filter->len) - filter->str);
	else if (g_unichar_validate(key) && g_unichar_isprint(key) && filter->len < MAX_FILTER_BYTES)
		g_string_append_unichar(filter, key);
	view->is_typing = key != PRESS_ESCAPE && key != '\n';
	view__show(view, view->profile);
}

/* The keys that leave the switch by `break` change which functions are listed, so the cursor starts over. */
static enum action run_command(struct view *view, gunichar key)
{
	switch (key) {
	case '\n':
	case PRESS_RIGHT:
		enter(view);
		return ACTION_NOTHING;
	case PRESS_ESCAPE:
	case PRESS_BACKSPACE:
	case PRESS_LEFT:
		go_back(view);
		return ACTION_NOTHING;
	case '/':
		view->is_typing = true;
		g_string_truncate(view->lists[view->pane].filter, 0);
		if (view->pane == PANE_FUNCTIONS)
			g_queue_clear_full(&view->breadcrumbs, row__free);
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
	case '\t':
		view->pane = (view->pane + 1) % PANE_COUNT;
		return ACTION_NOTHING;
	case '?':
	case 'h':
	case 'o':
		view->overlay = key == 'o' ? OVERLAY_OUTPUT : OVERLAY_HELP;
		view->overlay_scroll = 0;
		return ACTION_NOTHING;
	case 't':
		view->span = (view->span + 1) % SPAN_COUNT;
		return ACTION_RELOAD;
	case 'p':
	case ' ':
		view->is_paused = !view->is_paused;
		return ACTION_RELOAD;
	default:
		return key == 'r' ? ACTION_RESET : key == 'w' ? ACTION_SAVE : key == 'q' ? ACTION_QUIT : ACTION_NOTHING;
	}
	follow(&view->lists[PANE_FUNCTIONS], NULL);
	view__show(view, view->profile);
	return ACTION_NOTHING;
}

enum action view__press(struct view *view, gunichar key)
{
	int distance = distance_of(key, (int)view->lists[view->overlay ? PANE_FUNCTIONS : view->pane].height);

	if (view->is_typing && key < PRESS_UP)
		edit_filter(view, key);
	else if (view->overlay && distance)
		view->overlay_scroll = CLAMP(view->overlay_scroll + distance, -MAX_DISTANCE, MAX_DISTANCE);
	else if (view->overlay)
		view->overlay = OVERLAY_NONE;
	else if (distance)
		move(view, distance);
	else if (!view->is_typing)
		return run_command(view, key);
	return ACTION_NOTHING;
}
