/* SPDX-License-Identifier: MIT */
/* A library with one worker thread, and with a thread for background work, for pool.py. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define NOT_INLINED __attribute__((noipa))

static pthread_mutex_t one_call = PTHREAD_MUTEX_INITIALIZER;
static sem_t submitted, finished;
static atomic_int is_done;
static double job_seconds, spin_seconds, used[2];
static volatile double spun;
static int job;

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

NOT_INLINED static double use_cpu(double seconds)
{
	double began = cpu_seconds();

	while (cpu_seconds() - began < seconds) {
		for (volatile int i = 0; i < 10000; i++)
			continue;
	}
	return cpu_seconds() - began;
}

NOT_INLINED static void job_0(void)
{
	used[0] += use_cpu(job_seconds);
}

NOT_INLINED static void job_1(void)
{
	used[1] += use_cpu(job_seconds);
}

NOT_INLINED static void idle_spin(void)
{
	spun += use_cpu(spin_seconds);
}

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "pool-7");
	while (sem_wait(&submitted) == 0) {
		job ? job_1() : job_0();
		is_done = 1;
		sem_post(&finished);
		idle_spin();
	}
	return unused;
}

NOT_INLINED static void *background(void *unused)
{
	pthread_setname_np(pthread_self(), "cleaner");
	for (;;)
		use_cpu(1);
	return unused;
}

/* After each job the worker spins for that long. */
void start_pool(double seconds)
{
	pthread_t thread;

	spin_seconds = seconds;
	sem_init(&submitted, 0, 0);
	sem_init(&finished, 0, 0);
	pthread_create(&thread, NULL, work, NULL);
}

void start_background(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, background, NULL);
}

/* A caller that is busy stays on its CPU until the job is done, as one does that works beside the pool. */
void call(int number, double seconds, int is_busy)
{
	pthread_mutex_lock(&one_call);
	job = number;
	job_seconds = seconds;
	is_done = 0;
	sem_post(&submitted);
	while (is_busy && !is_done)
		continue;
	sem_wait(&finished);
	pthread_mutex_unlock(&one_call);
}

/* Waits for an event that never comes, as a client of a message queue does. */
void receive(int uses_futex)
{
	sem_t event;

	sem_init(&event, 0, 0);
	for (;;) {
		if (uses_futex)
			sem_timedwait(&event, &(struct timespec){.tv_sec = time(NULL) + 1000});
		else
			poll(NULL, 0, -1);
	}
}

NOT_INLINED static void park(void)
{
	while (!is_done)
		pause();
}

NOT_INLINED static void write_result(void)
{
	park();
	is_done = 1;
}

static void *idle_or_stuck(void *is_stuck)
{
	is_stuck ? write_result() : park();
	is_done = 1;
	return NULL;
}

/* The last of three threads is stuck. All wait in one function, as they do in a lock that is linked in. */
void start_stuck_pool(void)
{
	pthread_t thread;

	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, idle_or_stuck, i == 2 ? &thread : NULL);
}

double cpu_of_job(int number)
{
	return used[number];
}
