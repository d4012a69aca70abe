/* SPDX-License-Identifier: BSD-2-Clause */
/* What the two CSV formats have in common. */
#pragma once

#include "output/report.h"

/* A count, whole nanoseconds, or a percentage with two decimals. */
void write_plain_field(FILE *out, const struct result *result, enum field field,
		       const struct stats *stats);

/* "FROM-TO:COUNT" for each bucket with waits, joined by spaces. TO is not included. */
void write_plain_histogram(FILE *out, const struct histogram *histogram);
