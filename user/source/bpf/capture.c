/* SPDX-License-Identifier: MIT */
#include "source/bpf/capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/mman.h>

#include "os/privileges.h"
#include "proc/file_access.h"
#include "proc/helpers.h"
#include "source/bpf/host.h"
#include "source/bpf/loaded.h"
#include "source/bpf/ticks.h"
#include "source/bpf/uprobes.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/message.h"
#include "util/seed.h"
#include "util/text.h"

#define MAINTENANCES_PER_LOOK (60 / MAX_DRAIN_SECONDS)

/* The ring holds a second of typical samples from every CPU, within these bounds. */
#define TYPICAL_SAMPLE_BYTES 1024
#define MIN_RING_BYTES (4u << 20)
#define MAX_RING_BYTES (64u << 20)

/* While user space is busy. Samples can be thirty times the typical size, and bring code objects. */
#define SPOOLINGS_PER_RING 200
#define MIN_SPOOL_INTERVAL_NS (10 * NS_PER_MS)
#define MAX_SPOOL_INTERVAL_NS (200 * NS_PER_MS)

#define WAITS_PER_SECOND 2000

#define MAX_KERNEL_SYMBOLS 32768

#define ALLOCATION_ATTEMPTS 10
#define ALLOCATION_PAUSE_US 1000

struct capture {
	struct krait_bpf *bpf;
	struct ring *ring;
	struct ticks *ticks;
	bool has_timeline;
	GHashTable *kernel_symbols; /* by address */
	unsigned maintenances;
};

G_GNUC_PRINTF(2, 0) static int print_from_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	(void)level;
	return vfprintf(stderr, format, arguments);
}

static uint64_t typical_bytes_per_second(const struct capture_options *options)
{
	uint64_t rate = NS_PER_SECOND / options->period_ns + (options->mode == MODE_CPU ? 0 : WAITS_PER_SECOND);

	return libbpf_num_possible_cpus() * rate * TYPICAL_SAMPLE_BYTES;
}

static uint32_t ring_bytes(const struct capture_options *options)
{
	uint64_t wanted = typical_bytes_per_second(options);
	uint32_t bytes = MIN_RING_BYTES;

	while ((bytes < wanted || options->tracing == TRACING_TIMELINE) && bytes < MAX_RING_BYTES)
		bytes *= 2;
	return bytes;
}

/* Traced calls come at any rate. */
static uint64_t spool_interval_ns(const struct capture_options *options)
{
	uint64_t full_after_ns = ring_bytes(options) * NS_PER_SECOND / typical_bytes_per_second(options);

	return options->tracing
		       ? MIN_SPOOL_INTERVAL_NS
		       : CLAMP(full_after_ns / SPOOLINGS_PER_RING, MIN_SPOOL_INTERVAL_NS, MAX_SPOOL_INTERVAL_NS);
}

/* Also teaches the programs which pid namespace is krait's, and proves that they can read this kernel's mappings. */
static int identify_self(struct capture *capture)
{
	auto_close int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct file_key key;

	return fd < 0 ? -errno : capture__identify(capture, fd, &key);
}

/* These two return NULL, or the step that failed with errno set. */
static const char *load(struct capture *capture, const struct capture_options *options)
{
	const char *waits = g_getenv("KRAIT_DEBUG_WAITS_PER_SECOND");
	uint32_t size = ring_bytes(options);
	struct krait_bpf *bpf = capture->bpf = krait_bpf__open();

	if (!bpf)
		return "open the BPF programs";
	bpf->rodata->settings = (struct settings){
		.period_ns = options->period_ns,
		.ring_wake_bytes = size / 4,
		.seed = random_seed(),
		.scope = options->scope,
		.mode = options->mode,
		.waits_per_second = waits ? g_ascii_strtoull(waits, NULL, 10) : WAITS_PER_SECOND,
		.native = options->native,
		.gil_only = options->gil_only,
		.names_threads = options->names_threads,
		.tracing = options->tracing,
		.paths_by_thread = options->paths_by_thread,
		.cpus = libbpf_num_possible_cpus(),
	};
	/* Verifying takes most of the time that krait needs to start. */
	bpf_program__set_autoload(bpf->progs.on_tick, options->mode != MODE_OFF_CPU);
	bpf_program__set_autoload(bpf->progs.on_switch, options->mode != MODE_CPU);
	bpf_program__set_autoload(bpf->progs.on_interrupt, options->mode != MODE_CPU);
	bpf_program__set_autoload(bpf->progs.on_new_task, options->mode != MODE_CPU);
	bpf_program__set_autoload(bpf->progs.list_threads, options->mode != MODE_CPU);
	if (bpf_map__set_max_entries(bpf->maps.ring, size) ||
	    bpf_map__set_max_entries(bpf->maps.walks, libbpf_num_possible_cpus()) || tracing__prepare(bpf) ||
	    krait_bpf__load(bpf))
		return "load the BPF programs";
	return NULL;
}

