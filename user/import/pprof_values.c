/* SPDX-License-Identifier: MIT */
#include "import/pprof_values.h"

#include <string.h>

#include "import/input.h"
#include "util/clock.h"
#include "util/text.h"

#define LISTED_TYPES 8

static const char *string_at(const Pprof__Profile *file, int64_t index)
{
	return (uint64_t)index < file->n_strings ? file->strings[index] : "";
}

/* 0 for a unit that is not of time. */
static uint64_t ns_in_unit(const Pprof__Profile *file, const Pprof__ValueType *type)
{
	static const struct {
		const char *name;
		const char *symbol;
		uint64_t ns;
	} units[] = {{"nanosecond", "ns", 1},
		     {"microsecond", "us", NS_PER_US},
		     {"millisecond", "ms", NS_PER_MS},
		     {"second", "s", NS_PER_SECOND}};

	for (size_t i = 0; type && i < G_N_ELEMENTS(units); i++) {
		const char *unit = string_at(file, type->unit);

		if (g_str_has_prefix(unit, units[i].name) || strcmp(unit, units[i].symbol) == 0)
			return units[i].ns;
	}
	return 0;
}

static bool find_measure(const Pprof__Profile *file, const Pprof__ValueType *type, enum sample_type *sample_type)
{
	return ns_in_unit(file, type) && sample_type__find(string_at(file, type->type), sample_type);
}

/* The file's default if that is a time; else CPU time; else any other. */
static bool choose_time(struct pprof_values *values, const Pprof__Profile *file, struct profile *profile)
{
	int best = 0;

	for (size_t i = 0; i < file->n_sample_types; i++) {
		const Pprof__ValueType *type = file->sample_types[i];
		enum sample_type sample_type;
		int rank;

		if (!find_measure(file, type, &sample_type))
			continue;
		rank = type->type == file->default_sample_type ? 3 : sample_type == SAMPLE_TYPE_CPU ? 2 : 1;
		if (rank > best) {
			best = rank;
			*values = (struct pprof_values){.column = i, .ns = ns_in_unit(file, type)};
			profile->sample_type = sample_type;
		}
	}
	return best;
}

static bool choose_count(struct pprof_values *values, const Pprof__Profile *file, struct profile *profile,
			 uint64_t period_ns)
{
	for (size_t i = 0; i < file->n_sample_types; i++) {
		const char *name = string_at(file, file->sample_types[i]->type);

		if (strcmp(name, "samples") == 0 || strcmp(name, "sample") == 0 || strcmp(name, "cpu") == 0) {
			bool is_timed = period_ns && find_measure(file, file->period_type, &profile->sample_type);

			*values = (struct pprof_values){.column = i, .ns = is_timed ? period_ns : 0};
			return true;
		}
	}
	return false;
}

static bool refuse_types(const Pprof__Profile *file, GError **error)
{
	g_autoptr(GString) list = g_string_new(NULL);
	g_autofree char *text = NULL;

	if (!file->n_sample_types)
		return input__refuse(error, "it is not a pprof profile, or is cut short: it has no sample types");
	for (size_t i = 0; i < MIN(file->n_sample_types, LISTED_TYPES); i++)
		g_string_append_printf(list, "%s%.40s/%.20s", i ? ", " : "",
				       string_at(file, file->sample_types[i]->type),
				       string_at(file, file->sample_types[i]->unit));
	text = text__from_string(list->str);
	return input__refuse(error, "krait reads CPU, wall and waiting time, and it has only %s", text);
}

bool pprof_values__choose(struct pprof_values *values, const Pprof__Profile *file, struct profile *profile,
			  GError **error)
{
	uint64_t period_ns;
	bool is_whole_periods;

	if (file->period < 0 || !g_uint64_checked_mul(&period_ns, file->period, ns_in_unit(file, file->period_type)))
		return input__refuse(error, "its period is out of range");
	if (!choose_time(values, file, profile) && !choose_count(values, file, profile, period_ns))
		return refuse_types(file, error);
	is_whole_periods = profile->sample_type == SAMPLE_TYPE_CPU && period_ns > NS_PER_US;
	for (size_t i = 0; i < file->n_samples; i++) {
		const Pprof__Sample *sample = file->samples[i];
		uint64_t ns;

		if (sample->n_values != file->n_sample_types)
			return input__refuse(error, "a sample has %zu values for %zu sample types", sample->n_values,
					     file->n_sample_types);
		if (sample->values[values->column] < 0)
			return input__refuse(error, "it has negative values, as the difference of two profiles does");
		if (!g_uint64_checked_mul(&ns, sample->values[values->column], values->ns) || ns > INT64_MAX)
			return input__refuse(error, "a value is out of range");
		is_whole_periods = is_whole_periods && ns % period_ns == 0;
	}
	profile->period = !values->ns ? 0 : is_whole_periods ? period_ns : NS_PER_US;
	return true;
}

uint64_t pprof_values__of(const struct pprof_values *values, const Pprof__Sample *sample, const struct profile *profile)
{
	uint64_t value = sample->values[values->column];

	return values->ns ? (value * values->ns + profile->period / 2) / profile->period : value;
}
