/* SPDX-License-Identifier: MIT */
/* A library whose constructor uses CPU. When it is preloaded, that runs under the dynamic loader's entry code. */
#include <stdio.h>
#include <time.h>

__attribute__((constructor)) static void slow_start(void)
{
	clock_t start;

	printf("[\"ready\", 0]\n");
	fflush(stdout);
	getchar();
	for (start = clock(); clock() - start < CLOCKS_PER_SEC / 5;)
		continue;
	printf("[\"slow_start\", %f]\n", (double)(clock() - start) / CLOCKS_PER_SEC);
}