static const char *set_up(struct capture *capture, const struct capture_options *options)
{
	const char *failed_step = load(capture, options);
	struct krait_bpf *bpf = capture->bpf;
	uint32_t first = 0;

	if (failed_step)
		return failed_step;
	if ((errno = -identify_self(capture)))
		return "find a mapping through the kernel's tree of them";
	if (options->scope == SCOPE_CGROUP &&
	    bpf_map_update_elem(bpf_map__fd(bpf->maps.scope_cgroup), &first, &options->cgroup_fd, BPF_ANY))
		return "limit the BPF programs to the cgroup";
	capture->ring = ring__open(bpf_map__fd(bpf->maps.ring), spool_interval_ns(options));
	if (!capture->ring)
		return "map the ring buffer";
	/* Exit first, so that no process is entered whose exit is then missed. */
	if (!(bpf->links.on_exit = bpf_program__attach(bpf->progs.on_exit)) ||
	    !(bpf->links.on_exec = bpf_program__attach(bpf->progs.on_exec)) ||
	    !(bpf->links.on_fork = bpf_program__attach(bpf->progs.on_fork)) ||
	    !(bpf->links.on_free = bpf_program__attach(bpf->progs.on_free)))
		return "attach to the scheduler's tracepoints";
	return NULL;
}

static int explain(const char *failed_step, int error)
{
	return fail("see `krait doctor`; set KRAIT_DEBUG=1 for libbpf's log", "cannot %s: %s", failed_step,
		    strerror(error));
}

static struct capture *open_by(typeof(set_up) *steps, const struct capture_options *options)
{
	struct capture *capture;
	const char *failed_step;

	if (host__check(CHECK_BEFORE_LOADING) ||
	    (!options->allow_unsafe_kernel && host__check(CHECK_UNLESS_OVERRIDDEN)))
		return NULL;
	libbpf_set_print(g_getenv("KRAIT_DEBUG") ? print_from_libbpf : NULL);
	capture = g_new0(struct capture, 1);
	capture->has_timeline = options->has_timeline;
	capture->kernel_symbols = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	failed_step = steps(capture, options);
	if (failed_step) {
		int error = errno;

		if (!host__check(CHECK_TO_EXPLAIN))
			explain(failed_step, error);
		g_clear_pointer(&capture, capture__close);
	}
	return capture;
}

struct capture *capture__open(const struct capture_options *options)
{
	return open_by(set_up, options);
}

int capture__measure(const struct capture_options *options, program_visitor *visit, void *context)
{
	struct capture *capture = open_by(load, options);
	struct bpf_program *program;
	int result = 0;

	if (!capture)
		return -1;
	bpf_object__for_each_program(program, capture->bpf->obj) {
		struct bpf_prog_info info = {0};

		if (!bpf_program__autoload(program))
			continue;
		if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){sizeof(info)})) {
			result = explain("ask the kernel about a program", errno);
			break;
		}
		visit(context, bpf_program__name(program), info.verified_insns);
	}
	capture__close(capture);
	return result;
}

void capture__close(struct capture *capture)
{
	if (!capture)
		return;
	ticks__stop(capture->ticks);
	ring__close(capture->ring);
	krait_bpf__destroy(capture->bpf);
	g_hash_table_unref(capture->kernel_symbols);
	g_free(capture);
}

/* Maps, iterators and links go by descriptors, and take no capability. Only perf events do. */
unsigned capture__needs(const struct capture *capture)
{
	const struct krait_bpf *bpf = capture->bpf;
	unsigned needs = 0;

	/* By trial, since distributions differ in what kernel.perf_event_paranoid demands. */
	if (bpf->rodata->settings.mode != MODE_OFF_CPU)
		needs |= privileges__can_spare(CAP_SYS_ADMIN, ticks__probe) ? NEED_CLOCKS : NEED_CLOCKS_AS_ADMIN;
	if (bpf->rodata->settings.tracing && !uprobes__are_links(bpf->progs.on_event))
		needs |= NEED_UPROBE_EVENTS;
	return needs;
}

