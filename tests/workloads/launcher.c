/* SPDX-License-Identifier: MIT */
/*
 * `python`, as builds with --enable-shared have it. Naming two of libpython's variables here makes the linker copy
 * them into the executable, which leaves the library's own symbols pointing at copies that are not in use.
 */
int Py_BytesMain(int argc, char **argv);

#ifdef COPY_VARIABLES
extern char _PyRuntime[], PyCode_Type[]; /* NOLINT: CPython's name */
static volatile char sink;
#endif

int main(int argc, char **argv)
{
#ifdef COPY_VARIABLES
	sink = _PyRuntime[0];
	sink = PyCode_Type[0];
#endif
	return Py_BytesMain(argc, argv);
}
