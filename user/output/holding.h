/* SPDX-License-Identifier: BSD-2-Clause */
/* Text on how a holder is known, and on what it was doing. */
#pragma once

#include <stdio.h>

#include "analysis/query.h"

/* "observed", "inferred" or "mixed". NULL for the time that is charged to nobody. */
const char *evidence_name(const struct holder *holder, uint64_t observed, uint64_t total);

static inline const char *row_evidence(const struct row *row)
{
	return evidence_name(row->subject.holder, row->stats.observed, stats_time(&row->stats));
}

/* The evidence as a table shows it, with the share that was observed. */
void write_evidence(FILE *out, uint64_t observed, uint64_t total);

/* As in "observed; 80% running, 20% state unknown". The states add up to 100%. */
void write_holding(FILE *out, const struct row *row);

/* The variant for -x: only the known states that reach 1%, each rounded on its own. */
void write_known_holding(FILE *out, const struct row *row);

/* As in "waits for X (mutex), held by Y (tid 7), which waits for ...", without a line end. */
void write_chain(FILE *out, const struct link *chain);

/* Whether a reason says more than its state, and accounts for enough of @total to be shown. */
bool reason_is_telling(const struct reason *reason, uint64_t total);