int capture__visit_tasks(const struct bpf_program *program, GByteArray *output)
{
	struct bpf_link *link = bpf_program__attach_iter(program, NULL);
	auto_close int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -errno;
	uint8_t bytes[BUFSIZ];
	ssize_t size;

	bpf_link__destroy(link);
	if (fd < 0)
		return fd;
	/* The kernel pauses after a million tasks that wrote nothing. */
	while ((size = read(fd, bytes, sizeof(bytes))) > 0 || (size < 0 && errno == EAGAIN)) {
		if (size > 0)
			g_byte_array_append(output, bytes, size);
	}
	return size < 0 ? -errno : 0;
}

/* Returns false with errno set. */
static bool start_ticks(struct capture *capture)
{
	struct krait_bpf *bpf = capture->bpf;
	struct ticks_options options = {.program_fd = bpf_program__fd(bpf->progs.on_tick),
					.hotplug_fd = bpf_map__fd(bpf->maps.hotplug),
					.mean_period_ns = bpf->rodata->settings.period_ns,
					.includes_idle = capture->has_timeline};

	/* First, so that no CPU comes online unnoticed. */
	bpf->links.on_hotplug = bpf_program__attach(bpf->progs.on_hotplug);
	capture->ticks = bpf->links.on_hotplug ? ticks__start(&options) : NULL;
	return capture->ticks;
}

void capture__count_from_start(struct capture *capture, pid_t pid)
{
	capture__ask(capture->bpf->progs.count_from_start, pid);
}

int capture__start(struct capture *capture)
{
	struct krait_bpf *bpf = capture->bpf;
	enum mode mode = bpf->rodata->settings.mode;
	int result;

	/* In this order, since each leaves work to the one before it. */
	if (mode != MODE_CPU && (!(bpf->links.on_interrupt = bpf_program__attach(bpf->progs.on_interrupt)) ||
				 !(bpf->links.on_switch = bpf_program__attach(bpf->progs.on_switch)) ||
				 !(bpf->links.on_new_task = bpf_program__attach(bpf->progs.on_new_task))))
		return explain("attach to the scheduler's switches", errno);
	if (mode != MODE_OFF_CPU && !start_ticks(capture)) {
		int error = errno;

		return host__check(CHECK_TO_EXPLAIN_CLOCKS) ?: explain("start the CPU clocks", error);
	}
	result = capture__visit_tasks(bpf->progs.cpu_at_start, NULL);
	if (result)
		return explain("read the tasks' CPU times", -result);
	bpf->bss->is_counting = true;
	return 0;
}

void capture__count_cpu(struct capture *capture)
{
	capture__visit_tasks(capture->bpf->progs.cpu_so_far, NULL);
}

void capture__stop(struct capture *capture, uint64_t now_ns)
{
	capture->bpf->bss->stopped_ns = now_ns;
	capture->bpf->bss->is_counting = false;
	capture__count_cpu(capture);
	g_clear_pointer(&capture->ticks, ticks__stop);
}

void capture__detach(struct capture *capture)
{
	krait_bpf__detach(capture->bpf);
}

void capture__maintain(struct capture *capture)
{
	/* A file that is touched becomes another, with no change to the mappings that would make BPF look again. */
	if (++capture->maintenances % MAINTENANCES_PER_LOOK == 0)
		capture->bpf->bss->native_files_epoch++;
}

struct krait_bpf *capture__programs(const struct capture *capture)
{
	return capture->bpf;
}

struct ring *capture__ring(const struct capture *capture)
{
	return capture->ring;
}

void capture__add_counters(const struct capture *capture, struct counters *counters)
{
	int cpus = libbpf_num_possible_cpus();
	g_autofree struct counters *by_cpu = g_new0(struct counters, cpus);
	uint32_t first = 0;

	bpf_map_lookup_elem(bpf_map__fd(capture->bpf->maps.counters), &first, by_cpu);
	for (int cpu = 0; cpu < cpus; cpu++) {
		for (int i = 0; i < COUNTER_COUNT; i++)
			counters->of[i] += by_cpu[cpu].of[i];
	}
}

int capture__add_process(struct capture *capture, pid_t pid)
{
	static const struct process_state unknown;

	return bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.processes), &pid, &unknown, BPF_NOEXIST);
}

static int run_program(int program, uint64_t argument)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));
	int result = bpf_prog_test_run_opts(program, &run);

	return result ? result : run.retval ? -ENOTSUP : 0;
}

