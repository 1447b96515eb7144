/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A sample under construction. Frames must be added in the order of the record: Python, kernel, native, Cython. */
#pragma once

#include "bpf/common.h"

struct sample_buffer {
	struct sample_record record;
	__u8 frames[MAX_SAMPLE_FRAME_BYTES];
};

static __always_inline struct python_frame *sample__python_frame(struct sample_buffer *sample, __u64 index)
{
	return (struct python_frame *)sample->frames + at_most(index, MAX_PYTHON_FRAMES - 1);
}

static __always_inline __u64 sample__python_bytes(const struct sample_buffer *sample)
{
	return at_most(sample->record.python_depth, MAX_PYTHON_FRAMES) * sizeof(struct python_frame);
}

static __always_inline __u64 sample__bytes_before_native(const struct sample_buffer *sample)
{
	return sample__python_bytes(sample) + at_most(sample->record.kernel_depth, MAX_KERNEL_FRAMES) * sizeof(__u64);
}

static __always_inline void *sample__kernel_frames(struct sample_buffer *sample)
{
	return &sample->frames[sample__python_bytes(sample)];
}

static __always_inline struct native_frame *sample__native_frame(struct sample_buffer *sample, __u64 index)
{
	return (struct native_frame *)&sample->frames[sample__bytes_before_native(sample)] +
	       at_most(index, MAX_NATIVE_FRAMES - 1);
}

static __always_inline __u64 sample__bytes_before_cython(const struct sample_buffer *sample)
{
	return sample__bytes_before_native(sample) +
	       at_most(sample->record.native_depth, MAX_NATIVE_FRAMES) * sizeof(struct native_frame);
}

static __always_inline struct cython_frame *sample__cython_frame(struct sample_buffer *sample, __u64 index)
{
	return (struct cython_frame *)&sample->frames[sample__bytes_before_cython(sample)] +
	       at_most(index, MAX_CYTHON_FRAMES - 1);
}

static __always_inline __u64 sample__size(const struct sample_buffer *sample)
{
	return sizeof(sample->record) + sample__bytes_before_cython(sample) +
	       at_most(sample->record.cython_depth, MAX_CYTHON_FRAMES) * sizeof(struct cython_frame);
}

#ifdef __bpf__
static __always_inline void sample__begin(struct sample_buffer *sample, struct record_header header,
					  struct task_struct *task, __u64 now)
{
	sample->record = (struct sample_record){.header = header, .time_ns = now};
	__builtin_memcpy(sample->record.thread_name, task->comm, THREAD_NAME_BYTES);
}
#endif
