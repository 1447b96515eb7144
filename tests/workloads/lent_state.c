/* SPDX-License-Identifier: MIT */
/* A thread that works outside Python, and then runs Python on a state that another thread made. For lent_state.py. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

void PyEval_RestoreThread(void *state);
void *PyEval_SaveThread(void);
void *PyObject_CallObject(void *function, void *arguments);

struct loan {
	void *state;
	void *function;
};

static void *borrow(void *argument)
{
	const struct loan *loan = argument;
	struct timespec used = {0};

	while (used.tv_nsec < 150000000)
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	PyEval_RestoreThread(loan->state);
	PyObject_CallObject(loan->function, NULL);
	PyEval_SaveThread();
	return NULL;
}

void lend(void *state, void *function)
{
	struct loan loan = {state, function};
	pthread_t thread;

	pthread_create(&thread, NULL, borrow, &loan);
	pthread_join(thread, NULL);
}
