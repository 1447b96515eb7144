/* SPDX-License-Identifier: MIT */
#pragma once

#include "session/session.h"

/* Prints a line of the summary for each of the few places in which much of the time has no name, if it knows a remedy.
 */
void missing_names__print(const struct session *session);
