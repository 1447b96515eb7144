/* SPDX-License-Identifier: MIT */
#include "profile/own_code.h"

#include <string.h>

#include "profile/known_packages.h"
#include "util/source_name.h"
#include "util/text.h"

/* The scripts that pip, uv and conda write for a package's commands call it within this many lines. */
#define CONSOLE_SCRIPT_LINES 12

/* An installed package is taken for the application only if it has this many times the time of all other own code. */
#define APPLICATION_FACTOR 20

#define REMEDY "--own-code PACKAGE says which it is."

enum origin {
	ORIGIN_NONE, /* not in Python or Cython, or without a source file */
	ORIGIN_UNKNOWN,
	ORIGIN_STANDARD,
	ORIGIN_INSTALLED,
	ORIGIN_OWN,
};

struct finder {
	const struct profile *profile;
	enum origin *origins; /* by function */
	char **packages;      /* by function: its top-level package or module */
	const char *stray;    /* the first, by name, of the well-known libraries that are outside site-packages */
};

/* Returns a name such as "shop.ledger.py" or "shop.ledger.Book.balance", which begins with the function's module. */
static char *dotted_name(const struct function *function)
{
	const char *path = function__path(function);
	const char *file = source_name__in_packages(path) ?: source_name__in_standard_library(path);

	if (function->kind == KIND_CYTHON && strchr(function->name, '.'))
		return g_strdup(function->name);
	return g_strdelimit(g_strdup(file ?: function->import_path ?: function->file), "/", '.');
}

/* "<string>" is the text of `python -c`, but also that of the methods which dataclasses and named tuples generate. */
static bool is_typed_in(const struct function *function, bool has_dash_c)
{
	if (g_str_equal(function->file, "<string>"))
		return has_dash_c && !g_str_has_prefix(function->name, "__") &&
		       !g_str_equal(function->name, "<lambda>");
	return g_str_has_prefix(function->file, "<stdin") || strstr(function->file, "python-input-");
}

static enum origin origin_of(const struct function *function, bool has_dash_c)
{
	const char *path = function__path(function);

	if ((function->kind != KIND_PYTHON && function->kind != KIND_CYTHON) || !*function->file)
		return ORIGIN_NONE;
	if (*function->file == '<')
		return is_typed_in(function, has_dash_c) ? ORIGIN_OWN : ORIGIN_NONE;
	if (source_name__in_packages(path))
		return ORIGIN_INSTALLED;
	if (source_name__in_standard_library(path))
		return ORIGIN_STANDARD;
	return g_path_is_absolute(path) ? ORIGIN_OWN : ORIGIN_UNKNOWN;
}

/* Whether the frame could be that of a console script, or of a `python -c` of one line, such as multiprocessing's. */
static bool may_be_launcher(const struct function *function, int32_t line)
{
	const char *path = function__path(function), *name = text__base_name(path);

	if (!g_str_equal(function->name, "<module>"))
		return false;
	if (g_str_equal(path, "<string>"))
		return line <= 1;
	return line <= CONSOLE_SCRIPT_LINES && text__after_last(path, "bin/") == name && !source_name__is_python(name);
}

static void drop_launchers(struct finder *finder)
{
	const struct profile *profile = finder->profile;
	g_autoptr(GHashTable) programs = g_hash_table_new(g_str_hash, g_str_equal); /* files that do more than launch */

	for (uint32_t i = 0; i < profile->frames->len; i++) {
		const struct frame *frame = profile__frame(profile, i);
		const struct function *function = profile__function(profile, frame->function);

		if (finder->origins[frame->function] != ORIGIN_NONE && !may_be_launcher(function, frame->line))
			g_hash_table_add(programs, (void *)function__path(function));
	}
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		if (!g_hash_table_contains(programs, function__path(profile__function(profile, i))))
			finder->origins[i] = ORIGIN_NONE;
	}
}

static void find_origins(struct finder *finder)
{
	const struct profile *profile = finder->profile;
	bool has_dash_c = false;

	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *function = profile__function(profile, i);

		has_dash_c |= function->kind == KIND_PROCESS && g_str_has_suffix(function->name, " -c");
	}
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *function = profile__function(profile, i);
		g_autofree char *name = NULL;

		finder->origins[i] = origin_of(function, has_dash_c);
		name = finder->origins[i] == ORIGIN_NONE ? g_strdup("") : dotted_name(function);
		finder->packages[i] = g_strndup(name, strcspn(name, "."));
	}
	drop_launchers(finder);
}

