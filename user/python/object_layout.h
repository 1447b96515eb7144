/* SPDX-License-Identifier: MIT */
/* Like struct python_layout, for what only user space reads: modules, dicts, ints and the attributes of instances. */
#pragma once

#include "python_layout.h"

/* Byte offsets, unless the comment says otherwise. */
#define OBJECT_LAYOUT_FIELDS(X)                                                                                    \
	X(runtime_main_interpreter)                                                                                \
	X(runtime_main_thread) /* its pthread_self() */                                                            \
	X(interpreter_modules)                                                                                     \
	X(type_bytes) /* size: how much of a type covers the next three */                                         \
	X(type_flags)                                                                                              \
	X(type_instance_size)                                                                                      \
	X(type_dict_offset)                                                                                        \
	X(type_shared_keys)  /* of a class: the names that go with its instances' values */                        \
	X(managed_dict_bit)  /* bit of a type's flags: its instances have their dict in front of them */           \
	X(inline_values_bit) /* bit: and their values behind them */                                               \
	X(managed_dict)      /* distance back from the instance */                                                 \
	X(managed_values)    /* likewise. Where the two share a word, the pointer to the values is one too low. */ \
	X(values_are_valid)  /* inline values are given up when they no longer fit */                              \
	X(values_items)                                                                                            \
	X(dict_keys)                                                                                               \
	X(dict_values) /* NULL unless the keys are shared */                                                       \
	X(keys_slots)  /* how many the hash table has, or else */                                                  \
	X(keys_log2_slots)                                                                                         \
	X(keys_kind) /* unless that is 0, the keys are strings and the entries are the short ones */               \
	X(keys_entry_count)                                                                                        \
	X(keys_table)  /* the entries follow it */                                                                 \
	X(entry_bytes) /* size */                                                                                  \
	X(entry_hash)                                                                                              \
	X(entry_key)                                                                                               \
	X(entry_value)                                                                                             \
	X(short_entry_bytes) /* size */                                                                            \
	X(short_entry_key)                                                                                         \
	X(short_entry_value)                                                                                       \
	X(int_size)                                                                                                \
	X(int_size_shift) /* bits: the sign and flags below the number of digits */                                \
	X(int_digits)                                                                                              \
	X(int_digit_bits) /* bits */

struct object_layout {
#define X(field) __u16 field;
	OBJECT_LAYOUT_FIELDS(X)
#undef X
};
