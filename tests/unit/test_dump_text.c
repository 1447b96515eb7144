/* SPDX-License-Identifier: MIT */
/* The text of `krait dump`. */
#include <stdlib.h>

#include "format/format.h"
#include "profile/labels.h"
#include "profile/markers.h"
#include "unit.h"

#define FRAME(...) ((struct function){__VA_ARGS__})
#define PYTHON(text) FRAME(.kind = KIND_PYTHON, .name = (text), .file = "app.py")
#define NATIVE(text, library) FRAME(.kind = KIND_NATIVE, .name = (text), .file = (library))
#define BUILTIN(text, library) FRAME(.kind = KIND_NATIVE, .name = (text), .file = (library), .is_builtin = true)
#define KERNEL(text) FRAME(.kind = KIND_KERNEL, .name = (text), .file = "")
#define MARKER(text) FRAME(.kind = KIND_MARKER, .name = (text), .file = "")

/* The frames are outermost first. */
#define add_thread(profile, tid, state, ...) add_stack(profile, tid, state, (struct function[]){__VA_ARGS__, {0}})

static void add_stack(struct profile *profile, const char *tid, const char *state, const struct function *frames)
{
	const struct label labels[] = {{LABEL_PID, "1"},
				       {LABEL_TID, tid},
				       {LABEL_THREAD, "t"},
				       {LABEL_STATE, state},
				       {LABEL_PYTHON_VERSION, "3.13.0"}};
	struct function process = {.kind = KIND_PROCESS, .name = "app", .file = ""};
	uint32_t node = profile__intern_node(profile, NO_NODE, profile__intern(profile, &process, 0));

	for (; frames->name; frames++)
		node = profile__intern_node(profile, node, profile__intern(profile, frames, 0));
	profile__add_labelled(profile, node, profile__intern_labels(profile, labels, G_N_ELEMENTS(labels)), 1);
}

static char *written(void (*write)(const void *, FILE *), const struct profile *profile)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	write(profile, stream);
	fclose(stream);
	return text;
}

TEST(a_dump_groups_threads_with_the_same_state_and_the_same_lines)
{
	auto_free(profile) *profile = profile__new();

	add_thread(profile, "1", "sleeping", PYTHON("main"));
	add_thread(profile, "2", "sleeping", PYTHON("work"));
	add_thread(profile, "3", "runnable", PYTHON("work"));
	add_thread(profile, "4", "sleeping", NATIVE("hidden", "libx.so"), PYTHON("work"));
	assert_text(written(threads__write_short, profile),
		    "Process 1: app (Python 3.13.0)\n"
		    "\nThread 1 \"t\": sleeping\n    main (app.py)\n"
		    "\n2 threads, 2 \"t\", 4 \"t\": sleeping\n    work (app.py)\n"
		    "\nThread 3 \"t\": runnable\n    work (app.py)\n");
	assert_text(written(threads__write_text, profile),
		    "Process 1: app (Python 3.13.0)\n"
		    "\nThread 1 \"t\": sleeping\n    main (app.py)\n"
		    "\nThread 2 \"t\": sleeping\n    work (app.py)\n"
		    "\nThread 3 \"t\": runnable\n    work (app.py)\n"
		    "\nThread 4 \"t\": sleeping\n    work (app.py)\n    hidden (libx.so)\n");
}

TEST(a_dump_has_one_line_for_the_native_call)
{
	auto_free(profile) *profile = profile__new();

	add_thread(profile, "1", "sleeping", PYTHON("main"), NATIVE("cfunction_call", "python3.13"),
		   BUILTIN("time.sleep", "python3.13"), NATIVE("clock_nanosleep", "libc.so.6"), KERNEL("do_syscall_64"),
		   KERNEL("__se_sys_clock_nanosleep"), KERNEL("do_nanosleep"), KERNEL("schedule"));
	add_thread(profile, "2", "running", PYTHON("main"), BUILTIN("zlib.compress", "zlib.so"),
		   NATIVE("deflate", "libz.so.1"), NATIVE("0x4970", "libz.so.1"));
	add_thread(profile, "3", "sleeping", MARKER(MARKER_NO_PYTHON), NATIVE("start_thread", "libc.so.6"),
		   NATIVE("0x10", "libpool.so"), KERNEL("page_fault"), KERNEL("folio_wait"), KERNEL("io_schedule"));
	add_thread(profile, "4", "runnable", PYTHON("main"), MARKER(MARKER_NATIVE_GAP), NATIVE("dgemm", "libblas.so"),
		   MARKER(MARKER_CPU_WAIT));
	assert_text(written(threads__write_short, profile),
		    "Process 1: app (Python 3.13.0)\n"
		    "\nThread 1 \"t\": sleeping\n"
		    "    time.sleep (python3.13), in the system call clock_nanosleep\n    main (app.py)\n"
		    "\nThread 2 \"t\": running\n"
		    "    zlib.compress (zlib.so), in deflate (libz.so.1)\n    main (app.py)\n"
		    "\nThread 3 \"t\": sleeping\n"
		    "    [libpool.so], in the kernel's folio_wait\n    [no Python frames]\n"
		    "\nThread 4 \"t\": runnable\n"
		    "    [CPU wait]\n    dgemm (libblas.so)\n    [native stack incomplete]\n    main (app.py)\n");
}
