/* SPDX-License-Identifier: MIT */
#include "cython/survey.h"

#include <string.h>

#include "cython/symbol.h"
#include "cython/tables.h"

#define MAX_MENTIONS 200000
#define MAX_CREATORS 4

/* What Cython calls the function that picks a specialisation of a fused one. */
#define DISPATCHER "__pyx_fused_cpdef"

/* A string that should be the same wherever it is found. Equal strings are kept once, so addresses compare. */
struct claim {
	const char *text;
	bool is_disputed;
};

/* All that is known of one string. */
struct word {
	struct claim source; /* as a qualified name */
	struct claim lambda; /* as a lambda's own name */
	bool is_traceback;
	bool is_method;
	bool is_in_data; /* as a type's name is, and a traceback's never */
	char text[];
};

struct evidence {
	GPtrArray *tracebacks; /* NULL if there are none */
	GArray *marks;         /* where they are loaded, and their indices */
	struct claim file;
	struct claim callees_file;
	struct claim body;      /* the function it calls that has its name in a method table */
	struct claim foreign;   /* a qualified name from another module */
	struct claim method;    /* its name in a method table */
	struct claim member;    /* its qualified name, by the tables of a type */
	struct claim generator; /* its qualified name, by the function that creates it */
	unsigned creators[MAX_CREATORS];
	unsigned creator_count;
	bool has_too_many;
	bool is_property;
	bool is_helper;
	bool is_runtime; /* of Cython's functions and generators, which call user code only through pointers */
	bool is_shared_shim;
	bool sets_up_functions;
};

struct verdict {
	struct address_range range;
	struct cython_function function;
	bool can_raise;
};

struct survey {
	GTree *words; /* a tree, since the file's author could pick strings that collide in a hash table */
	GArray *verdicts;
};

struct surveyor {
	struct survey *survey;
	const GPtrArray *modules;
	struct constants *constants;
	struct flow *flow;
	struct evidence *evidence; /* for each piece; that of a rarely run part goes to its function */
};

typedef void link_handler(struct surveyor *surveyor, unsigned function, unsigned other, bool is_call);
typedef void load_handler(struct surveyor *surveyor, unsigned function, unsigned step, const char *text);

static void claim__add(struct claim *claim, const char *text)
{
	claim->is_disputed |= claim->text && claim->text != text;
	claim->text = text;
}

static const char *claim__get(const struct claim *claim)
{
	return claim->is_disputed ? NULL : claim->text;
}

static int compare_words(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
	return strcmp(left, right);
}

static struct word *word_for(struct survey *survey, const char *text)
{
	struct word *word = g_tree_lookup(survey->words, text);

	if (!word) {
		size_t size = strlen(text) + 1;

		word = g_malloc0(sizeof(*word) + size);
		memcpy(word->text, text, size);
		g_tree_insert(survey->words, word->text, word);
	}
	return word;
}

const char *survey__keep(struct survey *survey, const char *text)
{
	return word_for(survey, text)->text;
}

static const char *keep_joined(struct survey *survey, const char *scope, size_t length, const char *name)
{
	g_autofree char *joined = g_strdup_printf("%.*s.%s", (int)length, scope, name);

	return survey__keep(survey, joined);
}

static bool is_in_module(const struct surveyor *surveyor, const char *name)
{
	for (unsigned i = 0; i < surveyor->modules->len; i++) {
		const char *module = surveyor->modules->pdata[i];

		if (g_str_has_prefix(name, module) && name[strlen(module)] == '.')
			return true;
	}
	return false;
}

static bool is_file_name(const char *text)
{
	const char *ending = strrchr(text, '.');

	return ending ? g_strv_contains((const char *[]){".pyx", ".pxd", ".pxi", ".py", NULL}, ending)
		      : strstr(text, "stringsource") || strstr(text, "tree fragment");
}

