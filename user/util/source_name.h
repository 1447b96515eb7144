/* SPDX-License-Identifier: MIT */
/* Guesses from a source file's path what language it is in, and whether it is installed. */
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

/* These return the part of a whole path below site-packages or dist-packages, or the standard library; or NULL. */
const char *source_name__in_packages(const char *path);
const char *source_name__in_standard_library(const char *path);
