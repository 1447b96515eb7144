/* SPDX-License-Identifier: MIT */
#include "jit/generated_code.h"

#include "jit/gdb_jit.h"
#include "jit/numba.h"
#include "jit/perf_map.h"
#include "native/demangle.h"
#include "proc/helpers.h"
#include "util/text.h"

#define READING_BURST_NS (300 * NS_PER_MS)

/* Code that no list names would have the process's files searched at each reading, so searches get rarer with time. */
#define SEARCH_PAUSE_DIVISOR 8
#define MAX_SEARCH_PAUSE_NS (30 * NS_PER_SECOND)

#define NUMBA_FILE "numba"

struct generated_code {
	struct generated_shared *shared;
	pid_t pid;
	struct jit_table *table;
	struct perf_map *perf_map;
	struct gdb_jit *gdb_jit;
	pid_t thread;     /* through which the process was last read; 0 if it had ended */
	uint64_t read_ns; /* when the last reading began */
	bool is_current;  /* that reading was complete */
	uint64_t created_ns;
	uint64_t next_search_ns;
	struct budget demangling;
	unsigned demangle_timeouts;
};

struct generated_shared generated_shared__new(void)
{
	return (struct generated_shared){.budget = process_budget__of(READING_BURST_NS),
					 .searched_files = g_hash_table_new(NULL, NULL)};
}

void generated_shared__clear(struct generated_shared *shared)
{
	process_budget__clear(&shared->budget);
	g_hash_table_unref(shared->searched_files);
}

struct generated_code *generated_code__new(struct generated_shared *shared, pid_t pid)
{
	struct generated_code *code = g_new(struct generated_code, 1);
	struct jit_table *table = jit_table__new(&shared->table_bytes);

	*code = (struct generated_code){
		.shared = shared,
		.pid = pid,
		.table = table,
		.perf_map = perf_map__new(table),
		.gdb_jit = gdb_jit__new(table),
		.created_ns = clock_ns(CLOCK_MONOTONIC),
		.demangling = shared->budget.processes.initial,
	};
	return code;
}

void generated_code__free(struct generated_code *code)
{
	gdb_jit__free(code->gdb_jit);
	perf_map__free(code->perf_map);
	jit_table__free(code->table);
	g_free(code);
}

/* Helpers do much of the reading while all samples wait, so their CPU time since `helpers_ns` counts too. */
static void stop_budget(struct process_budget *budget, uint64_t helpers_ns)
{
	uint64_t used_ns = helpers__cpu_ns() - helpers_ns;

	budget__charge(budget->process, used_ns);
	budget__charge(budget->user, used_ns);
	process_budget__stop(budget);
}

static void read_lists(struct generated_code *code, uint64_t sample_ns)
{
	struct process_budget *budget = &code->shared->budget;
	uint64_t helpers_ns = helpers__cpu_ns();
	struct origin process;

	code->read_ns = clock_ns(CLOCK_MONOTONIC);
	code->is_current = process_budget__start(budget, code->pid);
	if (!code->is_current)
		return;
	/* A process that began after the sample is another one with the same pid. */
	code->thread = origin__of(code->pid, &process) && process.began_ns <= (int64_t)sample_ns ? process.thread : 0;
	jit_table__purge(code->table);
	perf_map__update(code->perf_map, code->thread ? &process : NULL);
	code->is_current = !code->thread || gdb_jit__update(code->gdb_jit, code->thread, budget->process);
	stop_budget(budget, helpers_ns);
}

static void search_for_lists(struct generated_code *code)
{
	struct process_budget *budget = &code->shared->budget;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), helpers_ns = helpers__cpu_ns();

	if (!code->thread || !process_budget__start(budget, code->pid))
		return;
	code->next_search_ns = now_ns + MIN((now_ns - code->created_ns) / SEARCH_PAUSE_DIVISOR, MAX_SEARCH_PAUSE_NS);
	if (gdb_jit__search(code->gdb_jit, code->thread, code->shared->searched_files, budget->process))
		code->is_current = gdb_jit__update(code->gdb_jit, code->thread, budget->process);
	stop_budget(budget, helpers_ns);
}

/* Other names are free text, from which demangle() would cut what looks like a compiler's suffix. */
static void set_name(struct generated_code *code, struct jit_function *function)
{
	const char *symbol = function->symbol;

	function->name = numba__name(symbol);
	function->is_numba = function->name;
	if (function->name)
		return;
	function->name = symbol[0] == '_' && budget__has_time(&code->demangling)
				 ? demangle(symbol, &code->demangle_timeouts, &code->demangling)
				 : text__from_string(symbol);
}

bool generated_code__find(struct generated_code *code, uint64_t address, uint64_t time_ns, struct function *function)
{
	struct jit_function *found;

	if (time_ns >= code->read_ns)
		read_lists(code, time_ns);
	if (time_ns >= code->next_search_ns && !jit_table__find(code->table, address, time_ns))
		search_for_lists(code);
	/* A table that is behind its lists may hold functions that have been replaced. */
	found = code->is_current ? jit_table__find(code->table, address, time_ns) : NULL;
	if (!found)
		return false;
	if (!found->name)
		set_name(code, found);
	*function = (struct function){
		.kind = KIND_NATIVE, .name = found->name, .file = found->is_numba ? NUMBA_FILE : GENERATED_FILE};
	return true;
}
