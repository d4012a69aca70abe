/* SPDX-License-Identifier: BSD-2-Clause */
/* The one table of options, from which both the parser and the help are made. */
#pragma once

#include "cli/arguments.h"

struct option_spec {
	const char *name; /* NULL for the heading of a group, which is in @help */
	char letter;
	const char *value; /* what the help calls its value; NULL if it takes none */
	/* Returns NULL, or what was expected in place of @value. */
	const char *(*apply)(struct arguments *given, const char *value);
	const char *separators; /* of a list, of which @apply gets one item at a time; else NULL */
	const char *help;
	uint32_t modes; /* in which it is of use; 0 for all */
	/* The values that it takes, up to NULL. They take the place of CHOICES in @help. May be NULL. */
	const char *(*choice)(unsigned int n);
};

#define CHOICES	     "{}"
#define CHOICES_SIZE 1024

/* With spaces between them. */
const char *option_choices(const struct option_spec *spec, char buffer[CHOICES_SIZE]);

extern const struct option_spec option_table[];
extern const size_t option_table_size;
