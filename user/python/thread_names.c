/* SPDX-License-Identifier: MIT */
#include "python/thread_names.h"

#include <glib.h>
#include <string.h>

#include "proc/helpers.h"
#include "proc/procfs.h"
#include "python/dicts.h"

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

/* A look takes dozens of reads, so a helper does all of it. This goes there, and comes back with the name. */
struct look {
	struct thread_names names;
	struct interpreter interpreter;
	pid_t tid;
	uint64_t pthread;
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

/* Returns `threading._active`, which has each thread under its get_ident(). */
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
 * A new thread often gets the pthread_self() of one that has exited, whose entry may still be there. A fork's first
 * thread is not checked, since older versions leave it with its id from before.
 */
static bool stands_for(struct thread_names *names, uint64_t thread, pid_t tid, bool is_checked)
{
	uint64_t id;

	if (!thread || !is_checked)
		return thread;
	id = objects__int(&names->objects, dicts__attribute(&names->objects, thread, &names->keys.native_id));
	return id && (id == (uint64_t)tid || id == (uint64_t)procfs__own_tid(tid));
}

/* A name that is replaced while it is read is freed, and any other string can take its place. */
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
	if (!stands_for(names, thread, tid, tid != names->pid)) {
		/* gevent files the main thread under the id of its greenlet. */
		thread = table && tid == names->pid
				 ? dicts__attribute(objects, names->threading, &names->keys.main_thread)
				 : 0;
		if (!stands_for(names, thread, tid, true))
			return NULL;
	}
	return name_of(names, thread);
}

static int find_in_helper(struct helper_call *call)
{
	struct look look = *(const struct look *)call->request;
	g_autofree char *name = NULL;
	size_t name_size;

	refer_to(&look.names, &look.interpreter);
	name = find(&look.names, look.tid, look.pthread);
	name_size = name ? strlen(name) + 1 : 0;
	call->reply_size = sizeof(look.names) + name_size;
	call->reply = memcpy(g_malloc(call->reply_size), &look.names, sizeof(look.names));
	if (name)
		memcpy((char *)call->reply + sizeof(look.names), name, name_size);
	return name != NULL;
}

char *thread_names__find(struct thread_names *names, pid_t tid, uint64_t pthread)
{
	const struct interpreter *interpreter = names->interpreter;
	struct look look = {.names = *names, .interpreter = *interpreter, .tid = tid, .pthread = pthread};
	struct helper_call call = {
		.on = {ON_PROCESS, tid}, .request = &look, .request_size = sizeof(look), .reads_memory = true};
	int found = interpreter->has_object_layout && pthread ? helpers__run(find_in_helper, &call) : -ENOENT;
	g_autofree char *reply = call.reply;

	if (found < 0)
		return NULL;
	memcpy(names, reply, sizeof(*names));
	refer_to(names, interpreter);
	return found ? g_strdup(reply + sizeof(*names)) : NULL;
}

bool thread_names__is_main(struct thread_names *names, pid_t tid, uint64_t pthread)
{
	names->objects.thread = tid;
	if (names->interpreter->has_object_layout)
		names->main_pthread =
			runtime_field(names, names->objects.more->runtime_main_thread) ?: names->main_pthread;
	return names->main_pthread ? pthread == names->main_pthread : tid == names->pid;
}
