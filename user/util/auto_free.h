/* SPDX-License-Identifier: MIT */
/* g_autoptr() for krait's structs, which have no typedefs: `auto_free(profile) *copy = NULL`. Always initialise it. */
#pragma once

#define auto_free(type) __attribute__((cleanup(type##__cleanup))) struct type

/* The function is not called for NULL. */
#define DEFINE_AUTO_FREE(type, free)                              \
	static inline void type##__cleanup(struct type **pointer) \
	{                                                         \
		if (*pointer)                                     \
			free(*pointer);                           \
	}
