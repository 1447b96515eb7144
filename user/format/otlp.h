/* SPDX-License-Identifier: MIT */
/* OTLP's profiles signal, as of opentelemetry-proto 1.11. It is alpha: before 1.10 a sample's fields were different. */
#pragma once

#include "profile/profile.h"

/* Encodes a profile with labels as an export request. Samples that agree in host and service labels are one resource.
 */
GBytes *otlp__encode(const struct profile *profile);
