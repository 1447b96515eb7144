/* SPDX-License-Identifier: MIT */
/* The text of `krait COMMAND --help`. packaging/make-man and the shell completions rely on its layout. */
#pragma once

#include "commands/commands.h"

/* Prints it to stdout. */
void help__print(const struct command *command);