/* Messages of the helpers that sit between Python and a Cython function, or between that and what it calls. */
static bool is_helper_text(const char *text)
{
	static const char *const messages[] = {
		" while calling a Python object",
		"() needs an argument",
		"Bad call flags",
		"cfunc.to_py.",
		"View.MemoryView.",
		"name '%U' is not defined",
		"Need at least one argument, 0 given",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
		if (strstr(text, messages[i]))
			return true;
	}
	return false;
}

static void note_traceback(struct surveyor *surveyor, struct evidence *evidence, unsigned step, const char *name)
{
	struct word *word = word_for(surveyor->survey, name);
	struct mark mark = {.step = step};

	word->is_traceback = true;
	if (g_str_has_prefix(cython_name__last(name), "lambda"))
		claim__add(&word_for(surveyor->survey, cython_name__last(name))->lambda, word->text);
	if (!evidence->tracebacks) {
		evidence->tracebacks = g_ptr_array_new();
		evidence->marks = g_array_new(FALSE, FALSE, sizeof(struct mark));
	}
	if (!g_ptr_array_find(evidence->tracebacks, word->text, &mark.number)) {
		mark.number = evidence->tracebacks->len;
		if (mark.number == MAX_MARKS) {
			evidence->has_too_many = true;
			return;
		}
		g_ptr_array_add(evidence->tracebacks, word->text);
	}
	g_array_append_val(evidence->marks, mark);
}

static void note_string(struct surveyor *surveyor, unsigned function, unsigned step, const char *text)
{
	struct evidence *evidence = &surveyor->evidence[function];
	g_autofree char *name = NULL;

	if (is_file_name(text)) {
		claim__add(&evidence->file, survey__keep(surveyor->survey, text));
	} else if (g_str_has_prefix(text, "init ") &&
		   g_ptr_array_find_with_equal_func((GPtrArray *)surveyor->modules, text + strlen("init "), g_str_equal,
						    NULL)) {
		name = g_strconcat(text + strlen("init "), ".<module>", NULL);
		note_traceback(surveyor, evidence, step, name);
	} else if (strstr(text, "non-None value to a just-started ") || strstr(text, "generator already executing")) {
		evidence->is_runtime = true;
	} else if (is_helper_text(text)) {
		evidence->is_helper = true;
		evidence->sets_up_functions |= g_str_equal(text, "Bad call flags for CyFunction");
	} else if (strchr(text, '.') && cython_name__is_valid(text) && !word_for(surveyor->survey, text)->is_in_data) {
		name = cython_name__plain(text);
		if (is_in_module(surveyor, text))
			note_traceback(surveyor, evidence, step, name);
		else
			claim__add(&evidence->foreign, survey__keep(surveyor->survey, name));
	}
}

/* A generator's body loads only the last part of its name. The function that takes its address has the whole. */
static void note_generator(struct surveyor *surveyor, unsigned function, G_GNUC_UNUSED unsigned step, const char *text)
{
	struct evidence *evidence = &surveyor->evidence[function];
	g_autofree char *name = NULL;

	if (evidence->method.text || !evidence->creator_count)
		return;
	name = cython_name__plain(text);
	for (unsigned i = 0; i < evidence->creator_count; i++) {
		const GPtrArray *names = surveyor->evidence[evidence->creators[i]].tracebacks;

		for (unsigned j = 0; names && j < names->len; j++) {
			if (g_str_equal(cython_name__last(names->pdata[j]), name))
				claim__add(&evidence->generator, names->pdata[j]);
		}
	}
}

/* Returns false if there are too many to handle. */
static bool for_each_string(struct surveyor *surveyor, load_handler *handler)
{
	const struct flow *flow = surveyor->flow;
	unsigned mentions = 0;

	for (unsigned i = 0; i < flow->pieces->len; i++) {
		const struct piece *piece = &g_array_index(flow->pieces, struct piece, i);

		for (unsigned j = piece->first_step; j < piece->end_step; j++) {
			const struct step *step = &g_array_index(flow->steps, struct step, j);
			const char *text =
				step->kind == STEP_LOAD ? constants__string(surveyor->constants, step->target) : NULL;

			if (text && ++mentions > MAX_MENTIONS)
				return false;
			if (text)
				handler(surveyor, piece->function, j, text);
		}
	}
	return true;
}