/* Returns the well-known library that a file outside site-packages belongs to, or NULL. */
static char *library_of(const struct function *function, const char *package)
{
	const char *path = function__path(function);
	const char *file = text__after_last(path, "/vendor/") ?: text__after_last(path, "/_vendor/");
	g_autofree char *name = NULL;

	if (function->kind == KIND_CYTHON)
		return known_packages__is_library(package, true) ? g_strdup(package) : NULL;
	file = file ?: function->import_path ?: "";
	name = g_strndup(file, strcspn(file, "./"));
	return known_packages__is_library(name, file[strlen(name)] == '/') ? g_steal_pointer(&name) : NULL;
}

/* `pip install --target` puts libraries into a plain directory, which on AWS Lambda is that of the user's code. */
static void find_stray_libraries(struct finder *finder)
{
	for (uint32_t i = 0; i < finder->profile->functions->len; i++) {
		g_autofree char *library = NULL;

		if (finder->origins[i] == ORIGIN_OWN)
			library = library_of(profile__function(finder->profile, i), finder->packages[i]);
		if (!library)
			continue;
		finder->origins[i] = ORIGIN_INSTALLED;
		g_free(finder->packages[i]);
		finder->packages[i] = g_strdup(library);
		if (!finder->stray || strcmp(library, finder->stray) < 0)
			finder->stray = finder->packages[i];
	}
}

/* Adds to `known` the origin of each package that has a function of this kind whose origin is known. */
static void note_packages(const struct finder *finder, enum frame_kind kind, GHashTable *known)
{
	for (uint32_t i = 0; i < finder->profile->functions->len; i++) {
		enum origin origin = finder->origins[i];

		if (profile__function(finder->profile, i)->kind == kind && origin > ORIGIN_UNKNOWN &&
		    origin > GPOINTER_TO_UINT(g_hash_table_lookup(known, finder->packages[i])))
			g_hash_table_insert(known, finder->packages[i], GUINT_TO_POINTER(origin));
	}
}

/*
 * The kernel gives a module's path with its links resolved, which leads out of a site-packages that is made of links.
 * So Cython code is like the Python files of its package, if `known` has any.
 */
static void settle_cython_origins(struct finder *finder, GHashTable *known)
{
	for (uint32_t i = 0; i < finder->profile->functions->len; i++) {
		enum origin origin = GPOINTER_TO_UINT(g_hash_table_lookup(known, finder->packages[i]));

		if (origin && finder->origins[i] == ORIGIN_OWN &&
		    profile__function(finder->profile, i)->kind == KIND_CYTHON)
			finder->origins[i] = origin;
	}
}

/* A file without a whole path is like the other files of its package. Returns whether any had to be guessed. */
static bool settle_unknown_origins(struct finder *finder)
{
	const struct profile *profile = finder->profile;
	g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
	bool has_guessed = false;

	note_packages(finder, KIND_PYTHON, known);
	settle_cython_origins(finder, known);
	note_packages(finder, KIND_CYTHON, known);
	for (uint32_t i = 0; i < profile->functions->len; i++) {
		const struct function *function = profile__function(profile, i);
		/*
		 * Beside files with paths, Cython code of no known package is Cython's own, such as its memory views.
		 * And in a folded file, a builtin can read like a Cython function that has no source file.
		 */
		bool is_support = function->kind == KIND_CYTHON &&
				  (g_hash_table_size(known) || !source_name__is_cython_input(function->file));

		if (finder->origins[i] != ORIGIN_UNKNOWN)
			continue;
		finder->origins[i] = GPOINTER_TO_UINT(g_hash_table_lookup(known, finder->packages[i]));
		if (finder->origins[i] == ORIGIN_NONE && !is_support && !known_packages__has(finder->packages[i])) {
			finder->origins[i] = ORIGIN_OWN;
			has_guessed = true;
		}
	}
	return has_guessed;
}

