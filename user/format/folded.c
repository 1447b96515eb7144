/* SPDX-License-Identifier: MIT */
/* A line per stack: "process;outermost;...;innermost COUNT". A comparison has the base's count before that. */
#include <inttypes.h>
#include <string.h>

#include "format/format.h"
#include "profile/comparison.h"
#include "profile/views.h"
#include "util/encoding.h"

bool folded__ends_in_number(const char *text)
{
	const char *space = strrchr(text, ' ');

	return space && space > text && strchr(")]", space[-1]) &&
	       g_ascii_string_to_unsigned(space + 1, 10, 0, UINT64_MAX, NULL, NULL);
}

static char *frame_text(const struct profile *profile, uint32_t index)
{
	g_autofree char *plain = profile__frame_text(profile, index);
	GString *text = g_string_new(plain);

	g_string_replace(text, ";", "\\x3b", 0);
	return g_string_free(text, FALSE);
}

void folded__write(const struct profile *whole, FILE *stream)
{
	auto_free(profile) *view = whole->base ? NULL : views__add(NULL, whole, (struct view_options){0});
	const struct profile *profile = view ?: whole;
	g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) stack = g_ptr_array_new();

	for (uint32_t i = 0; i < profile->frames->len; i++)
		g_ptr_array_add(texts, frame_text(profile, i));
	for (uint32_t leaf = 0; leaf < profile->nodes->len && !ferror_unlocked(stream); leaf++) {
		if (!profile__node(profile, leaf)->self && !(profile->base && profile__node(profile->base, leaf)->self))
			continue;
		g_ptr_array_set_size(stack, 0);
		for (uint32_t node = leaf; node != NO_NODE; node = profile__node(profile, node)->parent)
			g_ptr_array_add(stack, texts->pdata[profile__node(profile, node)->frame]);
		/* A space keeps the line from being read as a comment. */
		if (*encoding__skip_mark(stack->pdata[stack->len - 1]) == '#')
			fputc_unlocked(' ', stream);
		for (unsigned i = stack->len; i-- > 0;) {
			fputs_unlocked(stack->pdata[i], stream);
			fputs_unlocked(i ? ";" : folded__ends_in_number(stack->pdata[0]) ? "; " : " ", stream);
		}
		/* The base's count is scaled to the unit of the profile's own. */
		if (profile->base)
			fprintf(stream, "%.0f ",
				(double)profile__node(profile->base, leaf)->self *
					comparison__scale(profile, profile->base) /
					comparison__scale(profile, profile));
		fprintf(stream, "%" PRIu64 "\n", profile__node(profile, leaf)->self);
	}
}