static unsigned index_of(const struct surveyor *surveyor, const struct piece *piece)
{
	return piece - (const struct piece *)surveyor->flow->pieces->data;
}

static void for_each_link(struct surveyor *surveyor, link_handler *handler)
{
	const struct flow *flow = surveyor->flow;

	for (unsigned i = 0; i < flow->pieces->len; i++) {
		const struct piece *piece = &g_array_index(flow->pieces, struct piece, i);

		for (unsigned j = piece->first_step; j < piece->end_step; j++) {
			const struct step *step = &g_array_index(flow->steps, struct step, j);
			bool is_link = step->kind == STEP_LOAD || step->kind == STEP_CALL || step->kind == STEP_JUMP;
			const struct piece *other = is_link ? flow__piece_at(flow, step->target) : NULL;

			if (other && other->function != piece->function)
				handler(surveyor, piece->function, other->function, step->kind != STEP_LOAD);
		}
	}
}

static void note_link(struct surveyor *surveyor, unsigned function, unsigned other, bool is_call)
{
	struct evidence *from = &surveyor->evidence[function], *to = &surveyor->evidence[other];

	if (is_call) {
		/* Where all tracebacks name one file, a compiler moves that name into the helper that adds them. */
		if (to->file.text && !to->tracebacks && !to->foreign.text && !to->is_helper) {
			claim__add(&from->callees_file, to->file.text);
			from->callees_file.is_disputed |= to->file.is_disputed;
		}
		to->is_helper |= from->is_runtime && !to->file.text;
	} else if (!from->tracebacks) {
		/* These are the entry points of Cython's function objects, one for each calling convention. */
		to->is_helper |= from->sets_up_functions;
	} else if (to->creator_count < MAX_CREATORS &&
		   (!to->creator_count || to->creators[to->creator_count - 1] != function)) {
		to->creators[to->creator_count++] = function;
	}
}

static void note_table_entry(void *context, const struct table_entry *entry)
{
	struct surveyor *surveyor = context;
	g_autofree char *name = entry->name ? cython_name__plain(entry->name) : NULL;
	struct evidence *evidence;

	if (entry->type && !is_in_module(surveyor, entry->type))
		return;
	if (name && entry->kind == TABLE_METHOD)
		word_for(surveyor->survey, name)->is_method = true;
	if (!entry->piece)
		return;
	evidence = &surveyor->evidence[index_of(surveyor, entry->piece)];
	evidence->is_property |= entry->kind == TABLE_PROPERTY;
	evidence->is_runtime |= entry->kind == TABLE_SUPPORT;
	if (name && entry->kind == TABLE_METHOD)
		claim__add(&evidence->method, survey__keep(surveyor->survey, name));
	if (entry->type && name)
		claim__add(&evidence->member, keep_joined(surveyor->survey, entry->type, strlen(entry->type), name));
}

static void note_data(struct surveyor *surveyor)
{
	const GArray *pointers = surveyor->constants->pointers;

	for (unsigned i = 0; i < pointers->len; i++) {
		const char *text =
			constants__string(surveyor->constants, g_array_index(pointers, struct pointer, i).target);

		if (text && is_in_module(surveyor, text))
			word_for(surveyor->survey, text)->is_in_data = true;
	}
	tables__for_each(surveyor->constants, surveyor->flow, note_table_entry, surveyor);
}

