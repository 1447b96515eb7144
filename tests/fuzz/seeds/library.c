/* SPDX-License-Identifier: MIT */
/*
 * The seed for fuzz_elf_file.c: in a few kilobytes, what krait looks for in a Cython module, an interpreter and
 * greenlet. It is built into a library, and never run.
 */
#include <stddef.h>

typedef void *function(void *argument);

struct method {
	const char *name;
	function *call;
	size_t flags;
	const char *text;
};

extern function PyObject_Call, PyTraceBack_Here;
extern void *tell(const char *text, const void *tracee);

#define LOCAL __attribute__((noinline)) static

LOCAL void *__Pyx_AddTraceback(const char *name, const char *file)
{
	return PyTraceBack_Here(tell(name, file));
}

static void *__pyx_pf_1m_4Book_go(void *argument)
{
	return PyObject_Call(argument) ?: __Pyx_AddTraceback("m.Book.go", "m.pyx");
}

LOCAL void *__pyx_f_1m_work(void *argument)
{
	return PyObject_Call(argument) ?: __Pyx_AddTraceback("m.work", "m.pyx");
}

LOCAL void *__pyx_pw_1m_4Book_1go(void *argument)
{
	return tell("", __pyx_pf_1m_4Book_go(__pyx_f_1m_work(argument)));
}

LOCAL void *__pyx_gb_1m_2generator(void *argument)
{
	return PyObject_Call(argument) ?: __Pyx_AddTraceback("a_1b", "m.pyx");
}

LOCAL void *__pyx_pw_1m_1a_1b(void *argument)
{
	return tell(argument, __pyx_gb_1m_2generator) ?: __Pyx_AddTraceback("m.a_1b", "m.pyx");
}

LOCAL void *__pyx_lambda_funcdef_lambda1(void *argument)
{
	return PyObject_Call(argument) ?: __Pyx_AddTraceback("m.lambda1", "m.pxd");
}

LOCAL void *__pyx_getprop_1m_4Book_size(void *argument)
{
	return __pyx_lambda_funcdef_lambda1(argument) ?: __Pyx_AddTraceback("m.Book.size.__get__", "m.pyx");
}

LOCAL void *__pyx_tp_dealloc_1m_Book(void *argument)
{
	return tell("generator already executing", tell(" while calling a Python object", argument));
}

static struct method functions[] = {{.name = "a_1b", .call = __pyx_pw_1m_1a_1b}, {0}};
static struct method methods[] = {{.name = "go", .call = __pyx_pw_1m_4Book_1go}, {0}};
static void *properties[10] = {"size", __pyx_getprop_1m_4Book_size};
static void *type[29] = {
	"m.Book", [3] = __pyx_tp_dealloc_1m_Book, [8] = __pyx_f_1m_work, [26] = methods, [28] = properties};
static void *slots[4] = {NULL, __pyx_tp_dealloc_1m_Book};
static void *specification[4] = {"_cython_3.generator", [3] = slots};

void *__pyx_pymod_exec_m(void)
{
	return tell("cython_runtime", functions) && tell("Bad call flags for CyFunction", type) &&
			       tell("", specification)
		       ? NULL
		       : __Pyx_AddTraceback("init m", "m.pyx");
}

#if defined(AS_GREENLET)
void *PyInit__greenlet(void *argument)
{
	return tell("", PyObject_Call(argument));
}
#elif defined(AS_INTERPRETER)
char _PyRuntime[1024] = "xdebugpx\0\0\15\3";
const size_t Py_Version = 0x030c01f0;

void *Py_GetVersion(void)
{
	return tell("3.10.4", _PyRuntime);
}

void *_PyEval_EvalFrameDefault(void *argument)
{
	while (PyObject_Call(argument))
		argument = __pyx_f_1m_work(argument);
	return argument;
}

void *_ZN4shop4BookIiE5auditEv(void *argument)
{
	return tell("", argument);
}

void *PyIter_Send(void *argument) __attribute__((alias("_PyEval_EvalFrameDefault")));
#endif
