/* SPDX-License-Identifier: MIT */
#include "collect/sample_labels.h"

#include "profile/labels.h"
#include "profile/timeline.h"

#define THREAD_ROOT "thread %u (%s)"

static uint64_t track_key(const struct record_header *header)
{
	return header->image << TID_BITS | header->tid;
}

/* Frees `name`. */
static uint32_t add_root(struct profile *profile, uint32_t parent, char *name)
{
	uint32_t frame =
		profile__intern(profile, &(struct function){.kind = KIND_PROCESS, .name = name, .file = ""}, 0);

	g_free(name);
	return profile__intern_node(profile, parent, frame);
}

static uint32_t root_of(unsigned grouping, struct profile *profile, const struct image *image, uint32_t tid,
			const char *thread)
{
	uint32_t node = add_root(profile, NO_NODE, g_strdup(image->label));
	const char *container = image->service.container;

	if (grouping & BY_CONTAINER)
		node = add_root(profile, node,
				container ? g_strdup_printf("container %.*s", SHORT_CONTAINER_ID_DIGITS, container)
					  : g_strdup("no container"));
	if (grouping & BY_PID)
		node = add_root(profile, node, g_strdup_printf("pid %d", image->pid));
	if (grouping & BY_THREAD)
		node = add_root(profile, node, g_strdup_printf(THREAD_ROOT, tid, thread));
	return node;
}

static uint32_t labels_of(const struct recording_options *options, struct profile *profile, const struct image *image,
			  const struct sample_record *sample, const char *thread)
{
	static const char *const activities[] = {
#define X(activity, word) [activity] = (word),
		ACTIVITIES(X)
#undef X
	};
	g_autoptr(GArray) labels = options->labels ? g_array_copy((GArray *)options->labels)
						   : g_array_new(FALSE, FALSE, sizeof(struct label));
	g_autofree char *pid_text = g_strdup_printf("%d", image->pid);
	g_autofree char *tid_text = g_strdup_printf("%u", sample->header.tid);
	const struct label own[] = {
		{LABEL_GIL, sample->holds_gil ? GIL_HELD : NULL},
		{LABEL_STATE,
		 options->mode->needs & (SOURCE_WAITS | SOURCE_THREAD_LIST) ? activities[sample->activity] : NULL},
		{LABEL_SERVICE, image->service.name},
		{LABEL_PID, pid_text},
		{LABEL_THREAD, thread},
		{LABEL_TID, tid_text},
		{LABEL_PYTHON_VERSION, interpreter__version(image->origin.interpreter)},
		{LABEL_CONTAINER_ID, image->service.container},
		{LABEL_SYSTEMD_UNIT, image->service.unit},
		{LABEL_POD_UID, image->service.pod},
	};
	enum label_level widest = options->labels ? LEVEL_HOST : options->labels_threads ? LEVEL_PROCESS : LEVEL_SAMPLE;

	for (const struct label *label = own; label < own + G_N_ELEMENTS(own); label++) {
		if (label->value && *label->value && label__info(label->key).level >= widest)
			g_array_append_vals(labels, label, 1);
	}
	return profile__intern_labels(profile, (const struct label *)labels->data, labels->len);
}

static void rename_thread(struct profile *profile, const struct record_header *header, const char *former,
			  const char *name)
{
	g_autofree char *former_root = g_strdup_printf(THREAD_ROOT, header->tid, former);
	g_autofree char *new_root = g_strdup_printf(THREAD_ROOT, header->tid, name);
	g_autofree char *tid = g_strdup_printf("%u", header->tid);
	uint32_t track;

	profile__rename(profile, &(struct function){.kind = KIND_PROCESS, .name = former_root, .file = ""}, new_root);
	for (uint32_t i = 0; i < profile->label_sets->len; i++) {
		const struct label_set *set = profile__labels(profile, i);

		if (g_strcmp0(label_set__find(set, LABEL_TID), tid) == 0 &&
		    g_strcmp0(label_set__find(set, LABEL_THREAD), former) == 0)
			profile__relabel(profile, i, LABEL_THREAD, name);
	}
	if (profile->timeline && timeline__find_thread(profile->timeline, track_key(header), &track)) {
		struct timeline_thread *thread =
			&g_array_index(profile->timeline->threads, struct timeline_thread, track);

		g_free(thread->name);
		thread->name = g_strdup(name);
	}
}

const char *sample_labels__name_thread(const struct collection *collection, struct profile *profile,
				       const struct sample_record *sample)
{
	bool uses_names = sample_labels__separate_threads(collection->options) || profile->timeline;
	const struct image *image = uses_names ? processes__find(collection->processes, sample->header.image) : NULL;
	g_autofree char *former = NULL;
	const char *name = image ? known_threads__update(image->threads, sample, &former) : NULL;

	if (former)
		rename_thread(profile, &sample->header, former, name);
	return name;
}

bool sample_labels__find(const struct collection *collection, struct profile *profile,
			 const struct sample_record *sample, struct attribution *attribution)
{
	const struct image *image = processes__find(collection->processes, sample->header.image);
	const char *thread = sample_labels__name_thread(collection, profile, sample);

	if (!image)
		return false;
	attribution->root = root_of(collection->options->grouping, profile, image, sample->header.tid, thread);
	attribution->labels = labels_of(collection->options, profile, image, sample, thread);
	return true;
}

bool sample_labels__find_track(const struct collection *collection, struct profile *profile,
			       const struct sample_record *sample, uint32_t *track)
{
	const struct record_header *header = &sample->header;
	struct timeline_thread thread = {.pid = header->pid, .tid = header->tid};

	if (timeline__find_thread(profile->timeline, track_key(header), track))
		return true;
	thread.name = (char *)sample_labels__name_thread(collection, profile, sample);
	if (!thread.name)
		return false;
	thread.process = processes__find(collection->processes, header->image)->label;
	*track = timeline__add_thread(profile->timeline, track_key(header), &thread);
	return true;
}
