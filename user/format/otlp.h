/* SPDX-License-Identifier: MIT */
/* The body of an OTLP export request for profiles. otlp.proto says which version. */
#pragma once

#include "profile/profile.h"

/* Of a profile with labelled shares. Processes with the same labels, pid and thread apart, make one resource. */
GBytes *otlp__encode(const struct profile *profile);
