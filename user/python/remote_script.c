/* SPDX-License-Identifier: MIT */
#include "python/remote_script.h"

#include <fcntl.h>
#include <glib.h>
#include <string.h>

#include "bounds.h"
#include "proc/helpers.h"
#include "python/layouts.h"
#include "util/descriptor.h"

/*
 * CPython checks a thread's `eval_breaker` word between instructions. This bit, _PY_EVAL_PLEASE_STOP_BIT, makes it look
 * for a request. It is in the lowest byte, so krait need not overwrite the rest of the word.
 */
#define PLEASE_STOP (1u << 5)

struct memory {
	pid_t pid;
	int fd; /* /proc/PID/mem, which keeps to this address space even if the pid is reused */
};

struct remote_script {
	struct memory memory;
	uint64_t is_pending_at;
	uint64_t path_at;
	char *path;
};

static int transfer(struct helper_call *call)
{
	return (int)(call->request ? pwrite(call->fds[0], call->request, call->request_size, (off_t)call->offset)
				   : pread(call->fds[0], call->reply, call->reply_size, (off_t)call->offset));
}

static bool access_memory(struct memory memory, uint64_t address, size_t size, struct helper_call call)
{
	call.on = (struct dependency){ON_PROCESS, memory.pid};
	call.fds[call.fd_count++] = memory.fd;
	call.offset = address;
	return helpers__run(transfer, &call) == (int)size;
}

static bool peek(struct memory memory, uint64_t address, void *copy, size_t size)
{
	return access_memory(memory, address, size, (struct helper_call){.reply = copy, .reply_size = size});
}

static bool poke(struct memory memory, uint64_t address, const void *bytes, size_t size)
{
	return access_memory(memory, address, size, (struct helper_call){.request = bytes, .request_size = size});
}

/*
 * Returns the state of the interpreter with id 0. The cookie at the start of _PyRuntime proves that the process has not
 * executed another program since `text` was found.
 */
static uint64_t find_main_interpreter(struct memory memory, const struct interpreter_info *descriptor, uint64_t text)
{
	uint64_t runtime = text + descriptor->runtime, interpreter = 0, id = 0;
	char cookie[sizeof(DEBUG_OFFSETS_COOKIE) - 1];

	if ((descriptor->runtime_is_indirect && !peek(memory, runtime, &runtime, sizeof(runtime))) ||
	    !peek(memory, runtime, cookie, sizeof(cookie)) || memcmp(cookie, DEBUG_OFFSETS_COOKIE, sizeof(cookie)) != 0)
		return 0;
	peek(memory, runtime + descriptor->layout.runtime_interpreters, &interpreter, sizeof(interpreter));
	for (int i = 0; interpreter && i < MAX_THREAD_STATES; i++) {
		if (!peek(memory, interpreter + descriptor->layout.interpreter_id, &id, sizeof(id)))
			return 0;
		if (!id)
			return interpreter;
		if (!peek(memory, interpreter + descriptor->layout.interpreter_next, &interpreter, sizeof(interpreter)))
			return 0;
	}
	return 0;
}

/*
 * Writes the script's path into the thread state, marks it as pending, and interrupts the thread. Only the main thread
 * is asked, because another thread's state could be freed between a read and a write.
 */
static enum remote_result write_request(struct remote_script *script, const struct interpreter_info *descriptor,
					uint64_t text)
{
	const struct python_layout *layout = &descriptor->layout;
	uint64_t interpreter = find_main_interpreter(script->memory, descriptor, text), thread = 0;
	int32_t is_allowed = 0, is_pending = 0;
	uint8_t breaker = 0;

	if (!interpreter ||
	    !peek(script->memory, interpreter + layout->interpreter_main_thread, &thread, sizeof(thread)) || !thread ||
	    !peek(script->memory, interpreter + layout->interpreter_allows_scripts, &is_allowed, sizeof(is_allowed)))
		return REMOTE_NOT_NOW;
	if (is_allowed != 1)
		return REMOTE_DISABLED;
	script->is_pending_at = thread + layout->thread_request + layout->request_is_pending;
	script->path_at = thread + layout->thread_request + layout->request_path;
	if (!peek(script->memory, script->is_pending_at, &is_pending, sizeof(is_pending)) || is_pending)
		return REMOTE_NOT_NOW;

	if (!poke(script->memory, script->path_at, script->path, strlen(script->path) + 1) ||
	    !poke(script->memory, script->is_pending_at, &(int32_t){1}, sizeof(int32_t)))
		return REMOTE_FORBIDDEN;
	if (peek(script->memory, thread + layout->thread_eval_breaker, &breaker, 1))
		poke(script->memory, thread + layout->thread_eval_breaker, &(uint8_t){breaker | PLEASE_STOP}, 1);
	return REMOTE_ASKED;
}

static void release(struct remote_script *script)
{
	close_if_open(&script->memory.fd);
	g_free(script->path);
	g_free(script);
}

enum remote_result remote_script__ask(pid_t pid, const struct interpreter *interpreter, uint64_t text, const char *path,
				      struct remote_script **script)
{
	const struct python_layout *layout = &interpreter->descriptor.layout;
	g_autofree char *memory = g_strdup_printf("/proc/%d/mem", pid);
	struct remote_script *made;
	enum remote_result result;

	if (!remote_script__is_possible(interpreter) || strlen(path) >= layout->request_path_bytes)
		return REMOTE_DISABLED;
	made = g_new(struct remote_script, 1);
	*made = (struct remote_script){.path = g_strdup(path), .memory = {pid, open(memory, O_RDWR | O_CLOEXEC)}};
	if (made->memory.fd >= 0)
		result = write_request(made, &interpreter->descriptor, text);
	else
		result = errno == EACCES || errno == EPERM ? REMOTE_FORBIDDEN : REMOTE_NOT_NOW;
	if (result == REMOTE_ASKED)
		*script = made;
	else
		release(made);
	return result;
}

bool remote_script__is_possible(const struct interpreter *interpreter)
{
	const struct python_layout *layout = &interpreter->descriptor.layout;

	return layout->interpreter_main_thread != ABSENT && layout->interpreter_allows_scripts != ABSENT &&
	       layout->thread_request != ABSENT && layout->thread_eval_breaker != ABSENT;
}

void remote_script__free(struct remote_script *script)
{
	g_autofree char *path = script ? g_malloc0(strlen(script->path) + 2) : NULL;
	int32_t is_pending = 0;

	if (!script)
		return;
	if (peek(script->memory, script->is_pending_at, &is_pending, sizeof(is_pending)) && is_pending == 1 &&
	    peek(script->memory, script->path_at, path, strlen(script->path) + 1) && strcmp(path, script->path) == 0)
		poke(script->memory, script->is_pending_at, &(int32_t){0}, sizeof(int32_t));
	release(script);
}
