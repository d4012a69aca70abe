// SPDX-License-Identifier: BSD-2-Clause
#include "output/holding.h"

#include <inttypes.h>
#include <sys/param.h>

#include "output/columns.h"

#define HANDOVER_MEANING "the lock was free, and the next holder had yet to get a CPU"

#define TELLING_SHARE 20 /* a reason is shown if it has 1/20 of the time */

const char *evidence_name(const struct holder *holder, uint64_t observed, uint64_t total)
{
	if (!holder || holder_is_handover(holder))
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

/* Whole percentages that add up to 100: the states with the largest remainders are rounded up. */
static void state_percentages(const struct stats *stats, unsigned int percent[NR_STATES])
{
	uint64_t total = stats_time(stats), unknown = total, remainders[NR_STATES];
	unsigned int left = 100;

	for (int state = NR_STATES - 1; state >= 0; state--) {
		uint64_t time =
			state ? MIN(reasons_time(&stats->reasons, state), unknown) : unknown;

		unknown -= time;
		percent[state] = scale(time, 100, total);
		remainders[state] = scale(time, 100000, total) % 1000;
		left -= percent[state];
	}
	for (; total && left; left--) {
		int largest = 0;

		for (int state = 1; state < NR_STATES; state++)
			if (remainders[state] > remainders[largest])
				largest = state;
		percent[largest]++;
		remainders[largest] = 0;
	}
}

static void write_states(FILE *out, const struct row *row, const unsigned int percent[NR_STATES])
{
	const char *before = row->subject.holder ? "; " : "";
	const struct stats *stats = &row->stats;

	if (row->subject.holder)
		write_evidence(out, stats->observed, stats_time(stats));
	for (int i = 1; i <= NR_STATES; i++) {
		enum holder_state state = i % NR_STATES; /* STATE_UNKNOWN comes last */

		if (!percent[state])
			continue;
		fprintf(out, "%s%u%% %s", before, percent[state],
			state ? state_name(state) : "state unknown");
		before = ", ";
	}
}

static void write_estimate(FILE *out, const struct stats *stats)
{
	if (stats->estimated)
		fprintf(out, "; %u%% estimated", stats_estimated_percent(stats));
}

void write_holding(FILE *out, const struct row *row)
{
	unsigned int percent[NR_STATES];

	state_percentages(&row->stats, percent);
	if (holder_is_handover(row->subject.holder))
		fputs(HANDOVER_MEANING, out);
	else
		write_states(out, row, percent);
	write_estimate(out, &row->stats);
}

void write_known_holding(FILE *out, const struct row *row)
{
	uint64_t total = stats_time(&row->stats);
	unsigned int percent[NR_STATES] = {};

	for (int state = STATE_RUNNING; state < NR_STATES; state++) {
		uint64_t time = reasons_time(&row->stats.reasons, state);

		percent[state] = time < total / 100 ? 0 : (scale(time, 200, total) + 1) / 2;
	}
	write_states(out, row, percent);
	write_estimate(out, &row->stats);
}

static void write_link_holder(FILE *out, const struct holder *holder)
{
	const char *placeholder =
		key_placeholder(KEY_HOLDER, &(struct subject){ .holder = holder });
	char text[ESCAPED_CELL_SIZE];

	fputs(text_escape(text, sizeof(text), placeholder ?: holder->named->comm, ""), out);
	if (!placeholder)
		fprintf(out, " (tid %d)", holder->thread->pid);
}

void write_chain(FILE *out, const struct link *chain)
{
	char text[ESCAPED_CELL_SIZE];

	for (const struct link *link = chain; link; link = link->next) {
		if (link->state == STATE_QUEUED) {
			fputs("reads, and so blocks the writer ", out);
			write_link_holder(out, link->holder);
			fputs(", behind which these readers queue", out);
			continue;
		}
		if (link == chain)
			fputs("waits for ", out);
		else if (link == chain->next && chain->state == STATE_QUEUED)
			fputs("; it waits for ", out);
		else
			fputs(", which waits for ", out);
		if (link->lock->name)
			fputs(text_escape(text, sizeof(text), link->lock->name, ""), out);
		else
			fprintf(out, "%016" PRIx64, link->lock->address);
		fprintf(out, " (%s), held by ", wait_kind_name(link->type));
		write_link_holder(out, link->holder);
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
