/* SPDX-License-Identifier: MIT */
#include "top/columns.h"

#include <inttypes.h>

#include "util/clock.h"

#define CELL "%8s "
#define MINUTE UINT64_C(60)
#define HOUR (60 * MINUTE)

#define IN(measure) (1u << (measure))
#define WAITING (IN(MEASURE_WALL) | IN(MEASURE_OFF_CPU))
#define ALWAYS (WAITING | IN(MEASURE_CPU))

enum figure {
	SELF,
	TOTAL,
	ON_CPU,
	WITH_GIL,
	GIL_WAIT,
	SELF_TIME,
	TOTAL_TIME,
	ID,
	VERSION
};

static const struct column {
	enum pane pane;
	const char *title;
	enum figure figure;
	unsigned measures;
	unsigned min_width;
	unsigned min_width_when_waiting;
} all_columns[] = {
	{PANE_OWNERS, "WALL%", SELF, IN(MEASURE_WALL), 0, 0},
	{PANE_OWNERS, "WAIT%", SELF, IN(MEASURE_OFF_CPU), 0, 0},
	{PANE_OWNERS, "CPU%", ON_CPU, IN(MEASURE_CPU) | IN(MEASURE_WALL), 0, 40},
	{PANE_OWNERS, "GIL%", WITH_GIL, ALWAYS, 30, 50},
	{PANE_OWNERS, "GILWAIT%", GIL_WAIT, WAITING, 0, 70},
	{PANE_OWNERS, "TIME", SELF_TIME, ALWAYS, 80, 100},
	{PANE_OWNERS, "PYTHON", VERSION, ALWAYS, 70, 90},
	{PANE_OWNERS, "PID", ID, ALWAYS, 45, 60},
	{PANE_FUNCTIONS, "SELF%", SELF, ALWAYS, 0, 0},
	{PANE_FUNCTIONS, "TOTAL%", TOTAL, ALWAYS, 40, 40},
	{PANE_FUNCTIONS, "CPU%", ON_CPU, IN(MEASURE_WALL), 0, 70},
	{PANE_FUNCTIONS, "GIL%", WITH_GIL, ALWAYS, 60, 90},
	{PANE_FUNCTIONS, "GILWAIT%", GIL_WAIT, WAITING, 0, 60},
	{PANE_FUNCTIONS, "SELF", SELF_TIME, ALWAYS, 90, 110},
	{PANE_FUNCTIONS, "TOTAL", TOTAL_TIME, ALWAYS, 90, 110},
};

char *columns__time(uint64_t ns)
{
	uint64_t seconds = ns / NS_PER_SECOND;

	if (seconds >= HOUR)
		return g_strdup_printf("%" PRIu64 "h%02" PRIu64 "m", seconds / HOUR, seconds % HOUR / MINUTE);
	if (seconds >= MINUTE)
		return g_strdup_printf("%" PRIu64 "m%02" PRIu64 "s", seconds / MINUTE, seconds % MINUTE);
	return g_strdup_printf("%.*fs", seconds >= 10 ? 1 : 2, seconds_of(ns));
}

static bool is_shown(const struct columns *columns, const struct column *column)
{
	enum measure measure = columns->profile->measure;

	/* It would pass for all the time on a CPU. */
	if (column->figure == ON_CPU && columns->gil_only)
		return false;
	return column->pane == columns->pane && column->measures & IN(measure) &&
	       columns->width >= (measure == MEASURE_CPU ? column->min_width : column->min_width_when_waiting);
}

static char *percent(const struct columns *columns, uint64_t ns)
{
	return g_strdup_printf("%.1f", 100.0 * (double)ns / (double)MAX(columns->profile->duration_ns, 1));
}

static char *cell(const struct columns *columns, const struct row *row, enum figure figure)
{
	const struct amounts *self = &row->self;
	bool has_no_gil = self->free_threaded == self->time && !self->with_gil && !self->gil_wait;

	switch (figure) {
	case SELF:
		return percent(columns, self->time);
	case TOTAL:
		return percent(columns, row->total);
	case ON_CPU:
		return percent(columns, self->on_cpu);
	case WITH_GIL:
	case GIL_WAIT:
		return has_no_gil ? g_strdup("-")
				  : percent(columns, figure == WITH_GIL ? self->with_gil : self->gil_wait);
	case SELF_TIME:
		return columns__time(self->time);
	case TOTAL_TIME:
		return columns__time(row->total);
	case ID:
		return g_strdup(row->id);
	case VERSION:
		return g_strdup(row->version);
	}
	return NULL;
}

/* Without a row, the titles. */
static char *line_of(const struct columns *columns, const struct row *row, const char *name)
{
	GString *line = g_string_new("");

	for (const struct column *column = all_columns; column < all_columns + G_N_ELEMENTS(all_columns); column++) {
		g_autofree char *text = NULL;

		if (!is_shown(columns, column))
			continue;
		text = row ? cell(columns, row, column->figure) : g_strdup(column->title);
		g_string_append_printf(line, CELL, text ? text : "");
	}
	g_string_append_printf(line, " %*s%s", row ? 2 * (int)row->depth : 0, "", name);
	return g_string_free(line, FALSE);
}

char *columns__heading(const struct columns *columns, const char *name)
{
	return line_of(columns, NULL, name);
}

char *columns__row(const struct columns *columns, const struct row *row)
{
	return row->key ? line_of(columns, row, row->text) : g_strdup(row->text);
}
