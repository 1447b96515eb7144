/* SPDX-License-Identifier: MIT */
/* `top` on a terminal: the loop that takes keys and updates, and draws the view. */
#pragma once

#include "top/sampler.h"
#include "top/scrollback.h"
#include "top/terminal.h"

struct screen_options {
	struct function_query query;
	struct scrollback *output; /* of the launched command, or NULL */
	bool stays_after_end;
	void (*save)(const struct profile *profile); /* reports its result on stderr, which the screen shows */
};

/* As target__open(), but the command cannot read the terminal, and what it would write there goes to `output`. */
struct target *screen__open_target(const struct target_spec *spec, const struct scrollback *output, GError **error);

/* Returns when the user quits, with the terminal restored. */
bool screen__run(struct terminal *terminal, struct sampler *sampler, const struct screen_options *options,
		 GError **error);
