/* SPDX-License-Identifier: MIT */
#include "symbolize/role.h"

#include <string.h>

#include "native/machine_code.h"
#include "python/interpreter.h"

#define EVAL_LOOP "_PyEval_EvalFrameDefault"

static bool is_c_library(const char *name)
{
	static const char *const prefixes[] = {"libc.so", "libc.musl", "libpthread.so", "ld-linux", "ld-musl"};

	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		if (g_str_has_prefix(name, prefixes[i]))
			return true;
	}
	return false;
}

struct roles roles__of(const struct elf_file *file, const GArray *ranges, const struct module *module)
{
	struct roles roles = {.of_file = ROLE_PLAIN};

	if (interpreter__is_cpython(file)) {
		uint64_t address = elf_file__symbol(file, EVAL_LOOP);
		const struct address_range *eval =
			address ? ranges__find(ranges, address) : machine_code__dispatch_loop(file, ranges);
		const struct address_range *cold = eval ? machine_code__cold_part(file, eval, ranges) : NULL;

		roles.of_file = ROLE_INTERPRETER;
		roles.eval[0] = eval ? *eval : roles.eval[0];
		roles.eval[1] = cold ? *cold : roles.eval[1];
	} else if (strstr(module->path, "/lib-dynload/")) {
		/* CPython's own modules, which other builds of it have inside the interpreter. */
		roles.of_file = ROLE_INTERPRETER;
	} else if (elf_file__symbol(file, "PyInit__greenlet") || elf_file__symbol(file, "PyInit_greenlet")) {
		roles.of_file = ROLE_GREENLET;
		roles.call_slot = elf_file__got_slot(file, "PyObject_Call");
	} else if (is_c_library(module->name) || elf_file__imports(file, "Py_BytesMain")) {
		roles.of_file = ROLE_STARTUP;
	}
	return roles;
}

enum native_role roles__find(const struct roles *roles, const struct elf_file *file,
			     const struct address_range *function, const char *symbol)
{
	if (roles->of_file == ROLE_INTERPRETER && ((roles->eval[0].end && function->start == roles->eval[0].start) ||
						   (roles->eval[1].end && function->start == roles->eval[1].start) ||
						   (symbol && g_str_has_prefix(symbol, EVAL_LOOP))))
		return ROLE_EVAL;
	/* g_initialstub in 1.x, and inner_bootstrap from 2.0. No other function there calls PyObject_Call. */
	if (roles->of_file == ROLE_GREENLET && machine_code__calls_slot(file, function, roles->call_slot))
		return ROLE_GREENLET_ROOT;
	return roles->of_file;
}