/* Returns the installed package that seems to be the application, or NULL. */
static const char *find_application(const struct finder *finder)
{
	const struct profile *profile = finder->profile;
	static const char own[] = "";
	/* By function and by node: `own`, or else the package that may be the application, or else NULL. */
	g_autofree const char **candidates = g_new0(const char *, profile->functions->len);
	g_autofree const char **outermost = g_new0(const char *, profile->nodes->len);
	g_autoptr(GHashTable) times = g_hash_table_new(g_str_hash, g_str_equal);
	const char *best = NULL;
	uint64_t most = 0, own_time = 0;

	for (uint32_t i = 0; i < profile->functions->len; i++) {
		if (finder->origins[i] == ORIGIN_OWN)
			candidates[i] = own;
		else if (finder->origins[i] == ORIGIN_INSTALLED && !known_packages__has(finder->packages[i]))
			candidates[i] = finder->packages[i];
	}
	for (uint32_t i = 0; i < profile->nodes->len; i++) {
		const struct node *node = profile__node(profile, i);
		const char *candidate = candidates[profile__frame(profile, node->frame)->function];
		uint64_t time;

		outermost[i] = candidate == own || node->parent == NO_NODE ? candidate
									   : outermost[node->parent] ?: candidate;
		own_time += outermost[i] == own ? node->self : 0;
		if (!outermost[i] || outermost[i] == own)
			continue;
		time = (uintptr_t)g_hash_table_lookup(times, outermost[i]) + node->self;
		g_hash_table_insert(times, (void *)outermost[i], (void *)(uintptr_t)time);
		if (time > most || (best && time == most && strcmp(outermost[i], best) < 0)) {
			most = time;
			best = outermost[i];
		}
	}
	return most / APPLICATION_FACTOR >= own_time && most >= profile->total / APPLICATION_FACTOR ? best : NULL;
}

static void guess(const struct profile *profile, struct own_code *own)
{
	g_autofree enum origin *origins = g_new0(enum origin, profile->functions->len);
	g_auto(GStrv) packages = g_new0(char *, profile->functions->len + 1);
	struct finder finder = {.profile = profile, .origins = origins, .packages = packages};
	const char *application;

	find_origins(&finder);
	find_stray_libraries(&finder);
	if (settle_unknown_origins(&finder))
		own->caveat = g_strdup("Some files have no whole path, so your code is a guess. " REMEDY);
	application = own->caveat ? NULL : find_application(&finder);
	if (application)
		own->caveat = g_strdup_printf("The installed package %s is taken for your code. " REMEDY, application);
	if (finder.stray && !own->caveat)
		own->caveat = g_strdup_printf("Well-known packages such as %s are not taken for your code. " REMEDY,
					      finder.stray);
	for (uint32_t i = 0; i < profile->functions->len; i++)
		own->functions[i] = origins[i] == ORIGIN_OWN ||
				    (origins[i] == ORIGIN_INSTALLED && g_strcmp0(packages[i], application) == 0);
}

/* A package may be given as "shop", "shop.api", "shop/api/" or "job.py". */
static bool is_in_package(const struct function *function, const char *package)
{
	g_autofree char *name = dotted_name(function), *wanted = g_strdelimit(g_strdup(package), "/", '.');
	size_t length = strlen(wanted) - g_str_has_suffix(wanted, ".");

	return strncmp(name, wanted, length) == 0 && (!name[length] || name[length] == '.');
}

static void choose(const struct profile *profile, struct own_code *own)
{
	for (const char *const *package = profile->tables.own_packages; *package; package++) {
		bool is_found = false;

		for (uint32_t i = 0; i < profile->functions->len; i++) {
			const struct function *function = profile__function(profile, i);

			if ((function->kind == KIND_PYTHON || function->kind == KIND_CYTHON) &&
			    is_in_package(function, *package))
				is_found = own->functions[i] = true;
		}
		if (!is_found && !own->caveat)
			own->caveat = g_strdup_printf("No sample is in %s, which --own-code names.", *package);
	}
}

struct own_code *own_code__find(const struct profile *profile)
{
	struct own_code *own = g_new0(struct own_code, 1);

	own->functions = g_new0(bool, profile->functions->len + 1);
	if (profile->tables.own_packages && *profile->tables.own_packages)
		choose(profile, own);
	else
		guess(profile, own);
	return own;
}

void own_code__free(struct own_code *own)
{
	if (!own)
		return;
	g_free(own->functions);
	g_free(own->caveat);
	g_free(own);
}
