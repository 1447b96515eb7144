/* SPDX-License-Identifier: MIT */
#include "push/parts.h"

#include <stdlib.h>

#include "format/format.h"
#include "profile/merge.h"

struct profile *parts__take(const struct profile *window, const struct share *shares, unsigned count, bool drop_labels)
{
	g_autoptr(GArray) chosen = g_array_sized_new(FALSE, FALSE, sizeof(struct share), count);
	struct profile *part = profile__new(), view = *window;

	view.shares = g_array_append_vals(chosen, shares, count);
	profile__merge_selected(part, &view, &(struct selection){.drop_labels = drop_labels});
	return part;
}

GBytes *parts__as_pprof(const struct profile *profile)
{
	char *bytes = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&bytes, &size);

	/* Like GLib's own allocations, this cannot go on without memory. */
	if (!stream || pprof__write(profile, stream) || ferror(stream) || fclose(stream))
		g_error("out of memory");
	return g_bytes_new_with_free_func(bytes, size, free, bytes);
}
