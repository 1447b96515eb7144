/* SPDX-License-Identifier: MIT */
/*
 * A seed for fuzz_elf_file.c: the tables in which krait finds the Python names of builtins, in the layouts of CPython
 * and of PyO3. It is built into a library, and never run.
 */
#include <stddef.h>

#define NUMBER(n) ((void *)(n))
#define LOCAL __attribute__((noinline)) static

extern void *PyErr_Format(const void *text, const void *argument);

static const void *description[8] = {"parse", NUMBER(5), [6] = "Parser", NUMBER(6)};

LOCAL void *work(void *argument)
{
	return PyErr_Format("work", PyErr_Format("", argument));
}

static void *go(void *argument)
{
	return work(PyErr_Format("go", argument));
}

static void *size(void *argument)
{
	return PyErr_Format("size", argument);
}

static void *item(void *argument)
{
	return work(PyErr_Format("item", size(argument)));
}

static void *parse(void *argument)
{
	return PyErr_Format(description, argument);
}

static const void *functions[12] = {"go", go, NUMBER(8), NULL, "run", go, NUMBER(0x82), "Runs."};
static const void *module[13] = {NUMBER(1), [5] = "m", [8] = functions};
static const void *properties[10] = {"size", size};
static const void *type[52] = {NUMBER(1), [3] = "m.Book", [31] = properties};
static const void *slots[8] = {NUMBER(95), "m.Shelf", NUMBER(5), item, NUMBER(73), properties};
static const void *specification[4] = {"m.Shelf", [3] = slots};
static const void *rust_methods[7] = {NUMBER(2), parse, "parse", NUMBER(6), "", NUMBER(1), NUMBER(0x82)};
static const void *rust_items[4] = {rust_methods, NUMBER(1), NUMBER(8), NUMBER(0)};

void *PyInit_m(void)
{
	return PyErr_Format(module, type) && PyErr_Format(specification, rust_items)
		       ? NULL
		       : PyErr_Format("pyo3_runtime", NULL);
}
