/* SPDX-License-Identifier: MIT */
/* The stack of each thread, as text and as JSON. */
#include <stdlib.h>

#include "format/format.h"
#include "format/json.h"
#include "profile/labels.h"

struct thread {
	long pid;
	long tid;
	uint32_t leaf;
	const char *process;
	const struct label_set *labels;
};

static const char *label_of(const struct thread *thread, const char *key)
{
	return label_set__find(thread->labels, key) ?: "";
}

/* The main thread comes first, even where the ids have wrapped around. */
static int compare_threads(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;

	return (int)(a->pid - b->pid) ?: (b->tid == b->pid) - (a->tid == a->pid) ?: (int)(a->tid - b->tid);
}

static GArray *threads_of(const struct profile *profile)
{
	GArray *threads = g_array_new(FALSE, FALSE, sizeof(struct thread));

	for (unsigned i = 0; i < profile->samples->len; i++) {
		const struct labelled_sample *sample = &g_array_index(profile->samples, struct labelled_sample, i);
		struct thread thread = {.leaf = sample->node, .labels = profile__labels(profile, sample->labels)};

		thread.process = profile__root_of(profile, sample->node)->name;
		thread.pid = strtol(label_of(&thread, LABEL_PID), NULL, 10);
		thread.tid = strtol(label_of(&thread, LABEL_TID), NULL, 10);
		g_array_append_val(threads, thread);
	}
	g_array_sort(threads, compare_threads);
	return threads;
}

/* The root frame names the process, so it is not listed. */
static bool is_listed(const struct profile *profile, uint32_t node)
{
	return profile__node(profile, node)->parent != NO_NODE;
}

static void write_thread(const struct profile *profile, const struct thread *thread, FILE *stream)
{
	const char *state = label_of(thread, LABEL_STATE);

	fprintf(stream, "\nThread %ld \"%s\": %s", thread->tid, label_of(thread, LABEL_THREAD),
		g_str_equal(state, "gil_wait") ? "waiting for the GIL" : state);
	for (const struct label_info *label = known_labels; label->key; label++) {
		if (label->dump_words && *label_of(thread, label->key))
			fprintf(stream, "%s%s", label->dump_words, label->is_flag ? "" : label_of(thread, label->key));
	}
	fputc('\n', stream);
	for (uint32_t node = thread->leaf; is_listed(profile, node); node = profile__node(profile, node)->parent) {
		g_autofree char *text = profile__frame_text(profile, profile__node(profile, node)->frame);

		fprintf(stream, "    %s\n", text);
	}
}

void threads__write_text(const void *profile, FILE *stream)
{
	g_autoptr(GArray) threads = threads_of(profile);

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread *thread = &g_array_index(threads, struct thread, i);

		if (!i || thread->pid != thread[-1].pid)
			fprintf(stream, "%sProcess %ld: %s (Python %s)\n", i ? "\n\n" : "", thread->pid,
				thread->process, label_of(thread, LABEL_PYTHON_VERSION));
		write_thread(profile, thread, stream);
	}
}

/* Adds the labels of the thread, or else those of its process, to the object. Returns a new list in it, at `key`. */
static json_t *fill_object(json_t *object, const struct thread *thread, bool is_thread, const char *key)
{
	for (const struct label_info *label = known_labels; label->key; label++) {
		const char *text = label_of(thread, label->key);

		if (!label->dump_key || (label->level >= LEVEL_THREAD) != is_thread)
			continue;
		if (label->is_number)
			json_object_set_new(object, label->dump_key, json_integer(strtol(text, NULL, 10)));
		else
			json_object_set_new(object, label->dump_key,
					    label->is_flag ? json_boolean(*text) : json_string(text));
	}
	json_object_set_new(object, key, json_array());
	return json_object_get(object, key);
}

static json_t *json_of(const struct profile *profile, const struct thread *thread)
{
	json_t *object = json_object(), *frames = fill_object(object, thread, true, "frames");

	for (uint32_t node = thread->leaf; is_listed(profile, node); node = profile__node(profile, node)->parent) {
		const struct function *function = profile__function_at(profile, node);
		int32_t line = profile__frame(profile, profile__node(profile, node)->frame)->line;

		json_array_append_new(frames, json_pack("{ss ss ss si}", "kind", frame_kind__name(function->kind),
							"name", function->name, "file", function->file, "line",
							function->kind == KIND_NATIVE ? 0 : line));
	}
	return object;
}

void threads__write_json(const void *profile, FILE *stream)
{
	g_autoptr(GArray) threads = threads_of(profile);
	json_t *processes = json_array(), *list = NULL;

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread *thread = &g_array_index(threads, struct thread, i);

		if (!i || thread->pid != thread[-1].pid) {
			json_t *process =
				json_pack("{sI ss}", "pid", (json_int_t)thread->pid, "process", thread->process);

			list = fill_object(process, thread, false, "threads");
			json_array_append_new(processes, process);
		}
		json_array_append_new(list, json_of(profile, thread));
	}
	json__write(stream, "", json_pack("{so}", "processes", processes), JSON_INDENT(1), "\n");
}
