/* SPDX-License-Identifier: MIT */
#include "source/bpf/bpf_source.h"

#include <string.h>

#include "proc/files.h"
#include "proc/maps.h"
#include "util/descriptor.h"

/*
 * Examines an open file and tells the programs what it is. The answer goes under the key of the file that was really
 * read, so a process that swaps its mappings cannot make krait misclassify another file.
 */
static enum python_status describe(struct bpf_source *source, int fd, struct file_key *key)
{
	struct processes *processes = source->processes;
	struct file_info file = {.status = PYTHON_NONE};
	uint64_t hangs = hangs__count_in_thread();
	const struct interpreter *interpreter;

	if (!capture__identify(source->capture, fd, key))
		return PYTHON_PENDING;
	interpreter = catalog__examine(processes->catalog, fd);
	processes->counters.of[COUNT_files_examined] = catalog__files_examined(processes->catalog);
	if (hangs__count_in_thread() != hangs)
		return PYTHON_PENDING;
	if (interpreter) {
		file.status = interpreter__is_supported(interpreter) ? PYTHON_SUPPORTED : PYTHON_UNSUPPORTED;
		file.interpreter = interpreter->info;
	}
	return bpf_map_update_elem(MAP_FD(source->capture, files), key, &file, BPF_ANY) ? PYTHON_PENDING : file.status;
}

static bool is_interpreter(enum python_status status)
{
	return status == PYTHON_SUPPORTED || status == PYTHON_UNSUPPORTED;
}

bool discovery__answer(struct bpf_source *source, const struct file_record *question)
{
	uint64_t hangs = hangs__count_in_thread();
	auto_close int fd = -1;
	enum python_status status;
	struct file_key key;
	bool is_gone;

	if (!process_budget__start(&source->examine_budget, (pid_t)question->header.pid)) {
		source->processes->counters.of[COUNT_files_postponed]++;
		g_array_append_val(source->unanswered, question->key);
		return false;
	}
	fd = maps__open_file((pid_t)question->header.tid, question->start, question->end);
	is_gone = fd < 0 && (errno == ENOENT || errno == ESRCH);
	status = fd < 0 ? PYTHON_PENDING : describe(source, fd, &key);
	process_budget__stop(&source->examine_budget);
	if (status != PYTHON_PENDING && memcmp(&key, &question->key, sizeof(key)) == 0)
		return is_interpreter(status);
	/* If the process or its mapping is gone, the programs may ask again for the next process that maps the file. */
	if (is_gone) {
		bpf_map_delete_elem(MAP_FD(source->capture, files), &question->key);
		return false;
	}
	if (hangs__count_in_thread() != hangs)
		hangs__affect((pid_t)question->header.pid);
	else
		source->processes->counters.of[COUNT_files_unreadable]++;
	g_array_append_val(source->unanswered, question->key);
	return false;
}

void discovery__retry(struct bpf_source *source)
{
	for (unsigned i = 0; i < source->unanswered->len; i++)
		bpf_map_delete_elem(MAP_FD(source->capture, files),
				    &g_array_index(source->unanswered, struct file_key, i));
	g_array_set_size(source->unanswered, 0);
}

int discovery__open_interpreter(struct bpf_source *source, pid_t pid, const struct interpreter **interpreter,
				uint64_t *text)
{
	int fd = catalog__open_interpreter(source->processes->catalog, pid, interpreter, text);

	if (fd >= 0)
		describe(source, fd, &(struct file_key){0});
	return fd;
}

const struct interpreter *discovery__examine(struct source *base, pid_t pid)
{
	struct bpf_source *source = BPF_SOURCE(base);
	const struct interpreter *interpreter;
	auto_close int fd = discovery__open_interpreter(source, pid, &interpreter, NULL);

	if (fd < 0)
		return NULL;
	if (source->native_files && interpreter__is_supported(interpreter))
		native_files__add_process(source->native_files, pid);
	return interpreter;
}

void discovery__expect(struct source *base, const char *program)
{
	struct bpf_source *source = BPF_SOURCE(base);
	g_autofree char *path = g_find_program_in_path(program);
	auto_close int fd = path ? files__open_path(path) : -1;

	if (fd >= 0 && is_interpreter(describe(source, fd, &(struct file_key){0})) && source->native_files)
		native_files__add_program(source->native_files, path);
}
