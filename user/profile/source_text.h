/* SPDX-License-Identifier: MIT */
/* The lines of a source file, and where its functions and classes are. The content is untrusted. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "util/auto_free.h"

/* A longer line is cut. */
#define MAX_SOURCE_LINE_CHARS 300

/* A `def`, a `class` or a `type` alias, from its first decorator to its last statement. Lines count from 1. */
struct source_block {
	char *name;
	bool is_class;
	int first;
	int last;
	size_t indent;
	struct source_block *parent;
};

struct source_text;

/* Decodes the content as Python does: by its coding comment, or else as UTF-8. Returns NULL if that fails. */
struct source_text *source_text__parse(const void *content, size_t size);
void source_text__free(struct source_text *text);
DEFINE_AUTO_FREE(source_text, source_text__free)

int source_text__line_count(const struct source_text *text);

/* The rest take a line that exists. This returns it sanitized and with its tabs expanded; free it with g_free(). */
char *source_text__line(const struct source_text *text, int line);

/* Whether a statement covers the line, which is then neither blank nor only a comment. */
bool source_text__has_code(const struct source_text *text, int line);

/* Returns the innermost block of that name around the line, or NULL. */
const struct source_block *source_text__block(const struct source_text *text, int line, const char *name);
