/* SPDX-License-Identifier: MIT */
/* Threads that Python did not start, for native_threads.py. */
#include <pthread.h>
#include <time.h>
#include <unistd.h>

int PyGILState_Ensure(void);
void *PyEval_SaveThread(void);

struct job {
	int keeps_state;
	int tid;
	double seconds;
	double used;
	void (*callback)(void);
	pthread_barrier_t *started;
};

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *run(void *argument)
{
	struct job *job = argument;

	job->tid = gettid();
	if (job->keeps_state) {
		PyGILState_Ensure();
		PyEval_SaveThread();
	}
	pthread_barrier_wait(job->started);
	while (job->seconds == 0)
		pause();
	while (cpu_seconds() < job->seconds) {
		for (volatile int i = 0; i < 10000; i++)
			continue;
	}
	job->used = cpu_seconds();
	if (job->callback)
		job->callback();
	return NULL;
}

/* A job of no seconds sleeps for ever. */
pthread_t start_job(struct job *job)
{
	pthread_barrier_t started;
	pthread_t thread;

	job->started = &started;
	pthread_barrier_init(&started, NULL, 2);
	pthread_create(&thread, NULL, run, job);
	pthread_barrier_wait(&started);
	pthread_barrier_destroy(&started);
	return thread;
}

void join_job(pthread_t thread)
{
	pthread_join(thread, NULL);
}
