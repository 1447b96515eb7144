/* SPDX-License-Identifier: MIT */
/* The choice of a worker's caller, from records as a source sends them. */
#include "collect/native_threads.h"
#include "collect/workers.h"
#include "unit.h"

enum {
	IMAGE = 7,
	PID = 100,
	WORKER,
	POOL = FIRST_USER_GIVEN_FILE,
	OTHER
};

struct run {
	struct recording_options options;
	struct collection *collection;
	struct caller_list_record list;
};

/* A stack with one native frame, and with one Python frame unless `code` is 0. */
struct made {
	struct sample_record sample;
	uint8_t frames[sizeof(struct python_frame) + sizeof(struct native_frame)];
};

static struct run *start(void)
{
	struct processes *processes = processes__new(SERVICE_NOTHING, 0);
	struct run *run = g_new0(struct run, 1);

	for (uint32_t id = POOL; id <= OTHER; id++)
		libraries__add(processes->libraries, id,
			       (struct binary_source){.path = g_strdup(id == POOL ? "/libpool.so.1" : "/other.so"),
						      .fd = -1,
						      .debug_fd = -1,
						      .root = -1});
	run->options = (struct recording_options){.mode = &cpu_collector, .rate_hz = 100};
	run->collection = collection__new(&run->options, NULL, processes);
	run->list.header =
		(struct record_header){.type = RECORD_CALLER_LIST, .pid = PID, .tid = WORKER, .image = IMAGE};
	return run;
}

static void finish(struct run *run)
{
	struct processes *processes = run->collection->processes;

	collection__free(run->collection);
	processes__free(processes);
	g_free(run);
}

static struct made make(const struct run *run, enum record_type type, uint64_t code, uint32_t file)
{
	struct made made = {.sample = {.header = run->list.header,
				       .time_ns = run->list.time_ns,
				       .python_depth = code != 0,
				       .native_depth = file != FILE_UNKNOWN,
				       .native_end = file == FILE_UNKNOWN ? NATIVE_OFF : NATIVE_COMPLETE,
				       .thread_name = "pool-12"}};

	made.sample.header.type = type;
	memcpy(made.frames, &(struct python_frame){.code = code}, sizeof(struct python_frame));
	memcpy(made.frames + (code ? sizeof(struct python_frame) : 0), &(struct native_frame){.file = file},
	       sizeof(struct native_frame));
	return made;
}

static void list(struct run *run, uint64_t code, uint32_t version)
{
	run->list.callers[run->list.count++] = (struct listed_caller){.pthread = code, .version = version};
}

/* Sends and lists a thread that is in `file`, or that is running if that is FILE_UNKNOWN. */
static void send_caller(struct run *run, uint64_t code, uint32_t file)
{
	struct made made = make(run, RECORD_CALLER, code, file);

	made.sample.pthread = code;
	made.sample.version = file != FILE_UNKNOWN;
	workers__add_record(run->collection->workers, &(struct raw_record){&made.sample.header, sizeof(made), NULL, 0});
	list(run, code, made.sample.version);
}

static struct worker send_sample(struct run *run, uint64_t code, uint32_t file)
{
	struct made made = make(run, RECORD_SAMPLE, code, file);
	size_t size = sizeof(made);
	struct worker worker;

	workers__add_record(run->collection->workers,
			    &(struct raw_record){&run->list.header, caller_list__size(run->list.count), NULL, 0});
	g_free(workers__examine(run->collection->workers, &made.sample, &size, &worker));
	run->list.count = 0;
	run->list.time_ns++;
	return worker;
}

/* Returns the code of the caller's frame, or 0. */
static uint64_t caller_of(const struct run *run, struct worker worker)
{
	const struct sample_record *call = workers__caller(run->collection->workers, &worker);

	return call ? ((const struct python_frame *)(call + 1))->code : 0;
}

TEST(a_worker_has_a_caller_only_if_one_thread_is_in_its_library_and_the_others_rest_outside)
{
	struct run *run = start();

	send_caller(run, 1, OTHER);
	assert_int_equal(caller_of(run, send_sample(run, 0, POOL)), 0);
	list(run, 1, 1);
	send_caller(run, 2, POOL);
	assert_int_equal(caller_of(run, send_sample(run, 0, POOL)), 2);
	list(run, 2, 1);
	send_caller(run, 3, POOL);
	assert_int_equal(caller_of(run, send_sample(run, 0, POOL)), 0);
	list(run, 2, 1);
	send_caller(run, 3, FILE_UNKNOWN);
	assert_int_equal(caller_of(run, send_sample(run, 0, POOL)), 0);
	finish(run);
}

TEST(a_stack_from_before_its_thread_ran_again_is_no_caller)
{
	struct run *run = start();

	send_caller(run, 1, POOL);
	assert_int_equal(caller_of(run, send_sample(run, 0, POOL)), 1);
	list(run, 1, 3);
	assert_int_equal(caller_of(run, send_sample(run, 0, POOL)), 0);
	finish(run);
}

TEST(a_running_thread_is_the_caller_once_its_own_sample_shows_that_call_in_the_library)
{
	struct run *run = start();
	struct worker worker;

	send_caller(run, 1, FILE_UNKNOWN);
	worker = send_sample(run, 0, POOL);
	send_sample(run, 1, OTHER);
	send_sample(run, 2, POOL);
	assert_int_equal(caller_of(run, worker), 0);
	send_sample(run, 1, POOL);
	assert_int_equal(caller_of(run, worker), 1);
	finish(run);
}

TEST(code_that_also_runs_without_a_call_is_named_by_its_thread_and_library)
{
	struct run *run = start();
	struct made made = make(run, RECORD_SAMPLE, 0, POOL);
	struct worker alone = send_sample(run, 0, POOL), served;

	send_caller(run, 1, POOL);
	served = send_sample(run, 0, POOL);
	workers__count(run->collection->workers, &served, 100);
	assert_int_equal(caller_of(run, served), 1);
	workers__count(run->collection->workers, &alone, 10);
	assert_int_equal(caller_of(run, served), 0);
	assert_text(workers__name(run->collection->workers, &served, &made.sample), "[thread pool-* of libpool]");
	finish(run);
}
