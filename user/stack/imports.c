/* SPDX-License-Identifier: MIT */
#include "stack/imports.h"

#include <string.h>

#include "profile/markers.h"

static const struct function *function_of(const struct profile *profile, uint32_t frame)
{
	return profile__function(profile, profile__frame(profile, frame)->function);
}

uint32_t imports__frame(struct profile *profile, const char *module)
{
	g_autofree char *name = g_strjoin(" ", IMPORT_WORD, module, NULL);

	return profile__intern(profile, &(struct function){.kind = KIND_PYTHON, .name = name, .file = ""}, 0);
}

/* The rest of the package importlib, such as its metadata and resources, is ordinary code. */
static bool is_machinery(const struct function *function)
{
	const char *path = function__path(function);

	if (function->kind != KIND_PYTHON)
		return false;
	if (*path == '<')
		return g_str_has_prefix(path, "<frozen importlib._bootstrap") ||
		       g_str_equal(path, "<frozen zipimport>");
	return g_str_equal(function->name, "import_module") && g_str_has_suffix(path, "/importlib/__init__.py");
}

/* The machinery has other uses too: it reads data for pkgutil, and compiles for compileall. Those keep their frames. */
static bool begins_import(const struct function *function)
{
	static const char *const names[] = {"_find_and_load",
					    "_handle_fromlist",
					    "_lock_unlock_module",
					    "_gcd_import",
					    "__import__",
					    "import_module",
					    NULL};

	return g_strv_contains(names, function->name);
}

/* The machinery calls Python code through exec() and __import__(). Returns the count without such a last frame. */
static unsigned without_glue(const struct profile *profile, const uint32_t *frames, unsigned count)
{
	const struct function *last = count > 1 ? function_of(profile, frames[count - 1]) : NULL;

	return count - (last && last->is_builtin && function__is_import(function_of(profile, frames[count - 2])));
}

unsigned imports__fold(struct profile *profile, uint32_t *frames, unsigned count)
{
	/* From an import's frame up to the module's own code. Hooks of other packages can come in between. */
	bool is_loading = false;
	unsigned kept = 0;

	for (unsigned i = 0; i < count; i++) {
		const struct function *function = function_of(profile, frames[i]);

		if (is_loading && function->kind == KIND_PYTHON)
			kept = without_glue(profile, frames, kept);
		if (function__is_import(function)) {
			/* The frames that led here did not know the name yet. */
			kept -= is_loading && g_str_equal(function_of(profile, frames[kept - 1])->name, IMPORT_WORD);
			frames[kept++] = frames[i];
			is_loading = true;
		} else if (!is_machinery(function) || (!is_loading && !begins_import(function))) {
			frames[kept++] = frames[i];
			is_loading = is_loading && !g_str_equal(function->name, "<module>");
		} else if (!is_loading) {
			frames[kept++] = imports__frame(profile, NULL);
			is_loading = true;
		}
	}
	return kept;
}
