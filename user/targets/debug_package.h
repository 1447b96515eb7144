/* SPDX-License-Identifier: MIT */
/* Finds which of a distribution's packages has the symbols of a stripped library. Nothing is guessed for other files.
 */
#pragma once

#include "targets/libraries.h"

/* Takes a library with a `wanted_build_id`. Returns advice to free, such as "install zlib1g-dbgsym", or NULL. */
char *debug_package__advice(const struct library *library);