int capture__ask(const struct bpf_program *program, uint64_t argument)
{
	return run_program(bpf_program__fd(program), argument);
}

const char *capture__kernel_symbol(struct capture *capture, uint64_t address)
{
	char *name = g_hash_table_lookup(capture->kernel_symbols, (void *)address);
	const char *answer = capture->bpf->bss->kernel_symbol;

	if (name)
		return name;
	/* Without a symbol the answer is the address, which is not for profiles that get passed around. */
	if (capture__ask(capture->bpf->progs.name_kernel_address, address) || g_str_has_prefix(answer, "0x"))
		answer = "unknown";
	/* A module's name follows after a space, and the suffix of a compiler's copy after a dot. */
	name = text__from_bytes(answer, strcspn(answer, " ."));
	if (g_hash_table_size(capture->kernel_symbols) >= MAX_KERNEL_SYMBOLS)
		capture__forget_kernel_symbols(capture);
	g_hash_table_insert(capture->kernel_symbols, (void *)address, name);
	return name;
}

void capture__forget_kernel_symbols(struct capture *capture)
{
	g_hash_table_remove_all(capture->kernel_symbols);
}

static int map_file(struct helper_call *call)
{
	auto_close int fd = file_access__reopen(call->fds[0]);
	void *mapped = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (mapped == MAP_FAILED)
		return fd < 0 ? fd : -errno;
	call->reply = g_memdup2(&mapped, sizeof(mapped));
	call->reply_size = sizeof(mapped);
	return 0;
}

static int identify_and_unmap(int program, void *mapped)
{
	int result = run_program(program, (uint64_t)mapped);

	munmap(mapped, 1);
	return result;
}

static int identify_in_helper(struct helper_call *call)
{
	return identify_and_unmap(call->fds[0], *(void *const *)call->request);
}

/* These are two jobs, or a helper that was left behind in the first could later overwrite another file's key. */
static int identify_remote(int program, int fd)
{
	struct helper_call call = {.on = file_access__dependency(fd), .fds = {fd}, .fd_count = 1};
	int result = helpers__run(map_file, &call);
	g_autofree void *address = call.reply;

	call = (struct helper_call){
		.on = call.on, .request = address, .request_size = call.reply_size, .fds = {program}, .fd_count = 1};
	return result ?: helpers__run(identify_in_helper, &call);
}

static int identify_local(int program, int fd)
{
	void *mapped = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	return mapped == MAP_FAILED ? -errno : identify_and_unmap(program, mapped);
}

int capture__identify(struct capture *capture, int fd, struct file_key *key)
{
	int program = bpf_program__fd(capture->bpf->progs.identify);
	int result = file_access__is_remote(fd) ? identify_remote(program, fd) : identify_local(program, fd);

	*key = capture->bpf->bss->identified;
	return result;
}

int capture__describe_file(struct capture *capture, const struct file_key *key, const struct file_info *file)
{
	return bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.files), key, file, BPF_ANY);
}

void capture__forget_file(struct capture *capture, const struct file_key *key)
{
	bpf_map_delete_elem(bpf_map__fd(capture->bpf->maps.files), key);
}

int capture__add_native_file(struct capture *capture, const struct file_key *key, uint32_t id)
{
	return bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.native_files), key, &(struct native_file){.id = id},
				   BPF_NOEXIST);
}

void capture__forget_native_file(struct capture *capture, const struct file_key *key)
{
	bpf_map_delete_elem(bpf_map__fd(capture->bpf->maps.native_files), key);
	capture->bpf->bss->native_files_epoch++;
}

int capture__add_unwind_page(struct capture *capture, uint32_t file, uint32_t number, const struct unwind_page *page)
{
	struct unwind_page_key key = {.file = file, .page = number};
	int result = -ENOMEM;

	/* The map allocates from a small cache that the kernel refills a moment later. */
	for (int attempt = 0; attempt < ALLOCATION_ATTEMPTS && result == -ENOMEM; attempt++) {
		if (attempt)
			g_usleep(ALLOCATION_PAUSE_US);
		result = bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.unwind_pages), &key, page, BPF_ANY);
	}
	return result;
}

void capture__remove_unwind_page(struct capture *capture, uint32_t file, uint32_t number)
{
	bpf_map_delete_elem(bpf_map__fd(capture->bpf->maps.unwind_pages),
			    &(struct unwind_page_key){.file = file, .page = number});
}
