/* SPDX-License-Identifier: MIT */
#include "python/remote_script.h"

#include <fcntl.h>
#include <string.h>

#include "bounds.h"
#include "proc/helpers.h"
#include "python/layouts.h"
#include "python/objects.h"

/*
 * CPython checks a thread's `eval_breaker` word between instructions. This bit, _PY_EVAL_PLEASE_STOP_BIT, makes it look
 * for a request. It is in the lowest byte, so krait need not overwrite the rest of the word.
 */
#define PLEASE_STOP (1u << 5)

struct remote_script {
	pid_t pid;
	int memory;      /* /proc/PID/mem, which keeps to this address space even if the pid is reused */
	bool has_failed; /* a peek() has failed, so the values that were read since are meaningless */
	uint64_t is_pending_at, path_at;
	char path[];
};

static int transfer(struct helper_call *call)
{
	return (int)(call->request ? pwrite(call->fds[0], call->request, call->request_size, (off_t)call->offset)
				   : pread(call->fds[0], call->reply, call->reply_size, (off_t)call->offset));
}

static bool access_memory(const struct remote_script *script, uint64_t address, struct helper_call call)
{
	int size = (int)(call.request_size ?: call.reply_size);

	call.on = (struct dependency){ON_PROCESS, script->pid};
	call.fds[call.fd_count++] = script->memory;
	call.offset = address;
	return helpers__run(transfer, &call) == size;
}

/* Reads a little-endian number of up to 8 bytes. */
static uint64_t peek(struct remote_script *script, uint64_t address, size_t size)
{
	uint64_t value = 0;

	script->has_failed = script->has_failed ||
			     !access_memory(script, address, (struct helper_call){.reply = &value, .reply_size = size});
	return value;
}

static bool poke(const struct remote_script *script, uint64_t address, const void *bytes, size_t size)
{
	return access_memory(script, address, (struct helper_call){.request = bytes, .request_size = size});
}

/*
 * Returns the state of the interpreter with id 0. The cookie at the start of _PyRuntime proves that the process has not
 * executed another program since `text` was found.
 */
static uint64_t find_main_interpreter(struct remote_script *script, const struct interpreter_info *info, uint64_t text)
{
	uint64_t runtime = info->runtime_is_indirect ? peek(script, text + info->runtime, 8) : text + info->runtime;
	uint64_t cookie = peek(script, runtime, 8);
	uint64_t interpreter = peek(script, runtime + info->layout.runtime_interpreters, 8);

	if (memcmp(&cookie, DEBUG_OFFSETS_COOKIE, sizeof(cookie)) != 0)
		return 0;
	for (int i = 0; interpreter && i < MAX_THREAD_STATES; i++) {
		if (!peek(script, interpreter + info->layout.interpreter_id, 8))
			return interpreter;
		interpreter = peek(script, interpreter + info->layout.interpreter_next, 8);
	}
	return 0;
}

/*
 * Writes the script's path into the thread state, marks it as pending, and interrupts the thread. Only the main thread
 * is asked, because another thread's state could be freed between a read and a write.
 */
static enum remote_result write_request(struct remote_script *script, const struct interpreter_info *info,
					uint64_t text)
{
	const struct python_layout *layout = &info->layout;
	uint64_t interpreter = find_main_interpreter(script, info, text);
	uint64_t thread = peek(script, interpreter + layout->interpreter_main_thread, 8);
	bool is_allowed = peek(script, interpreter + layout->interpreter_allows_scripts, 4) == 1;
	uint8_t breaker;

	if (script->has_failed || !interpreter || !thread)
		return REMOTE_NOT_NOW;
	if (!is_allowed)
		return REMOTE_DISABLED;
	script->is_pending_at = thread + layout->thread_request + layout->request_is_pending;
	script->path_at = thread + layout->thread_request + layout->request_path;
	if (peek(script, script->is_pending_at, 4) || script->has_failed)
		return REMOTE_NOT_NOW;

	if (!poke(script, script->path_at, script->path, strlen(script->path) + 1) ||
	    !poke(script, script->is_pending_at, &(int32_t){1}, 4))
		return REMOTE_FORBIDDEN;
	breaker = peek(script, thread + layout->thread_eval_breaker, 1) | PLEASE_STOP;
	if (!script->has_failed)
		poke(script, thread + layout->thread_eval_breaker, &breaker, 1);
	return REMOTE_ASKED;
}

enum remote_result remote_script__ask(pid_t pid, const struct interpreter *interpreter, uint64_t text, const char *path,
				      struct remote_script **script)
{
	g_autofree char *memory = g_strdup_printf("/proc/%d/mem", pid);
	g_autofree struct remote_script *made = g_malloc(sizeof(*made) + strlen(path) + 1);
	enum remote_result result;

	if (!remote_script__is_possible(interpreter) || strlen(path) >= interpreter->info.layout.request_path_bytes)
		return REMOTE_DISABLED;
	*made = (struct remote_script){.pid = pid, .memory = open(memory, O_RDWR | O_CLOEXEC)};
	if (made->memory < 0)
		return errno == EACCES || errno == EPERM ? REMOTE_FORBIDDEN : REMOTE_NOT_NOW;
	g_stpcpy(made->path, path);
	result = write_request(made, &interpreter->info, text);
	if (result == REMOTE_ASKED)
		*script = g_steal_pointer(&made);
	else
		close(made->memory);
	return result;
}

bool remote_script__is_possible(const struct interpreter *interpreter)
{
	const struct python_layout *layout = &interpreter->info.layout;

	return layout->interpreter_main_thread != ABSENT && layout->interpreter_allows_scripts != ABSENT &&
	       layout->thread_request != ABSENT && layout->thread_eval_breaker != ABSENT;
}

void remote_script__free(struct remote_script *script)
{
	size_t size = script ? strlen(script->path) + 1 : 0;
	g_autofree char *path = g_malloc(size);

	if (!script)
		return;
	script->has_failed = false;
	if (peek(script, script->is_pending_at, 4) == 1 &&
	    access_memory(script, script->path_at, (struct helper_call){.reply = path, .reply_size = size}) &&
	    memcmp(path, script->path, size) == 0)
		poke(script, script->is_pending_at, &(int32_t){0}, 4);
	close(script->memory);
	g_free(script);
}

bool remote_script__misses_interpreters(pid_t pid, const struct interpreter *interpreter, uint64_t text)
{
	struct objects objects = objects__of(interpreter, pid, text);
	uint64_t newest = objects__runtime_field(&objects, objects.layout.runtime_interpreters);

	return newest && objects__word(&objects, newest + objects.layout.interpreter_next);
}
