/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sums up calls by function and by path, in maps that user space reads when it is over. */
#include "bpf/trace/event.h"
#include "bpf/unwind/files.h"

struct generator_key {
	__u64 image;
	__u64 state;
};

TRACE_MAP(call_paths, BPF_MAP_TYPE_HASH, __u64, struct call_path);
TRACE_MAP(suspended_generators, BPF_MAP_TYPE_LRU_HASH, struct generator_key, __u64);

static const struct traced_function new_function = {};

#define ADD(place, amount) __sync_fetch_and_add(&(place), amount)

__noinline int call_counts__note_site(struct event *event)
{
	struct traced_function *function = event ? traced_functions__find(event->site_is_wanted_for) : NULL;
	struct mapping *mapping;
	__u64 address, to_offset;

	if (!event || !function || read_pointer(&address, event->return_address_at))
		return 0;
	mapping = &event->mapping;
	if (mapping__find(mapping, (__u64)BPF_CORE_READ(bpf_get_current_task_btf(), mm), address) != MAPPING_CODE)
		return 0;
	to_offset = mapping->file_offset - mapping->start - 1;
	function->site =
		(__u64)native_files__id(mapping, event->walk.header.pid, true) << 32 | (__u32)(address + to_offset);
	read_pointer(&address, event->registers[REGISTER_FP] + sizeof(__u64));
	function->caller_of_site = address > mapping->start && address <= mapping->end ? address + to_offset : 0;
	return 0;
}

/* Sets event->call.function. Returns false if there is no room for it. */
static __always_inline bool find_function(struct event *event, __u64 code_id)
{
	struct function_record *record = &event->function;
	struct traced_function *function;
	__u64 key;

	python_code__hash_origin(&event->walk, &record->key);
	key = event->call.function = record->key;
	if (!traced_functions__find(key))
		bpf_map_update_elem(&traced_functions, &key, &new_function, BPF_NOEXIST);
	function = traced_functions__find(key);
	if (!function)
		return false;
	if (function->is_announced)
		return true;
	record->header = event->walk.header;
	record->header.type = RECORD_FUNCTION;
	record->code = code_id;
	record->first_line = (__s32)object__u32(&event->walk.code, event->walk.layout.code_first_line);
	function->is_announced = !bpf_ringbuf_output(&ring, record, sizeof(*record), BPF_RB_NO_WAKEUP);
	event->site_is_wanted_for = key;
	return true;
}

/* Whoever finds the path unannounced sends it, so that no other thread's record can refer to it first. */
static __always_inline bool announce_path(struct event *event, struct call_path *path)
{
	__u64 size = sizeof(event->path) + sizeof(event->sample.record) + sample__python_bytes(&event->sample);

	if (!path->is_announced) {
		event->path.header = event->walk.header;
		event->path.header.type = RECORD_CALL_PATH;
		event->path.function = path->function;
		path->is_announced = !bpf_ringbuf_output(&ring, &event->path, size, wakeup_if_filling());
	}
	return path->is_announced;
}

static __always_inline bool find_path(struct event *event, __u64 code_id, __u64 parent)
{
	struct call_path *path;
	__u64 id;

	/* Samples have their own callers. A path then only spares hashing the function's names each time. */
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
		bpf_map_update_elem(&call_paths, &id, &(struct call_path){.function = event->call.function},
				    BPF_NOEXIST);
		path = bpf_map_lookup_elem(&call_paths, &id);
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

static __always_inline __u32 note_references(const struct python_walk *walk, struct traced_function *function)
{
	__u64 idle = references_to(&walk->code, &walk->layout) - 1;

	if (!function->idle_references || idle < function->idle_references)
		function->idle_references = idle;
	return function->idle_references;
}

static __always_inline void recall_generator(struct event *event)
{
	struct generator_key key = {.image = event->walk.header.image, .state = event->state};
	__u64 *earlier_ns = bpf_map_lookup_elem(&suspended_generators, &key);

	event->call.began_unseen = !earlier_ns;
	if (earlier_ns) {
		event->call.earlier_ns = *earlier_ns;
		bpf_map_delete_elem(&suspended_generators, &key);
	}
}

__noinline int call_counts__begin(struct event *event, __u64 code_id, __u64 parent_path)
{
	struct traced_function *function;

	if (!event || !find_path(event, code_id, parent_path) ||
	    !(function = traced_functions__find(event->call.function))) {
		count(COUNT_events_lost, 1);
		return false;
	}
	if (event->call.kind == CALL_ON_STACK)
		event->call.idle_references = note_references(&event->walk, function);
	if (event->kind == EVENT_START) {
		count(COUNT_calls, 1);
		ADD(function->times.calls, 1);
	} else if (settings.tracing >= TRACING_CALLS) {
		ADD(function->resumes, 1);
		recall_generator(event);
	}
	return true;
}

/* The other half of the ring is for the records that names and counts depend on. */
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

/* A generator's latency is that of all its runs together. */
static __always_inline void add_latency(struct event *event, struct open_call *call, struct traced_function *function,
					__u64 ns)
{
	struct generator_key key;

	if (event->kind == EVENT_UNWIND)
		ADD(function->exceptions, 1);
	if (call->began_unseen)
		return;
	ns += call->earlier_ns;
	key = (struct generator_key){.image = event->walk.header.image, .state = call->state};
	if (event->kind == EVENT_YIELD)
		bpf_map_update_elem(&suspended_generators, &key, &ns, BPF_ANY);
	else
		ADD(function->histogram[at_most(histogram__bucket(ns), HISTOGRAM_BUCKETS - 1)], 1);
}

__noinline int call_counts__end(struct event *event, struct open_call *call, __u32 end_was_seen)
{
	struct traced_function *function = call ? traced_functions__find(call->function) : NULL;
	__u64 total_ns, self_ns, id;
	struct call_path *path;

	if (!event || !call || !function)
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
	id = call->path;
	path = bpf_map_lookup_elem(&call_paths, &id);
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
