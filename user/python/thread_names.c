/* SPDX-License-Identifier: MIT */
#include "python/thread_names.h"

#include <glib.h>
#include <string.h>

#include "proc/helpers.h"
#include "proc/procfs.h"
#include "python/dicts.h"
#include "util/text.h"

struct thread_names {
	const struct interpreter *interpreter;
	pid_t pid;
	uint64_t text;
	struct objects objects;
	uint64_t threading; /* the module, once it has been found */
	uint64_t main_pthread;
	struct {
		struct dict_key threading, active, main_thread, name, native_id;
	} keys;
};

/* A lookup takes dozens of reads, so all of it is one job. The helper returns this with `names` and `name` updated. */
struct lookup {
	struct thread_names names;
	struct interpreter interpreter;
	pid_t tid;
	uint64_t pthread;
	char name[MAX_THREAD_NAME_CHARACTERS * MAX_ESCAPE_BYTES + sizeof("...")];
};

static void refer_to(struct thread_names *names, const struct interpreter *interpreter)
{
	names->interpreter = interpreter;
	names->objects.layout = &interpreter->descriptor.layout;
	names->objects.more = &interpreter->objects;
}

struct thread_names *thread_names__new(const struct interpreter *interpreter, pid_t pid, uint64_t text)
{
	struct thread_names *names = g_new(struct thread_names, 1);

	*names = (struct thread_names){
		.pid = pid,
		.text = text,
		.keys = {.threading.ascii = "threading",
			 .active.ascii = "_active",
			 .main_thread.ascii = "_main_thread",
			 .name.ascii = "_name",
			 .native_id.ascii = "_native_id"},
	};
	refer_to(names, interpreter);
	return names;
}

void thread_names__free(struct thread_names *names)
{
	g_free(names);
}

static uint64_t runtime_field(const struct thread_names *names, unsigned offset)
{
	const struct interpreter_info *descriptor = &names->interpreter->descriptor;
	uint64_t runtime = names->text + descriptor->runtime;

	if (descriptor->runtime_is_indirect)
		runtime = objects__word(&names->objects, runtime);
	return objects__word(&names->objects, runtime + offset);
}

/* Returns `threading._active`, the dict from each thread's pthread_self() to its Thread object. */
static uint64_t find_table(struct thread_names *names)
{
	struct objects *objects = &names->objects;
	uint64_t table = dicts__attribute(objects, names->threading, &names->keys.active), interpreter;

	if (table)
		return table;
	interpreter = runtime_field(names, objects->more->runtime_main_interpreter);
	if (!interpreter)
		return 0;
	names->threading =
		dicts__item(objects, objects__word(objects, interpreter + objects->more->interpreter_modules),
			    &names->keys.threading);
	return dicts__attribute(objects, names->threading, &names->keys.active);
}

/*
 * Whether the Thread object is that of `tid`. A new thread often gets the pthread_self() of one that has exited and is
 * still in the dict, so `_native_id` must match too. That check is skipped for a process's first thread, because older
 * versions do not update its `_native_id` after a fork.
 */
static bool is_object_of(struct thread_names *names, uint64_t thread, pid_t tid, bool is_checked)
{
	uint64_t id;

	if (!thread || !is_checked)
		return thread;
	id = objects__int(&names->objects, dicts__attribute(&names->objects, thread, &names->keys.native_id));
	return id && (id == (uint64_t)tid || id == (uint64_t)procfs__own_tid(tid));
}

/* The attribute is read twice: if the thread was renamed in between, the old string may have been freed. */
static char *name_of(struct thread_names *names, uint64_t thread)
{
	struct objects *objects = &names->objects;
	uint64_t string = dicts__attribute(objects, thread, &names->keys.name);
	g_autofree char *name = objects__string(objects, string, MAX_THREAD_NAME_CHARACTERS);

	return name && dicts__attribute(objects, thread, &names->keys.name) == string ? g_steal_pointer(&name) : NULL;
}

static char *find(struct thread_names *names, pid_t tid, uint64_t pthread)
{
	struct objects *objects = &names->objects;
	uint64_t table, thread;

	objects->thread = tid;
	table = find_table(names);
	thread = dicts__item_by_int(objects, table, pthread);
	if (!is_object_of(names, thread, tid, tid != names->pid)) {
		/* gevent keys the main thread by the id of its greenlet instead. */
		thread = table && tid == names->pid
				 ? dicts__attribute(objects, names->threading, &names->keys.main_thread)
				 : 0;
		if (!is_object_of(names, thread, tid, true))
			return NULL;
	}
	return name_of(names, thread);
}

static int find_in_helper(struct helper_call *call)
{
	struct lookup *lookup = memmove(call->reply, call->request, sizeof(*lookup));
	g_autofree char *name = NULL;

	refer_to(&lookup->names, &lookup->interpreter);
	name = find(&lookup->names, lookup->tid, lookup->pthread);
	g_strlcpy(lookup->name, name ?: "", sizeof(lookup->name));
	return name != NULL;
}

char *thread_names__find(struct thread_names *names, pid_t tid, uint64_t pthread)
{
	const struct interpreter *interpreter = names->interpreter;
	struct lookup lookup = {.names = *names, .interpreter = *interpreter, .tid = tid, .pthread = pthread};
	struct helper_call call = {.on = {ON_PROCESS, tid},
				   .request = &lookup,
				   .request_size = sizeof(lookup),
				   .reply = &lookup,
				   .reply_size = sizeof(lookup),
				   .reads_memory = true};
	int found = interpreter->has_object_layout && pthread ? helpers__run(find_in_helper, &call) : -1;

	if (found < 0)
		return NULL;
	*names = lookup.names;
	refer_to(names, interpreter);
	return found ? g_strdup(lookup.name) : NULL;
}

bool thread_names__is_main(struct thread_names *names, pid_t tid, uint64_t pthread)
{
	names->objects.thread = tid;
	if (names->interpreter->has_object_layout)
		names->main_pthread =
			runtime_field(names, names->objects.more->runtime_main_thread) ?: names->main_pthread;
	return names->main_pthread ? pthread == names->main_pthread : tid == names->pid;
}
