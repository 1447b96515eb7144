/* SPDX-License-Identifier: MIT */
/* usage: many_files COUNT. No Python: it maps that many files of the current directory as code, and stays busy. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		int fd = open(".", O_TMPFILE | O_RDWR, 0600);

		if (fd < 0 || mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
			return 1;
		close(fd);
	}
	for (;;)
		getppid();
}
