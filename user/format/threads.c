/* SPDX-License-Identifier: MIT */
#include "format/threads.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "profile/labels.h"
#include "profile/profile.h"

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

#define FOR_EACH_FRAME(node, profile, thread)                                                 \
	for (uint32_t node = (thread)->leaf; profile__node(profile, node)->parent != NO_NODE; \
	     (node) = profile__node(profile, node)->parent)

static int32_t line_at(const struct profile *profile, uint32_t node)
{
	return profile__frame(profile, profile__node(profile, node)->frame)->line;
}

static void write_thread(const struct profile *profile, const struct thread *thread, FILE *stream)
{
	const char *state = label_of(thread, LABEL_STATE);

	fprintf(stream, "\nThread %ld \"%s\": %s%s\n", thread->tid, label_of(thread, LABEL_THREAD),
		strcmp(state, "gil_wait") == 0 ? "waiting for the GIL" : state,
		*label_of(thread, LABEL_GIL) ? ", holds the GIL" : "");
	FOR_EACH_FRAME(node, profile, thread)
	{
		g_autofree char *text = profile__frame_text(profile, profile__node(profile, node)->frame);

		fprintf(stream, "    %s\n", text);
	}
}

int threads__write_text(const void *content, FILE *stream)
{
	const struct profile *profile = content;
	g_autoptr(GArray) threads = threads_of(profile);

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread *thread = &g_array_index(threads, struct thread, i);

		if (!i || thread->pid != thread[-1].pid)
			fprintf(stream, "%sProcess %ld: %s (Python %s)\n", i ? "\n\n" : "", thread->pid,
				thread->process, label_of(thread, LABEL_PYTHON_VERSION));
		write_thread(profile, thread, stream);
	}
	return 0;
}

static json_t *json_of(const struct profile *profile, const struct thread *thread)
{
	json_t *frames = json_array();

	FOR_EACH_FRAME(node, profile, thread)
	{
		const struct function *function = profile__function_at(profile, node);

		json_array_append_new(frames, json_pack("{ss ss ss si}", "kind", frame_kind__name(function->kind),
							"name", function->name, "file", function->file, "line",
							function->kind == KIND_NATIVE ? 0 : line_at(profile, node)));
	}
	return json_pack("{sI ss ss sb so}", "tid", (json_int_t)thread->tid, "name", label_of(thread, LABEL_THREAD),
			 "state", label_of(thread, LABEL_STATE), "holds_gil", *label_of(thread, LABEL_GIL) != 0,
			 "frames", frames);
}

int threads__write_json(const void *content, FILE *stream)
{
	const struct profile *profile = content;
	g_autoptr(GArray) threads = threads_of(profile);
	json_t *processes = json_array(), *whole = json_pack("{so}", "processes", processes), *list = NULL;
	int failed = 0;

	for (unsigned i = 0; i < threads->len; i++) {
		const struct thread *thread = &g_array_index(threads, struct thread, i);

		if (!i || thread->pid != thread[-1].pid) {
			list = json_array();
			failed |= json_array_append_new(
				processes,
				json_pack("{sI ss ss so}", "pid", (json_int_t)thread->pid, "process", thread->process,
					  "python", label_of(thread, LABEL_PYTHON_VERSION), "threads", list));
		}
		failed = failed || json_array_append_new(list, json_of(profile, thread));
	}
	json_dumpf(whole, stream, JSON_INDENT(1));
	fputc('\n', stream);
	json_decref(whole);
	return failed ? -ENOMEM : 0;
}
