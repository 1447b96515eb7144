/* SPDX-License-Identifier: MIT */
#include "collect/generated_frames.h"

#include "collect/native_threads.h"

static void name_frame(const struct collection *collection, const struct sample_record *sample,
		       struct native_frame *frame)
{
	struct image *image = processes__find(collection->processes, sample->header.image);
	uint64_t address = (uint64_t)(frame->file - FILE_ANONYMOUS) << 32 | frame->offset;
	struct function function;
	bool is_named;

	if (image && !image->generated)
		image->generated = generated_code__new(&collection->processes->generated, image->pid);
	is_named = image && generated_code__find(image->generated, address, sample->time_ns, &function);
	frame->file = is_named ? FILE_GENERATED : FILE_ANONYMOUS;
	frame->offset = is_named ? profile__intern(collection->profile, &function, 0) : 0;
}

struct sample_record *generated_frames__name(const struct collection *collection, const struct sample_record *sample,
					     size_t size)
{
	const struct native_frame *frames = native_frames_of(sample);
	struct sample_record *copy = NULL;

	for (unsigned i = 0; i < sample->native_depth; i++) {
		if (native_frame__is_anonymous(&frames[i])) {
			copy = copy ?: g_memdup2(sample, size);
			name_frame(collection, sample, (struct native_frame *)&native_frames_of(copy)[i]);
		}
	}
	return copy;
}

void generated_frames__move(const struct sample_record *sample, void *kernel_frames, const struct profile *old,
			    struct profile *profile)
{
	struct native_frame *frames = (struct native_frame *)((uint64_t *)kernel_frames + sample->kernel_depth);

	for (struct native_frame *frame = frames; frame < frames + sample->native_depth; frame++) {
		if (frame->file == FILE_GENERATED)
			frame->offset = profile__intern(
				profile, profile__function(old, profile__frame(old, frame->offset)->function), 0);
	}
}
