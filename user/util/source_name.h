/* SPDX-License-Identifier: MIT */
/* Guesses the language of a source file from the ending of its name. */
#pragma once

#include <stdbool.h>

/* This includes the names of code that has no file, such as "<string>" and "<frozen os>". */
bool source_name__is_python(const char *name);

bool source_name__is_cython(const char *name);

/* Cython's input may also be plain Python. Its output is C or C++. */
bool source_name__is_cython_input(const char *name);
bool source_name__is_cython_output(const char *name);

/* True for a language that compiles to machine code, and for a shared library. */
bool source_name__is_native(const char *name);
