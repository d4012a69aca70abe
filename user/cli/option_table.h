/* SPDX-License-Identifier: BSD-2-Clause */
/* The option table, which drives both the parser and the help. */
#pragma once

#include "cli/arguments.h"

struct option_spec {
	const char *name; /* NULL for the heading of a group, which is in @help */
	char letter;
	const char *value; /* what the help calls its value; NULL if it takes none */
	/* Returns NULL on success, or else a description of the valid values. */
	const char *(*apply)(struct arguments *given, const char *value);
	const char *separators; /* if set, the value is a list, and @apply gets each item */
	const char *help;
	uint32_t modes; /* the modes that accept it; 0 for all */
	/*
	 * Returns the @n-th valid value, "" to skip an index, or NULL at the end. The values
	 * replace CHOICES in @help. May be NULL.
	 */
	const char *(*choice)(unsigned int n);
};

#define CHOICES	     "{}"
#define CHOICES_SIZE 1024

/* The option's valid values, separated by spaces. */
const char *option_choices(const struct option_spec *spec, char buffer[CHOICES_SIZE]);

extern const struct option_spec option_table[];
extern const size_t option_table_size;