/* The one traceback that agrees with the method table. */
static const char *method_name(struct surveyor *surveyor, const struct evidence *evidence, const char *method)
{
	struct claim name = {0};

	for (unsigned i = 0; i < evidence->tracebacks->len; i++) {
		const char *traceback = evidence->tracebacks->pdata[i], *last = cython_name__last(traceback);

		if (g_str_equal(last, method))
			claim__add(&name, traceback);
		else if (g_str_equal(last, DISPATCHER))
			claim__add(&name, keep_joined(surveyor->survey, traceback, last - 1 - traceback, method));
	}
	return claim__get(&name);
}

static const char *traceback_name(struct surveyor *surveyor, unsigned function)
{
	const struct evidence *evidence = &surveyor->evidence[function];
	const char *method = claim__get(&evidence->method), *name;
	int last = 0;

	if (evidence->has_too_many)
		return NULL;
	if (method && (name = method_name(surveyor, evidence, method)))
		return name;
	if (evidence->tracebacks->len > 1)
		last = flow__last_mark(surveyor->flow, function, evidence->marks);
	if (last < 0)
		return NULL;
	name = evidence->tracebacks->pdata[last];
	if (method && !evidence->is_property && !cython_name__is_special(name) &&
	    !g_str_equal(cython_name__last(name), method))
		return NULL;
	return g_str_equal(cython_name__last(name), DISPATCHER) ? NULL : name;
}

/* The one source file that its tracebacks name. Code that Cython supplies has a label there instead. */
static const char *source_of(const struct evidence *evidence)
{
	struct claim file = evidence->file;

	if (evidence->callees_file.text)
		claim__add(&file, evidence->callees_file.text);
	if (!claim__get(&file) || evidence->callees_file.is_disputed || !strchr(file.text, '.'))
		return NULL;
	return strchr(file.text, '/') ? strrchr(file.text, '/') + 1 : file.text;
}

static struct cython_function judge(struct surveyor *surveyor, unsigned function)
{
	const struct evidence *evidence = &surveyor->evidence[function];
	const char *file = source_of(evidence), *name = NULL;
	enum cython_role role = CYTHON_BODY;

	if (evidence->generator.text)
		name = claim__get(&evidence->generator);
	else if (evidence->tracebacks)
		name = traceback_name(surveyor, function);
	else if (evidence->member.text && !evidence->is_helper)
		name = claim__get(&evidence->member);
	else if (file && g_str_has_suffix(file, ".pxd"))
		name = claim__get(&evidence->foreign);
	else if ((evidence->is_helper || evidence->is_runtime || evidence->is_property) && !file &&
		 !evidence->file.is_disputed)
		return (struct cython_function){.role = CYTHON_HELPER};
	if (!name)
		return (struct cython_function){.role = CYTHON_NOT};

	if (evidence->method.text && !evidence->is_property)
		role = CYTHON_WRAPPER;
	else if (!evidence->generator.text && cython_name__is_special(name))
		role = CYTHON_EITHER;
	if (file && (evidence->tracebacks || evidence->generator.text || evidence->foreign.text == name))
		claim__add(&word_for(surveyor->survey, name)->source, survey__keep(surveyor->survey, file));
	return (struct cython_function){.role = role, .name = name};
}

static bool are_siblings(const char *name, const char *other)
{
	size_t length = cython_name__last(name) - name;

	return name != other && cython_name__last(other) == other + length && strncmp(name, other, length) == 0;
}

static void note_callee(struct surveyor *surveyor, unsigned function, unsigned other, bool is_call)
{
	const struct verdict *verdicts = (const struct verdict *)surveyor->survey->verdicts->data;
	const struct cython_function *caller = &verdicts[function].function, *callee = &verdicts[other].function;
	struct evidence *evidence = &surveyor->evidence[function];
	const char *method = claim__get(&evidence->method);

	if (!is_call || !callee->name)
		return;
	if (method && callee->role != CYTHON_WRAPPER && g_str_equal(cython_name__last(callee->name), method))
		claim__add(&evidence->body, callee->name);
	/* One shim serves __setitem__ and __delitem__. With just one of them inlined, it must not take that name. */
	if (caller->role == CYTHON_EITHER && callee->role == CYTHON_EITHER && are_siblings(caller->name, callee->name))
		evidence->is_shared_shim = true;
}

