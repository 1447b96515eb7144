/* SPDX-License-Identifier: MIT */
#include "native/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "bounds.h"
#include "proc/helpers.h"
#include "util/text.h"

#define MAX_DEMANGLE_NS (20 * NS_PER_MS)
#define MAX_TIMEOUTS 10

/* Only a helper demangles, and it has one thread. */
static jmp_buf too_long;

/* Back references let a short symbol stand for a name of any length. Such a name must not count as a timeout. */
static void append(const char *piece, size_t size, void *context)
{
	GString *name = context;

	if (size > MAX_NAME_BYTES - name->len)
		longjmp(too_long, 1);
	g_string_append_len(name, piece, (gssize)size);
}

static int demangle_job(struct helper_call *call)
{
	g_autoptr(GString) name = g_string_new(NULL);

	if (setjmp(too_long))
		return 0;
	/* Rust is tried first. Its older scheme is also valid C++, but would then keep its escapes and its hash. */
	if (rust_demangle_callback(call->request, DMGL_NO_OPTS, append, name) ||
	    cplus_demangle_v3_callback(call->request, DMGL_NO_OPTS, append, g_string_truncate(name, 0))) {
		call->reply = g_memdup2(name->str, name->len);
		call->reply_size = name->len;
	}
	return 0;
}

static void cut_suffix(char *symbol)
{
	static const char *const suffixes[] = {"@",     ".isra.",     ".part.", ".constprop.",
					       ".cold", ".lto_priv.", ".llvm.", ".localalias"};

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		char *found = strstr(symbol, suffixes[i]);

		if (found && found != symbol)
			*found = '\0';
	}
}

char *demangle(const char *symbol, unsigned *timeouts, struct budget *budget)
{
	g_autofree char *plain = g_strndup(symbol, strnlen(symbol, MAX_NAME_BYTES)), *name = NULL;
	struct helper_call call = {.on.kind = ON_NOTHING, .request = plain, .cpu_ns = MAX_DEMANGLE_NS};

	cut_suffix(plain);
	if ((g_str_has_prefix(plain, "_Z") || g_str_has_prefix(plain, "_R")) && *timeouts < MAX_TIMEOUTS) {
		*timeouts += helpers__run(demangle_job, &call) < 0;
		budget__charge(budget, call.cpu_ns);
		name = call.reply;
	}
	return name ? text__from_bytes(name, call.reply_size) : text__from_string(plain);
}
