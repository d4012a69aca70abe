// SPDX-License-Identifier: BSD-2-Clause
#include "output/holding.h"

#include <inttypes.h>

#include "output/columns.h"

#define TELLING_SHARE 20 /* one part in so many */

const char *evidence_name(const struct holder *holder, uint64_t observed, uint64_t total)
{
	if (!holder)
		return NULL;
	if (!observed)
		return "inferred";
	return observed >= total ? "observed" : "mixed";
}

void write_evidence(FILE *out, uint64_t observed, uint64_t total)
{
	/* Rounded down, so that what is partly inferred never reads as all observed. */
	if (observed && observed < total)
		fprintf(out, "%u%% observed, else inferred",
			(unsigned int)(99.999 * (double)observed / (double)total));
	else
		fputs(observed ? "observed" : "inferred", out);
}

void write_holding(FILE *out, const struct row *row)
{
	const char *before = row->subject.holder ? "; " : "";
	const struct stats *stats = &row->stats;

	if (row->subject.holder)
		write_evidence(out, stats->observed, stats_time(stats));
	for (int state = STATE_RUNNING; state < NR_STATES; state++) {
		uint64_t time = reasons_time(&stats->reasons, state);

		if (!time || time < stats_time(stats) / 100)
			continue;
		fprintf(out, "%s%.0f%% %s", before,
			100.0 * (double)time / (double)stats_time(stats), state_name(state));
		before = ", ";
	}
}

void write_chain(FILE *out, const struct link *chain)
{
	char text[ESCAPED_CELL_SIZE];

	for (const struct link *link = chain; link; link = link->next) {
		const struct subject subject = { .holder = link->holder };
		const char *placeholder = key_placeholder(KEY_HOLDER, &subject);

		fputs(link == chain ? "waits for " : ", which waits for ", out);
		if (link->lock->name)
			fputs(text_escape(text, sizeof(text), link->lock->name, ""), out);
		else
			fprintf(out, "%016" PRIx64, link->lock->address);
		fprintf(out, " (%s), held by %s", wait_kind_name(link->type),
			text_escape(text, sizeof(text), placeholder ?: link->holder->thread->comm,
				    ""));
		if (!placeholder)
			fprintf(out, " (pid %d)", link->holder->thread->pid);
		if (!link->observed && link->holder)
			fputs(" by inference", out);
		if (!link->next && link->holder && link->state)
			fprintf(out, ", which is %s", state_name(link->state));
	}
}

bool reason_is_telling(const struct reason *reason, uint64_t total)
{
	return (reason->stack || reason->chain) && reason->time >= total / TELLING_SHARE;
}
