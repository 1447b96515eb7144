/* SPDX-License-Identifier: MIT */
#include "stacks.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "import/input.h"
#include "util/descriptor.h"

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

char *stacks__sort_lines(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	qsort(lines, g_strv_length(lines), sizeof(*lines), compare_strings);
	return g_strjoinv("\n", lines);
}

/* Its parts are set off by tabs, which sanitized text cannot hold. */
static char *describe_frame(const struct profile *profile, const struct frame *frame)
{
	const struct function *function = profile__function(profile, frame->function);
	const struct module *module = function->module;

	return g_strdup_printf("%s\t%s\t%s\t%d\t%s\t%s\t%s\t",
			       function->is_builtin ? "builtin" : frame_kind__name(function->kind), function->name,
			       function->file, frame->line, function->source ? function->source : "",
			       module ? module->path : "", module ? module->build_id : "");
}

static void add_stack(GHashTable *values, const struct profile *profile, char *const *frames,
		      struct labelled_sample sample)
{
	const struct label_set *set = profile->samples->len ? profile__labels(profile, sample.labels) : NULL;
	GString *text = g_string_new(NULL);

	for (uint32_t node = sample.node; node != NO_NODE; node = profile__node(profile, node)->parent)
		g_string_append(text, frames[profile__node(profile, node)->frame]);
	for (unsigned i = 0; set && i < set->count; i++)
		g_string_append_printf(text, "%s=%s\t", set->labels[i].key, set->labels[i].value);
	sample.value += GPOINTER_TO_SIZE(g_hash_table_lookup(values, text->str));
	g_hash_table_insert(values, g_string_free(text, FALSE), GSIZE_TO_POINTER(sample.value));
}

static void append_line(void *stack, void *value, void *text)
{
	if (value)
		g_string_append_printf(text, "%s%zu\n", (char *)stack, GPOINTER_TO_SIZE(value));
}

char *stacks__describe(const struct profile *profile)
{
	g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_auto(GStrv) frames = g_new0(char *, profile->frames->len + 1);
	g_autoptr(GString) text = g_string_new(NULL);

	for (uint32_t i = 0; i < profile->frames->len; i++)
		frames[i] = describe_frame(profile, profile__frame(profile, i));
	for (uint32_t i = 0; i < profile->samples->len; i++)
		add_stack(values, profile, frames, g_array_index(profile->samples, struct labelled_sample, i));
	for (uint32_t i = 0; !profile->samples->len && i < profile->nodes->len; i++) {
		if (profile__node(profile, i)->self)
			add_stack(values, profile, frames,
				  (struct labelled_sample){.node = i, .value = profile__node(profile, i)->self});
	}
	g_hash_table_foreach(values, append_line, text);
	return stacks__sort_lines(text->str);
}

struct profile *stacks__read(const void *bytes, size_t size, GError **error)
{
	auto_close int fd = memfd_create("profile", MFD_CLOEXEC);

	if (pwrite(fd, bytes, size, 0) != (ssize_t)size)
		g_error("cannot write a file in memory");
	return input__read(fd, error);
}

struct profile *stacks__through(const struct profile *profile, format_writer *write)
{
	g_autoptr(GBytes) file = format__encode(profile, write, SIZE_MAX);

	return stacks__read(g_bytes_get_data(file, NULL), g_bytes_get_size(file), NULL);
}
