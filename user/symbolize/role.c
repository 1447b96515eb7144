/* SPDX-License-Identifier: MIT */
#include "symbolize/role.h"

#include <string.h>

#include "native/machine_code.h"
#include "python/interpreter.h"

#define EVAL_LOOP "_PyEval_EvalFrameDefault"

/* The garbage collector's main function has 2 to 6 KiB of code, and the wrappers that lead to it about 150 bytes. */
#define MIN_COLLECTOR_BYTES 1024

/* From 3.13, Py_FinalizeEx() only passes on to _Py_Finalize(), which the interpreter calls directly. */
#define MIN_FINALIZER_BYTES 128

static bool is_c_library(const char *name)
{
	return g_str_has_prefix(name, "libc.so") || g_str_has_prefix(name, "libc.musl") ||
	       g_str_has_prefix(name, "libpthread.so") || g_str_has_prefix(name, "ld-linux") ||
	       g_str_has_prefix(name, "ld-musl");
}

struct roles roles__of(const struct elf_file *file, const GArray *ranges, const struct module *module)
{
	struct roles roles = {.of_file = ROLE_PLAIN};

	if (interpreter__is_cpython(file)) {
		uint64_t address = elf_file__symbol(file, EVAL_LOOP);
		const struct address_range *eval =
			address ? ranges__find(ranges, address) : machine_code__dispatch_loop(file, ranges);
		const struct address_range *cold = eval ? machine_code__cold_part(file, eval, ranges) : NULL;

		roles = (struct roles){ROLE_INTERPRETER, .eval = {eval ? eval->start : 0, cold ? cold->start : 0}};
		roles.collecting = work_sites__find(file, ranges, "PyGC_Collect", MIN_COLLECTOR_BYTES);
		roles.initializing = work_sites__find(file, ranges, "Py_InitializeFromConfig", 0);
		roles.finalizing = work_sites__find(file, ranges, "Py_FinalizeEx", MIN_FINALIZER_BYTES);
		roles.exiting = work_sites__of_system_exit(file, ranges, &roles.finalizing);
	} else if (strstr(module->path, "/lib-dynload/")) {
		/* These are CPython's own modules, which other builds link into the interpreter. */
		roles.of_file = ROLE_INTERPRETER;
	} else if (elf_file__symbol(file, "PyInit__greenlet") || elf_file__symbol(file, "PyInit_greenlet")) {
		roles.of_file = ROLE_GREENLET;
		roles.call_slot = elf_file__got_slot(file, "PyObject_Call");
	} else if (is_c_library(module->name) || elf_file__imports(file, "Py_BytesMain")) {
		roles.of_file = ROLE_STARTUP;
	}
	return roles;
}

/* The collector was found by its size, so a symbol overrules that. A symbol also finds the compiler's copies of it. */
static bool is_collector(const struct roles *roles, uint64_t start, const char *symbol)
{
	if (work_sites__include(&roles->collecting, start))
		return !symbol || strcasestr(symbol, "collect");
	return roles->of_file == ROLE_INTERPRETER && symbol && g_str_has_prefix(symbol, "gc_collect_main");
}

static bool handles_exit(const struct roles *roles, uint64_t start, const char *symbol)
{
	return symbol ? roles->of_file == ROLE_INTERPRETER && g_str_has_prefix(symbol, "_Py_HandleSystemExit")
		      : work_sites__include(&roles->exiting, start);
}

enum native_role roles__find(const struct roles *roles, const struct elf_file *file,
			     const struct address_range *function, const char *symbol)
{
	bool is_eval = function->start && (function->start == roles->eval[0] || function->start == roles->eval[1]);

	if (roles->of_file == ROLE_INTERPRETER && (is_eval || (symbol && g_str_has_prefix(symbol, EVAL_LOOP))))
		return ROLE_EVAL;
	if (is_collector(roles, function->start, symbol))
		return ROLE_COLLECTING;
	if (work_sites__include(&roles->initializing, function->start))
		return ROLE_INITIALIZING;
	if (work_sites__include(&roles->finalizing, function->start) || handles_exit(roles, function->start, symbol))
		return ROLE_FINALIZING;
	/* The root is g_initialstub in greenlet 1, and later inner_bootstrap. Nothing else calls PyObject_Call. */
	if (roles->of_file == ROLE_GREENLET && machine_code__calls_slot(file, function, roles->call_slot))
		return ROLE_GREENLET_ROOT;
	return roles->of_file;
}
