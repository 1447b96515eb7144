/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Sums calls by function and by call path, in maps that user space reads at the end. A path's id is a hash of its
 * parent's id, the Python frames since the parent, and the function. Only a path's first call sends a record.
 */
#include "bpf/trace/event.h"

struct generator_key {
	__u64 image;
	__u64 state;
};

MAP(traced_functions, HASH, __u64, struct traced_function, SIZED_AT_LOAD, 0);
MAP(call_paths, HASH, __u64, struct call_path, SIZED_AT_LOAD, 0);

/* The time for which each suspended generator has run so far, in nanoseconds. */
MAP(suspended_generators, LRU_HASH, struct generator_key, __u64, SIZED_AT_LOAD, 0);

static const struct traced_function new_function = {};

#define ADD(total, amount) __sync_fetch_and_add(&(total), amount)

__noinline int call_counts__note_site(struct event *event)
{
	REQUIRE(event);
	struct traced_function *function = lookup(traced_functions, event->site_is_wanted_for);
	__u64 mm = (__u64)BPF_CORE_READ(bpf_get_current_task_btf(), mm), returns[2], to_offset;
	struct mapping *mapping = &event->mapping;

	arch__return_addresses(event->registers, event->position.stack_pointer, returns);
	if (!function || mapping__find(mapping, mm, returns[0]) != MAPPING_CODE)
		return 0;
	/* As in a native frame, the offset is that of the call instruction's last byte. */
	to_offset = mapping->file_offset - mapping->start - 1;
	function->site =
		(__u64)native_files__id(mapping, event->walk.header.pid, true) << 32 | (__u32)(returns[0] + to_offset);
	function->caller_of_site =
		returns[1] > mapping->start && returns[1] <= mapping->end ? returns[1] + to_offset : 0;
	return 0;
}

/* Sets event->call.function. Returns false if there is no room for it. */
static __always_inline bool find_function(struct event *event, __u64 code_id)
{
	struct function_record *record = &event->function;
	struct traced_function *function;
	__u64 key;

	python_code__hash_origin(&event->walk);
	key = event->call.function = record->key = event->walk.hash;
	function = lookup(traced_functions, key) ?: insert(traced_functions, &key, &new_function);
	if (!function)
		return false;
	if (function->is_announced)
		return true;
	record->header = event->walk.header;
	record->header.type = RECORD_FUNCTION;
	record->code = code_id;
	record->first_line = (__s32)object__u32(&event->walk.code, event->walk.layout.code_first_line);
	function->is_announced = ring__send(record, sizeof(*record), BPF_RB_NO_WAKEUP);
	event->site_is_wanted_for = key;
	return true;
}

/* Every thread that finds the path unannounced sends it, so that no record can refer to a path that is not sent. */
static __always_inline bool announce_path(struct event *event, struct call_path *path)
{
	__u64 size = sizeof(event->path) + sizeof(event->sample.record) +
		     sample__bytes_before(&event->sample, FRAMES_KERNEL);

	if (!path->is_announced) {
		event->path.header = event->walk.header;
		event->path.header.type = RECORD_CALL_PATH;
		event->path.function = path->function;
		path->is_announced = ring__send(&event->path, size, wakeup_if_filling());
	}
	return path->is_announced;
}

/* Sets event->call.function and, if there is room, event->call.path. Returns false if the function has no room. */
static __always_inline bool find_path(struct event *event, __u64 code_id, __u64 parent)
{
	struct call_path *path;
	__u64 id;

	/* Samples find their own callers. A path then serves only as a cache of the hash of the function's names. */
	if (settings.tracing < TRACING_CALLS) {
		parent = event->sample.record.python_depth = 0;
		event->sample.record.python_end = CHAIN_COMPLETE;
	}
	event->path.parent = parent;
	event->path.id = mix(mix(code_id, parent), (__u64)(settings.paths_by_thread ? event->walk.header.tid : 0) << 8 |
							   event->sample.record.python_end);
	if (event->sample.record.python_depth)
		event->path.id = mix(event->path.id, event->frames_hash);
	id = event->path.id |= 1ull << 63;

	path = bpf_map_lookup_elem(&call_paths, &id);
	if (!path) {
		if (!find_function(event, code_id))
			return false;
		path = insert(call_paths, &id, &(struct call_path){.function = event->call.function});
	}
	if (path)
		event->call.function = path->function;
	if (!path || !announce_path(event, path)) {
		count(COUNT_calls_unplaced, event->kind == EVENT_START);
		return true;
	}
	event->call.path = id;
	if (event->kind == EVENT_START)
		ADD(path->times.calls, 1);
	return true;
}

