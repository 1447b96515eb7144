/* SPDX-License-Identifier: MIT */
#include "collect/sample_labels.h"

#include <string.h>

#include "proc/container.h"
#include "profile/labels.h"
#include "profile/timeline.h"
#include "util/text.h"

/* Every pid that Linux gives out fits into this many bits. */
#define TID_BITS 22

bool sample_labels__separate_threads(const struct sample_labels *config)
{
	return config->grouping & BY_THREAD || config->labels;
}

static struct function group_of(const char *name)
{
	return (struct function){.kind = KIND_PROCESS, .name = name, .file = ""};
}

static char *thread_group_name(uint32_t tid, const char *thread)
{
	return g_strdup_printf("thread %u (%s)", tid, thread);
}

static uint64_t track_key(const struct record_header *header)
{
	return header->image << TID_BITS | header->tid;
}

/* Frees `name`. */
static uint32_t descend_to_group(struct profile *profile, uint32_t parent, char *name)
{
	g_autofree char *owned = name;
	struct function group = group_of(owned);

	return profile__intern_node(profile, parent, profile__intern(profile, &group, 0));
}

static uint32_t root_of(unsigned grouping, struct profile *profile, const struct image *image, uint32_t tid,
			const char *thread)
{
	uint32_t node = descend_to_group(profile, NO_NODE, g_strdup(image->label));
	const char *container = image->service.container;

	if (grouping & BY_CONTAINER)
		node = descend_to_group(
			profile, node,
			container ? g_strdup_printf("container %.*s", SHORT_CONTAINER_ID_DIGITS, container)
				  : g_strdup("no container"));
	if (grouping & BY_PID)
		node = descend_to_group(profile, node, g_strdup_printf("pid %d", image->pid));
	if (grouping & BY_THREAD)
		node = descend_to_group(profile, node, thread_group_name(tid, thread));
	return node;
}

static void add_labels(GArray *labels, const struct label *own, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (own[i].value && *own[i].value)
			g_array_append_val(labels, own[i]);
	}
}

static uint32_t labels_of(const struct sample_labels *config, struct profile *profile, const struct image *image,
			  const struct sample_record *sample, const char *thread)
{
	static const char *const activities[] = {
#define X(activity, word) [activity] = (word),
		ACTIVITIES(X)
#undef X
	};
	g_autoptr(GArray) labels = config->labels ? g_array_copy((GArray *)config->labels)
						  : g_array_new(FALSE, FALSE, sizeof(struct label));
	g_autofree char *pid_text = g_strdup_printf("%d", image->pid);
	g_autofree char *tid_text = g_strdup_printf("%u", sample->header.tid);
	const struct label of_sample[] = {
		{LABEL_GIL, sample->holds_gil ? GIL_HELD : NULL},
		{LABEL_STATE, config->labels_state ? activities[sample->activity] : NULL},
	};
	const struct label of_thread[] = {
		{LABEL_SERVICE, image->service.name},
		{LABEL_PID, pid_text},
		{LABEL_THREAD, thread},
		{LABEL_TID, tid_text},
		{LABEL_PYTHON_VERSION, interpreter__version(image->origin.interpreter)},
		{LABEL_CONTAINER_ID, image->service.container},
		{LABEL_SYSTEMD_UNIT, image->service.unit},
		{LABEL_POD_UID, image->service.pod},
	};

	add_labels(labels, of_sample, G_N_ELEMENTS(of_sample));
	if (config->labels)
		add_labels(labels, of_thread, G_N_ELEMENTS(of_thread));
	return profile__intern_labels(profile, (const struct label *)labels->data, labels->len);
}

static void rename_thread(struct profile *profile, const struct record_header *header, const char *former,
			  const char *name)
{
	g_autofree char *former_group = thread_group_name(header->tid, former);
	g_autofree char *new_group = thread_group_name(header->tid, name);
	g_autofree char *tid = g_strdup_printf("%u", header->tid);
	struct function group = group_of(former_group);
	uint32_t track;

	profile__rename(profile, &group, new_group);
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

static const char *name_of_thread(struct profile *profile, const struct image *image,
				  const struct sample_record *sample)
{
	g_autofree char *former = NULL;
	const char *name = known_threads__update(image->threads, sample, &former);

	if (former)
		rename_thread(profile, &sample->header, former, name);
	return name;
}

void sample_labels__update_thread(const struct sample_labels *config, struct profile *profile,
				  const struct sample_record *sample)
{
	const struct image *image = sample_labels__separate_threads(config) || profile->timeline
					    ? processes__find(config->processes, sample->header.image)
					    : NULL;

	if (image)
		name_of_thread(profile, image, sample);
}

bool sample_labels__find(const struct sample_labels *config, struct profile *profile,
			 const struct sample_record *sample, struct attribution *attribution)
{
	const struct image *image = processes__find(config->processes, sample->header.image);
	const char *thread;

	if (!image)
		return false;
	thread = sample_labels__separate_threads(config) ? name_of_thread(profile, image, sample) : NULL;
	*attribution = (struct attribution){
		.root = root_of(config->grouping, profile, image, sample->header.tid, thread),
		.labels = labels_of(config, profile, image, sample, thread),
	};
	return true;
}

bool sample_labels__find_track(const struct sample_labels *config, struct timeline *timeline,
			       const struct sample_record *sample, uint32_t *track)
{
	const struct record_header *header = &sample->header;
	const struct image *image = processes__find(config->processes, header->image);
	g_autofree char *name = NULL;

	if (timeline__find_thread(timeline, track_key(header), track))
		return true;
	if (!image)
		return false;
	name = g_strdup(known_threads__name(image->threads, header->tid))
		       ?: text__from_bytes(sample->thread_name, strnlen(sample->thread_name, THREAD_NAME_BYTES));
	*track = timeline__add_thread(
		timeline, track_key(header),
		&(struct timeline_thread){
			.pid = header->pid, .tid = header->tid, .process = image->label, .name = name});
	return true;
}