static void judge_all(struct surveyor *surveyor)
{
	const struct piece *pieces = (const struct piece *)surveyor->flow->pieces->data;
	unsigned count = surveyor->flow->pieces->len;
	struct verdict *verdicts = (struct verdict *)g_array_set_size(surveyor->survey->verdicts, count)->data;

	for (unsigned i = 0; i < count; i++) {
		verdicts[i].function = judge(surveyor, i);
		verdicts[i].can_raise = surveyor->evidence[i].tracebacks;
	}
	for_each_link(surveyor, note_callee);
	for (unsigned i = 0; i < count; i++) {
		const char *body = claim__get(&surveyor->evidence[i].body);

		if (surveyor->evidence[i].is_shared_shim)
			verdicts[i].function = (struct cython_function){.role = CYTHON_NOT};
		else if (body && !verdicts[i].can_raise && verdicts[i].function.role == CYTHON_NOT)
			verdicts[i].function = (struct cython_function){.role = CYTHON_WRAPPER, .name = body};
	}
	for (unsigned i = 0; i < count; i++) {
		verdicts[i] = verdicts[pieces[i].function];
		verdicts[i].range = pieces[i].range;
	}
}

struct survey *survey__take(const struct elf_file *file, const GArray *ranges, const GPtrArray *modules)
{
	struct survey *survey = g_new(struct survey, 1);
	struct surveyor surveyor = {.survey = survey, .modules = modules, .constants = constants__read(file)};
	const GArray *pieces;

	survey->words = g_tree_new_full(compare_words, NULL, NULL, g_free);
	survey->verdicts = g_array_new(FALSE, TRUE, sizeof(struct verdict));
	surveyor.flow = flow__read(file, ranges, surveyor.constants);
	pieces = surveyor.flow->pieces;
	surveyor.evidence = g_new0(struct evidence, pieces->len);

	note_data(&surveyor);
	if (for_each_string(&surveyor, note_string)) {
		for_each_link(&surveyor, note_link);
		for_each_string(&surveyor, note_generator);
		judge_all(&surveyor);
	}

	for (unsigned i = 0; i < pieces->len; i++) {
		g_clear_pointer(&surveyor.evidence[i].tracebacks, g_ptr_array_unref);
		g_clear_pointer(&surveyor.evidence[i].marks, g_array_unref);
	}
	g_free(surveyor.evidence);
	flow__free(surveyor.flow);
	constants__free(surveyor.constants);
	return survey;
}

void survey__free(struct survey *survey)
{
	if (!survey)
		return;
	g_tree_unref(survey->words);
	g_array_unref(survey->verdicts);
	g_free(survey);
}

struct cython_function survey__function(const struct survey *survey, uint64_t start)
{
	const struct verdict *verdict = ranges__find(survey->verdicts, start);

	return verdict ? verdict->function : (struct cython_function){.role = CYTHON_NOT};
}

bool survey__can_raise(const struct survey *survey, uint64_t start)
{
	const struct verdict *verdict = ranges__find(survey->verdicts, start);

	return verdict && verdict->can_raise;
}

static const struct word *known(const struct survey *survey, const char *text)
{
	static const struct word unknown;
	const struct word *word = g_tree_lookup(survey->words, text);

	return word ? word : &unknown;
}

bool survey__has_method(const struct survey *survey, const char *name)
{
	return known(survey, name)->is_method;
}

bool survey__has_traceback(const struct survey *survey, const char *name)
{
	return known(survey, name)->is_traceback;
}

const char *survey__lambda(const struct survey *survey, const char *name)
{
	return claim__get(&known(survey, name)->lambda);
}

const char *survey__source(const struct survey *survey, const char *name)
{
	return claim__get(&known(survey, name)->source);
}
