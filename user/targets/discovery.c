/* SPDX-License-Identifier: MIT */
#include "targets/discovery.h"

#include <glib.h>
#include <string.h>

#include "proc/files.h"
#include "proc/hangs.h"
#include "proc/process_budget.h"
#include "util/clock.h"
#include "util/descriptor.h"

#define EXAMINING_BURST_NS (300 * NS_PER_MS)

struct discovery {
	struct capture *capture;
	struct catalog *catalog;
	struct libraries *libraries;
	struct counters *counters;
	struct process_budget budget;
	GArray *unanswered;
};

struct discovery *discovery__new(struct capture *capture, struct catalog *catalog, struct libraries *libraries,
				 struct counters *counters)
{
	struct discovery *discovery = g_new(struct discovery, 1);

	*discovery = (struct discovery){
		.capture = capture,
		.catalog = catalog,
		.libraries = libraries,
		.counters = counters,
		.budget = process_budget__of(EXAMINING_BURST_NS),
		.unanswered = g_array_new(FALSE, FALSE, sizeof(struct file_key)),
	};
	return discovery;
}

void discovery__free(struct discovery *discovery)
{
	if (!discovery)
		return;
	process_budget__clear(&discovery->budget);
	g_array_unref(discovery->unanswered);
	g_free(discovery);
}

/* The verdict goes under the key of the file that was really read, so no process can get another file misjudged. */
static enum python_status describe(struct discovery *discovery, int fd, struct file_key *key)
{
	struct file_info file = {.status = PYTHON_NONE};
	uint64_t hangs = hangs__count_in_thread();
	const struct interpreter *interpreter;

	if (capture__identify(discovery->capture, fd, key))
		return PYTHON_PENDING;
	interpreter = catalog__examine(discovery->catalog, fd);
	discovery->counters->of[COUNT_files_examined] = catalog__files_examined(discovery->catalog);
	if (hangs__count_in_thread() != hangs)
		return PYTHON_PENDING;
	if (interpreter) {
		file.status = interpreter__is_supported(interpreter) ? PYTHON_SUPPORTED : PYTHON_UNSUPPORTED;
		file.interpreter = interpreter->descriptor;
	}
	return capture__describe_file(discovery->capture, key, &file) ? PYTHON_PENDING : file.status;
}

static bool is_interpreter(enum python_status status)
{
	return status == PYTHON_SUPPORTED || status == PYTHON_UNSUPPORTED;
}

static bool answer(struct discovery *discovery, const struct file_record *question)
{
	uint64_t hangs = hangs__count_in_thread();
	auto_close int fd = files__open_mapped((pid_t)question->header.tid, question->start, question->end);
	struct file_key key;
	enum python_status status = fd < 0 ? PYTHON_PENDING : describe(discovery, fd, &key);

	if (status != PYTHON_PENDING && memcmp(&key, &question->key, sizeof(key)) == 0)
		return is_interpreter(status);
	/* The process or the mapping is gone. The next process that maps the file may live longer. */
	if (fd == -ENOENT || fd == -ESRCH) {
		capture__forget_file(discovery->capture, &question->key);
		return false;
	}
	if (hangs__count_in_thread() != hangs)
		hangs__affect((pid_t)question->header.pid);
	else
		discovery->counters->of[COUNT_files_unreadable]++;
	g_array_append_val(discovery->unanswered, question->key);
	return false;
}

bool discovery__answer(struct discovery *discovery, const struct file_record *question)
{
	bool has_found = false;

	if (process_budget__start(&discovery->budget, (pid_t)question->header.pid)) {
		has_found = answer(discovery, question);
		process_budget__stop(&discovery->budget);
	} else {
		discovery->counters->of[COUNT_files_postponed]++;
		g_array_append_val(discovery->unanswered, question->key);
	}
	return has_found;
}

struct catalog *discovery__catalog(const struct discovery *discovery)
{
	return discovery->catalog;
}

int discovery__open_interpreter(struct discovery *discovery, pid_t pid, const struct interpreter **interpreter,
				uint64_t *text)
{
	int fd = catalog__find_in_process(discovery->catalog, pid, interpreter, text);
	struct file_key key;

	if (fd >= 0)
		describe(discovery, fd, &key);
	return fd;
}

const struct interpreter *discovery__look_into(struct discovery *discovery, pid_t pid)
{
	const struct interpreter *interpreter;
	auto_close int fd = discovery__open_interpreter(discovery, pid, &interpreter, NULL);

	if (fd < 0) {
		errno = -fd;
		return NULL;
	}
	if (discovery->libraries && interpreter__is_supported(interpreter))
		libraries__look_into(discovery->libraries, pid);
	return interpreter;
}

void discovery__look_at_program(struct discovery *discovery, const char *name)
{
	g_autofree char *path = g_find_program_in_path(name);
	auto_close int fd = path ? files__open_regular(path) : -1;
	struct file_key key;

	if (fd >= 0 && is_interpreter(describe(discovery, fd, &key)) && discovery->libraries)
		libraries__expect(discovery->libraries, path);
}

void discovery__wait(struct discovery *discovery)
{
	if (discovery->libraries)
		libraries__wait(discovery->libraries);
}

void discovery__maintain(struct discovery *discovery)
{
	for (unsigned i = 0; i < discovery->unanswered->len; i++)
		capture__forget_file(discovery->capture, &g_array_index(discovery->unanswered, struct file_key, i));
	g_array_set_size(discovery->unanswered, 0);
}
