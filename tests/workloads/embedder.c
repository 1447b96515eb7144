/* SPDX-License-Identifier: MIT */
/*
 * usage: embedder (LIBPYTHON HOME SOURCE)...
 * Is no Python process at first. Then it loads each library in turn, runs the source in it, and unloads it.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int run(const char *path, const char *source)
{
	void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);

	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	((void (*)(void))dlsym(library, "Py_Initialize"))();
	if (((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(source))
		return 1;
	((void (*)(void))dlsym(library, "Py_Finalize"))();
	if (dlclose(library) || dlopen(path, RTLD_NOW | RTLD_NOLOAD)) {
		fprintf(stderr, "%s stayed loaded\n", path);
		return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		continue;
	for (int i = 1; i + 2 < argc; i += 3) {
		setenv("PYTHONHOME", argv[i + 1], 1);
		if (run(argv[i], argv[i + 2]))
			return 1;
	}
	return 0;
}
