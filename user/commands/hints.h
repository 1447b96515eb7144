/* SPDX-License-Identifier: MIT */
/* Remedies for what people type out of habit with py-spy, or with python itself. */
#pragma once

#include "commands/options.h"

/* For an option that the command lacks, or has in another sense: "-r", "--rate" or "--rate=50". May return NULL. */
const char *hints__for_option(enum command_set command, const char *option);

/* For an argument that is no option, to a command that takes a target. */
const char *hints__for_operand(const char *operand);

/* Fails if -f, which may be NULL, or else the name of an output asks for one of py-spy's formats. */
bool hints__check_outputs(const char *format, const GPtrArray *paths, GError **error);
