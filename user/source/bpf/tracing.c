/* SPDX-License-Identifier: MIT */
#include "source/bpf/tracing.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "source/bpf/loaded.h"
#include "source/bpf/uprobes.h"
#include "util/clock.h"
#include "util/descriptor.h"

/* For threads that are preempted within the program, beyond two for each CPU. */
#define SPARE_WORKSPACES 128

#define TIMED_BATCHES 8
#define CALLS_PER_BATCH 100

int tracing__prepare(struct krait_bpf *bpf)
{
	struct settings *settings = (struct settings *)&bpf->rodata->settings;
	const struct {
		struct bpf_map *map;
		uint32_t entries;
	} sizes[] = {
		{bpf->maps.events, 2 * settings->cpus + SPARE_WORKSPACES},
		{bpf->maps.call_sets, CALL_SETS},
		{bpf->maps.open_calls, CALL_SETS * CALL_WAYS},
		{bpf->maps.traced_functions, MAX_TRACED_FUNCTIONS},
		{bpf->maps.call_paths, MAX_CALL_PATHS},
		{bpf->maps.suspended_generators, MAX_SUSPENDED_GENERATORS},
	};
	int result = bpf_program__set_autoload(bpf->progs.on_event, settings->tracing);

	for (size_t i = 0; i < G_N_ELEMENTS(sizes) && !result; i++)
		result = bpf_map__set_max_entries(sizes[i].map, settings->tracing ? sizes[i].entries : 1);
	if (settings->tracing) {
		settings->workspaces = sizes[0].entries;
		uprobes__prepare(bpf->progs.on_event);
	}
	return result ? result
		      : bpf_map__set_max_entries(bpf->maps.code_buffers, settings->cpus + settings->workspaces);
}

struct uprobes *tracing__attach(struct capture *capture, pid_t pid, int file, const uint64_t offsets[EVENT_KINDS],
				const union probe_cookie cookies[EVENT_KINDS])
{
	uint64_t words[EVENT_KINDS];

	for (int event = 0; event < EVENT_KINDS; event++)
		words[event] = cookies[event].word;
	return uprobes__attach(capture__programs(capture)->progs.on_event, pid, file, offsets, words, EVENT_KINDS);
}

void tracing__detach(struct uprobes *uprobes)
{
	uprobes__detach(uprobes);
}

void tracing__detach_now(struct uprobes *uprobes)
{
	uprobes__detach_now(uprobes);
}

/* Turns an address into an offset in the first object, which is krait's executable. */
static int find_offset(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size, void *context)
{
	uint64_t *place = context, address = *place - object->dlpi_addr;

	for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
	     segment++) {
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			*place = address - segment->p_vaddr + segment->p_offset;
	}
	return 1;
}

uint64_t tracing__time_trap(struct capture *capture, void (*function)(void))
{
	auto_close int own = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	uint64_t offset = (uint64_t)function, least_ns = UINT64_MAX;
	union probe_cookie cookie = {0};
	struct uprobes *uprobes;

	cookie.event = EVENT_KINDS;
	dl_iterate_phdr(find_offset, &offset);
	uprobes = uprobes__attach(capture__programs(capture)->progs.on_event, getpid(), own, &offset,
				  (uint64_t[]){cookie.word}, 1);
	if (!uprobes)
		return 0;
	for (int batch = 0; batch < TIMED_BATCHES; batch++) {
		uint64_t began = clock_ns(CLOCK_MONOTONIC), took;

		for (int i = 0; i < CALLS_PER_BATCH; i++)
			function();
		took = clock_ns(CLOCK_MONOTONIC) - began;
		least_ns = MIN(least_ns, took);
	}
	uprobes__detach(uprobes);
	return least_ns / CALLS_PER_BATCH;
}

bool tracing__follows(const struct capture *capture, pid_t pid)
{
	struct process_state process;

	return !bpf_map_lookup_elem(bpf_map__fd(capture__programs(capture)->maps.processes), &pid, &process);
}

bool tracing__outlasts_main_thread(const struct capture *capture)
{
	return uprobes__are_links(capture__programs(capture)->progs.on_event);
}

bool tracing__has_functions(const struct capture *capture)
{
	uint64_t first;

	return !bpf_map_get_next_key(bpf_map__fd(capture__programs(capture)->maps.traced_functions), NULL, &first);
}

bool tracing__read_function(const struct capture *capture, uint64_t key, struct traced_function *function)
{
	return !bpf_map_lookup_elem(bpf_map__fd(capture__programs(capture)->maps.traced_functions), &key, function);
}

bool tracing__take_path(struct capture *capture, uint64_t id, struct call_times *times)
{
	struct call_path path;

	if (bpf_map_lookup_and_delete_elem(bpf_map__fd(capture__programs(capture)->maps.call_paths), &id, &path))
		return false;
	*times = path.times;
	return true;
}

void tracing__take_open_calls(struct capture *capture, open_call_taker *take, void *context)
{
	const struct krait_bpf *bpf = capture__programs(capture);
	const size_t bytes = CALL_SETS * sizeof(struct call_set);
	uint64_t *keys = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(bpf->maps.call_sets), 0);
	struct open_call call;

	if (keys == MAP_FAILED)
		return;
	for (uint32_t number = 0; number < CALL_SETS * CALL_WAYS; number++) {
		uint64_t key = __atomic_load_n(&keys[number], __ATOMIC_ACQUIRE);

		/* A running process may have given the number to another call meanwhile, of which this is a mixture. */
		if (key > RESERVED_KEY && !bpf_map_lookup_elem(bpf_map__fd(bpf->maps.open_calls), &number, &call) &&
		    key == __atomic_load_n(&keys[number], __ATOMIC_ACQUIRE) && take(context, number, &call))
			__atomic_store_n(&keys[number], 0, __ATOMIC_RELEASE);
	}
	munmap(keys, bytes);
}

GArray *tracing__functions(const struct capture *capture)
{
	int fd = bpf_map__fd(capture__programs(capture)->maps.traced_functions);
	GArray *keys = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	for (uint64_t key; !bpf_map_get_next_key(fd, keys->len ? &key : NULL, &key);)
		g_array_append_val(keys, key);
	return keys;
}
