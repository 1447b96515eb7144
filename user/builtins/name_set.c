/* SPDX-License-Identifier: MIT */
#include "builtins/name_set.h"

#include <string.h>

#include "util/compare.h"
#include "util/text.h"

bool name_set__add(struct name_set *set, const char *name)
{
	for (unsigned i = 0; i < set->count; i++) {
		if (g_str_equal(set->of[i], name))
			return true;
	}
	if (set->count == MAX_NAMES)
		return false;
	set->of[set->count++] = name;
	return true;
}

bool name_set__add_all(struct name_set *set, const struct name_set *others)
{
	for (unsigned i = 0; i < others->count; i++) {
		if (!name_set__add(set, others->of[i]))
			return false;
	}
	return true;
}

/* Returns the length of the name's module or type, with the dot after that. */
static size_t owner_length(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 - name : 0;
}

static bool is_special(const char *name)
{
	return g_str_has_prefix(name + owner_length(name), "__");
}

/* The name that programs are most likely to use comes first: a plain one before a special one, and then the shorter. */
static int compare_names(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;
	int order = is_special(a) - is_special(b) ?: COMPARE(strlen(a), strlen(b));

	/* The order must not depend on the build. It puts __setitem__ before __delitem__. */
	return order ?: is_special(a) ? strcmp(b, a) : strcmp(a, b);
}

char *name_set__text(struct name_set set)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_qsort_with_data(set.of, (int)set.count, sizeof(*set.of), compare_names, NULL);
	for (unsigned i = 0; i < set.count; i++) {
		size_t owner = owner_length(set.of[i]);
		bool is_repeated =
			i && owner == owner_length(set.of[i - 1]) && strncmp(set.of[i], set.of[i - 1], owner) == 0;

		g_string_append(g_string_append(text, i ? " or " : ""), set.of[i] + (is_repeated ? owner : 0));
	}
	return text__from_string(text->str);
}
