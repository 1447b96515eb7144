/* SPDX-License-Identifier: MIT */
#include "native/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bounds.h"
#include "util/text.h"

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *context);

/* libiberty can run for years on a short symbol without printing anything, so it is timed. */
#define MAX_DEMANGLE_NS 20000000
#define MAX_OVERTIMES 10
#define OVERTIME_SIGNAL SIGVTALRM

enum outcome {
	RUNNING,
	DEMANGLED,
	REFUSED,
	OVERTIME,
};

struct result {
	size_t size;
	char text[MAX_NAME_BYTES];
};

/* Only one thread demangles. The callback interfaces keep their state on the stack, so a jump out of them is safe. */
static sigjmp_buf give_up;
static volatile sig_atomic_t outcome = REFUSED;

static void on_overtime(G_GNUC_UNUSED int number)
{
	if (outcome != RUNNING)
		return;
	outcome = OVERTIME;
	siglongjmp(give_up, 1);
}

/* Back references let a short symbol stand for a name of any length. */
static void append(const char *piece, size_t size, void *context)
{
	struct result *result = context;

	if (size > sizeof(result->text) - result->size) {
		outcome = REFUSED;
		siglongjmp(give_up, 1);
	}
	memcpy(result->text + result->size, piece, size);
	result->size += size;
}

static bool try_with(demangler *method, const char *symbol, struct result *result, unsigned *overtimes)
{
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = OVERTIME_SIGNAL, ._sigev_un._tid = gettid()};
	timer_t timer;

	if ((!g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(symbol, "_R")) || *overtimes >= MAX_OVERTIMES ||
	    timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
		return false;
	sigaction(OVERTIME_SIGNAL, &(struct sigaction){.sa_handler = on_overtime, .sa_flags = SA_NODEFER}, NULL);
	result->size = 0;
	if (!sigsetjmp(give_up, 0)) {
		outcome = RUNNING;
		timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MAX_DEMANGLE_NS}, NULL);
		outcome = method(symbol, DMGL_NO_OPTS, append, result) ? DEMANGLED : REFUSED;
	}
	timer_delete(timer);
	*overtimes += outcome == OVERTIME;
	return outcome == DEMANGLED;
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

char *demangle(const char *symbol, unsigned *overtimes)
{
	g_autofree char *plain = g_strndup(symbol, strnlen(symbol, MAX_NAME_BYTES));
	struct result result;

	cut_suffix(plain);
	/* Rust first: its older scheme is valid C++ too, but has escapes and a hash. */
	if (try_with(rust_demangle_callback, plain, &result, overtimes) ||
	    try_with(cplus_demangle_v3_callback, plain, &result, overtimes))
		return text__from_bytes(result.text, result.size);
	return text__from_string(plain);
}
