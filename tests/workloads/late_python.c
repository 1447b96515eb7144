/* SPDX-License-Identifier: MIT */
/* usage: late_python LIBPYTHON SOURCE. Two threads work for a while, and then the second loads and runs Python. */
#include <dlfcn.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

static void burn(void)
{
	struct timespec used = {0};

	while (used.tv_nsec < 300000000)
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
}

static void *run_python(void *context)
{
	char **arguments = context;
	void *python;

	burn();
	python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
	if (!python)
		_exit(1);
	((void (*)(void))dlsym(python, "Py_Initialize"))();
	_exit(((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(arguments[2]));
}

int main(int count, char **arguments)
{
	pthread_t thread;

	burn();
	if (count != 3 || pthread_create(&thread, NULL, run_python, arguments))
		return 1;
	return pthread_join(thread, NULL);
}
