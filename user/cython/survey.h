/* SPDX-License-Identifier: MIT */
/*
 * What a module's code and data say of its functions. A function that can raise loads its own qualified name and its
 * source file's, for the traceback. So it does for each function inlined into it, but its own comes last.
 */
#pragma once

#include <stdbool.h>

#include "cython/module.h"

struct survey;

/* `modules` are the qualified names of those in the file: nearly always one. Nothing is borrowed. */
struct survey *survey__take(const struct elf_file *file, const GArray *ranges, const GPtrArray *modules);
void survey__free(struct survey *survey);

/* Takes the start of a function, or of its rarely run part. */
struct cython_function survey__function(const struct survey *survey, uint64_t start);

/* Whether the function there has any traceback of its own, and so is more than a shim. */
bool survey__can_raise(const struct survey *survey, uint64_t start);

/* Whether a method table has this name, as "balance". */
bool survey__has_method(const struct survey *survey, const char *name);

/* Whether some function loads this qualified name. */
bool survey__has_traceback(const struct survey *survey, const char *name);

/* The qualified name of a lambda, as "lambda2": Cython numbers them throughout a module. NULL if it is not certain. */
const char *survey__lambda(const struct survey *survey, const char *name);

/* The qualified name of the function whose code object has this name, if just one such is at the address or at all. */
const char *survey__qualify(const struct survey *survey, uint64_t address, const char *code_name);

/* The source file of a qualified name, or NULL if it is not certain. */
const char *survey__source(const struct survey *survey, const char *name);

/* Returns a copy that lives as long as the survey, the same one for equal strings. */
const char *survey__keep(struct survey *survey, const char *text);