__noinline int call_counts__begin(struct event *event, __u64 code_id, __u64 parent_path)
{
	REQUIRE(event);
	struct traced_function *function;

	if (!find_path(event, code_id, parent_path) || !(function = lookup(traced_functions, event->call.function))) {
		count(COUNT_events_lost, 1);
		return false;
	}
	if (event->call.kind == CALL_ON_STACK) {
		/* One of the references is this call's own. */
		__u64 idle = reference_count(&event->walk.code, &event->walk.layout) - 1;

		if (!function->idle_references || idle < function->idle_references)
			function->idle_references = idle;
		event->call.idle_references = function->idle_references;
	}
	if (event->kind == EVENT_START) {
		count(COUNT_calls, 1);
		ADD(function->times.calls, 1);
	} else if (settings.tracing >= TRACING_CALLS) {
		struct generator_key key = {.image = event->walk.header.image, .state = event->state};
		__u64 *earlier_ns = bpf_map_lookup_elem(&suspended_generators, &key);

		ADD(function->resumes, 1);
		event->call.began_unseen = !earlier_ns;
		if (earlier_ns) {
			event->call.earlier_ns = *earlier_ns;
			bpf_map_delete_elem(&suspended_generators, &key);
		}
	}
	return true;
}

/* The timeline may use only half of the ring. The rest is for the records that names and counts depend on. */
static __always_inline void add_to_timeline(const struct event *event, const struct open_call *call, __u64 duration_ns)
{
	struct call_record *record = NULL;

	if (call->path && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 2)
		record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record) {
		count(COUNT_timeline_dropped, 1);
		return;
	}
	record->header = event->walk.header;
	record->header.type = RECORD_CALL;
	record->path = call->path;
	record->began_ns = call->began_ns;
	record->duration_ns = duration_ns;
	record->outermost_began_ns = call->outermost_began_ns;
	record->pthread = event->walk.pthread;
	__builtin_memcpy(record->thread_name, event->sample.record.thread_name, THREAD_NAME_BYTES);
	bpf_ringbuf_submit(record, wakeup_if_filling());
}

/* A generator enters the histogram once, when it ends, with the sum of its times from each resume to the yield. */
static __always_inline void add_latency(struct event *event, struct open_call *call, struct traced_function *function,
					__u64 ns)
{
	struct generator_key key = {.image = event->walk.header.image, .state = call->state};

	if (event->kind == EVENT_UNWIND)
		ADD(function->exceptions, 1);
	if (call->began_unseen)
		return;
	ns += call->earlier_ns;
	if (event->kind == EVENT_YIELD)
		bpf_map_update_elem(&suspended_generators, &key, &ns, BPF_ANY);
	else
		ADD(function->histogram[at_most(histogram__bucket(ns), HISTOGRAM_BUCKETS - 1)], 1);
}

__noinline int call_counts__end(struct event *event, struct open_call *call, __u32 end_was_seen)
{
	REQUIRE(event && call);
	struct traced_function *function = lookup(traced_functions, call->function);
	__u64 total_ns, self_ns;
	struct call_path *path;

	if (!function)
		return 0;
	if (end_was_seen && !function->site_is_of_end) {
		function->site_is_of_end = true;
		event->site_is_wanted_for = call->function;
	}
	if (settings.tracing < TRACING_CALLS)
		return 0;

	total_ns = (end_was_seen ? event->now : call->seen_ns) - call->began_ns;
	self_ns = total_ns - at_most(call->children_ns, total_ns);
	ADD(function->times.total_ns, call->is_recursive ? 0 : total_ns);
	ADD(function->times.self_ns, self_ns);
	path = lookup(call_paths, call->path);
	if (path) {
		ADD(path->times.total_ns, call->is_recursive ? 0 : total_ns);
		ADD(path->times.self_ns, self_ns);
	} else {
		ADD(function->unplaced_self_ns, self_ns);
	}
	if (end_was_seen) {
		add_latency(event, call, function, total_ns);
	} else {
		count(COUNT_calls_unfinished, 1);
		ADD(function->unfinished, 1);
	}
	if (settings.tracing == TRACING_TIMELINE)
		add_to_timeline(event, call, total_ns);
	return 0;
}
