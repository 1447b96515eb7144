/* SPDX-License-Identifier: MIT */
/* The extension module `tables`, which has each kind of table, and each way for a function to be shared or left. */
#include <Python.h>

/* With -DLINKAGE= the functions are exported, and the tables point to them by their symbols. */
#ifndef LINKAGE
#define LINKAGE static
#endif

#define SEPARATE __attribute__((noinline))

/* Each calls its argument, and differs from the others so that the compiler merges none. */
#define CALLER(name)                                                            \
	SEPARATE LINKAGE PyObject *name(PyObject *self, PyObject *callback)     \
	{                                                                       \
		PyObject *result = PyObject_CallFunction(callback, "s", #name); \
                                                                                \
		(void)self;                                                     \
		__asm__ volatile("");                                           \
		return result;                                                  \
	}
#define HELPER(name)                                                           \
	SEPARATE static PyObject *name(PyObject *callback, const char *text)   \
	{                                                                      \
		PyObject *result = PyObject_CallFunction(callback, "s", text); \
                                                                               \
		__asm__ volatile("");                                          \
		return result;                                                 \
	}
#define JUMPER(name, helper)                                                \
	SEPARATE LINKAGE PyObject *name(PyObject *self, PyObject *callback) \
	{                                                                   \
		(void)self;                                                 \
		return helper(callback, #name);                             \
	}

CALLER(c_plain)
CALLER(c_alias)
CALLER(c_crowded)
CALLER(c_in_unknown_table)
CALLER(c_loose)
CALLER(c_static_method)
CALLER(c_static_item)
CALLER(c_heap_method)
CALLER(c_heap_item)
CALLER(c_both_types)
CALLER(c_slots_method)

HELPER(own_helper)
HELPER(shared_helper)
HELPER(public_helper)
HELPER(wrapped_helper)
HELPER(c_clinic_impl)
JUMPER(c_wraps, wrapped_helper)
JUMPER(c_jumps, own_helper)
JUMPER(c_left, shared_helper)
JUMPER(c_right, shared_helper)
JUMPER(c_jumps_to_public, public_helper)
JUMPER(c_clinic, c_clinic_impl)

/* A table of something else makes its function reachable without any builtin. */
void *unknown_table[] = {c_in_unknown_table, public_helper};

/* This reaches the helper of `jumps` too, but keeps its frame. */
SEPARATE LINKAGE PyObject *c_calls(PyObject *self, PyObject *callback)
{
	PyObject *result = own_helper(callback, "calls");

	(void)self;
	__asm__ volatile("");
	return result;
}

/* So does this, from a section of its own, as cold code does in a file that BOLT has rearranged. */
__attribute__((section("cold_code"))) SEPARATE LINKAGE PyObject *c_calls_from_afar(PyObject *self, PyObject *callback)
{
	PyObject *result = own_helper(callback, "calls_from_afar");

	(void)self;
	__asm__ volatile("");
	return result;
}

/* It is exported, so the module's own call of it goes through the PLT. */
SEPARATE PyObject *exported_wrapper(PyObject *callback)
{
	return wrapped_helper(callback, "exported_wrapper");
}

SEPARATE LINKAGE PyObject *c_calls_export(PyObject *self, PyObject *callback)
{
	PyObject *result = exported_wrapper(callback);

	(void)self;
	__asm__ volatile("");
	return result;
}

SEPARATE LINKAGE PyObject *c_size(PyObject *self, void *closure)
{
	(void)closure;
	return PyLong_FromSsize_t(Py_TYPE(self)->tp_basicsize);
}

SEPARATE LINKAGE int c_store(PyObject *self, PyObject *key, PyObject *value)
{
	return self == key && !value ? -1 : 0;
}

static PyMethodDef functions[] = {
	{"plain", c_plain, METH_O, "Has a docstring."},
	{"unlink", c_alias, METH_O, NULL},
	{"remove", c_alias, METH_O, NULL},
	{"a", c_crowded, METH_O, NULL},
	{"b", c_crowded, METH_O, NULL},
	{"c", c_crowded, METH_O, NULL},
	{"d", c_crowded, METH_O, NULL},
	{"external", PyObject_GetAttr, METH_O, NULL},
	{"doubtful", c_in_unknown_table, METH_O, NULL},
	{"jumps", c_jumps, METH_O, NULL},
	{"calls", c_calls, METH_O, NULL},
	{"calls_from_afar", c_calls_from_afar, METH_O, NULL},
	{"calls_export", c_calls_export, METH_O, NULL},
	{"wraps", c_wraps, METH_O, NULL},
	{"left", c_left, METH_O, NULL},
	{"right", c_right, METH_O, NULL},
	{"jumps_to_public", c_jumps_to_public, METH_O, NULL},
	{"clinic", c_clinic, METH_O, NULL},
	{0},
};
static PyMethodDef loose_functions[] = {{"loose", c_loose, METH_O, NULL}, {0}};

static PyMethodDef static_methods[] = {
	{"go", c_static_method, METH_O, NULL}, {"both", c_both_types, METH_O, NULL}, {0}};
static PyMappingMethods static_mapping = {.mp_subscript = c_static_item, .mp_ass_subscript = c_store};
static PyTypeObject static_type = {.ob_base = {PyObject_HEAD_INIT(NULL) 0},
				   .tp_name = "tables.Static",
				   .tp_basicsize = sizeof(PyObject),
				   .tp_itemsize = 1,
				   .tp_as_mapping = &static_mapping,
				   .tp_methods = static_methods,
				   .tp_new = PyType_GenericNew};

static PyMethodDef heap_methods[] = {{"go", c_heap_method, METH_O, NULL}, {"both", c_both_types, METH_O, NULL}, {0}};
static PyGetSetDef heap_properties[] = {{.name = "size", .get = c_size}, {0}};
static PyType_Slot heap_slots[] = {{Py_tp_new, PyType_GenericNew},
				   {Py_tp_methods, heap_methods},
				   {Py_tp_getset, heap_properties},
				   {Py_mp_subscript, c_heap_item},
				   {0}};
static PyType_Spec heap_type = {.name = "tables.Heap", .flags = Py_TPFLAGS_DEFAULT, .slots = heap_slots};

static PyMethodDef slots_methods[] = {{"go", c_slots_method, METH_O, NULL}, {0}};
#ifdef Py_tp_name
static PySlot slots_type[] = {PySlot_STATIC_DATA(Py_tp_methods, slots_methods),
			      PySlot_STATIC_DATA(Py_tp_name, "tables.Slots"), PySlot_END};
#define NEW_SLOTS_TYPE() PyType_FromSlots(slots_type)
#else
static PyType_Spec slots_type = {.name = "tables.Slots", .slots = (PyType_Slot[]){{Py_tp_methods, slots_methods}, {0}}};
#define NEW_SLOTS_TYPE() PyType_FromSpec(&slots_type)
#endif

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tables", .m_size = 8, .m_methods = functions};

PyMODINIT_FUNC PyInit_tables(void)
{
	PyObject *module = PyModule_Create(&definition);

	if (!module || PyModule_AddFunctions(module, loose_functions) || PyModule_AddType(module, &static_type) ||
	    PyModule_AddObject(module, "Heap", PyType_FromSpec(&heap_type)) ||
	    PyModule_AddObject(module, "Slots", NEW_SLOTS_TYPE()))
		return NULL;
	return module;
}
