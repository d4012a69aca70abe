// SPDX-License-Identifier: BSD-2-Clause
/* The sections that follow the table's rows. */
#include <inttypes.h>
#include <sys/param.h>

#include "analysis/stall.h"
#include "base/text.h"
#include "base/units.h"
#include "output/columns.h"
#include "output/holding.h"
#include "output/table_parts.h"

#define MIN_SPIN_SAMPLES 5
#define TASKS_PER_STACK	 3

static void write_slow_holder(FILE *out, const struct slow *slow, bool verbose)
{
	const struct holder *holder = slow->subject.holder;
	char time[TIME_TEXT_SIZE];

	fputs("\t\theld by ", out);
	write_task(out, key_placeholder(KEY_HOLDER, &slow->subject), holder ? holder->named : NULL);
	if (holder) {
		fprintf(out, " for %s: ", format_time_short(time, slow->reason.time));
		write_evidence(out, slow->observed, slow->reason.time);
	}
	if (slow->reason.state)
		fprintf(out, "; mostly %s", state_name(slow->reason.state));
	fputc('\n', out);
	if (reason_is_telling(&slow->reason, 0))
		write_reason(out, &slow->reason, 0, verbose);
}

static void write_slow(FILE *out, const struct slow *slow)
{
	char date[DATE_TEXT_SIZE], time[TIME_TEXT_SIZE], text[ESCAPED_CELL_SIZE], label[LABEL_SIZE];
	const struct subject *subject = &slow->subject;
	const struct lock *lock = subject->lock;

	fprintf(out, "%-32s %12s   %10s   %016" PRIx64 "   ", start_text(slow, date),
		format_time(time, slow->length), wait_kind_name(subject->type), lock->address);
	write_task(out, key_placeholder(KEY_THREAD, subject), subject->thread);
	if (lock->name)
		fprintf(out, " for %s", text_escape(text, sizeof(text), lock->name, ""));
	if (lock->instance)
		fprintf(out, " of %s",
			text_escape(text, sizeof(text), instance_label(lock, label), ""));
	fprintf(out, "%s%s\n", slow->unfinished ? "   [unfinished]" : "",
		slow->failed ? "   [failed]" : "");
	write_stack(out, subject->stack, true);
}

void write_slowest(FILE *out, const struct result *result, bool verbose)
{
	if (!result->slowest.nr)
		return;
	fprintf(out, "\n=== slowest waits ===\n\n");
	fprintf(out, "%-32s %12s   %10s   %16s   %s\n\n", "began", "wait", "type", "address",
		"waiter and lock");
	vec_for_each(slow, &result->slowest) {
		write_slow(out, slow);
		if (result_has_holders(result))
			write_slow_holder(out, slow, verbose);
	}
}

void write_stall(FILE *out, const struct result *result)
{
	const struct slow *wait = result->stall ? &result->stall->wait : NULL;
	char raw[STALL_TEXT_SIZE], text[TEXT_ESCAPED_SIZE(STALL_TEXT_SIZE)];

	if (!wait)
		return;
	fprintf(out, "\n=== the stall ===\n\n%s\n",
		text_escape(text, sizeof(text), stall_text(wait, raw), ""));
	write_stack(out, wait->subject.stack, true);
	if (!wait->reason.state)
		return;
	write_slow_holder(out, wait, true);
	if (subject_site(&wait->subject))
		fprintf(out, "\t\t%s in\n", site_kind_name(wait->subject.holder->site_kind));
	write_stack(out, subject_site(&wait->subject), true);
}

static void write_blocked_task(FILE *out, const struct row *task)
{
	char time[TIME_TEXT_SIZE], comm[ESCAPED_CELL_SIZE], function[ESCAPED_CELL_SIZE];

	fprintf(out, "%12s   %-13s   %10d   %-16s   %s", format_time(time, task->stats.total),
		task->stats.unfinished ? "still blocked" : "woken", task->subject.thread->pid,
		text_escape(comm, sizeof(comm), task->subject.thread->comm, ""),
		text_escape(function, sizeof(function), task->subject.function, ""));
	if (task->subject.lock) {
		fputc(' ', out);
		write_lock_and_holder(out, &task->subject,
				      task->subject.holder ? task->subject.holder->named : NULL);
	}
	fputc('\n', out);
}

/* The blocked tasks that have the same stack. */
struct blocked_group {
	const struct row *longest[TASKS_PER_STACK];
	size_t nr, nr_still_blocked;
};

static void write_blocked_group(FILE *out, const struct blocked_group *group)
{
	for (size_t i = 0; i < MIN(group->nr, TASKS_PER_STACK); i++)
		write_blocked_task(out, group->longest[i]);
	if (group->nr > TASKS_PER_STACK)
		fprintf(out, "%15sand %zu more: %zu tasks on this stack, %zu still blocked\n", "",
			group->nr - TASKS_PER_STACK, group->nr, group->nr_still_blocked);
	write_stack(out, group->longest[0]->subject.stack, true);
}

void write_blocked(FILE *out, const struct result *result)
{
	size_t limit = result->query.limit ?: SIZE_MAX, left = result->blocked.nr;
	vec(struct blocked_group *) groups = {};
	struct map by_stack = {};

	if (!result->blocked.nr)
		return;
	vec_for_each(task, &result->blocked) {
		void **slot = map_at_number(&by_stack, (uintptr_t)task->subject.stack);
		struct blocked_group *group = *slot;

		if (!group) {
			group = *slot = arena_alloc(&by_stack.entries, sizeof(*group));
			vec_push(&groups, group);
		}
		if (group->nr < TASKS_PER_STACK)
			group->longest[group->nr] = task;
		group->nr++;
		group->nr_still_blocked += task->stats.unfinished;
	}
	fprintf(out, "\n=== blocked before tracing, start unknown ===\n\n");
	fprintf(out, "%12s   %-13s   %10s   %-16s   %s\n\n", "at least", "now", "pid", "comm",
		"asleep in");
	for (size_t i = 0; i < MIN(groups.nr, limit); i++) {
		write_blocked_group(out, groups.items[i]);
		left -= groups.items[i]->nr;
	}
	if (left)
		fprintf(out, "%15sand %zu more on %zu other stacks, beyond -E\n", "", left,
			groups.nr - limit);
	vec_free(&groups);
	map_free(&by_stack);
}

/* A few samples are too noisy, and less than 1% of one CPU is not worth showing. */
static bool spinning_matters(const struct result *result)
{
	uint64_t samples = 0, time = 0;

	vec_for_each(spin, &result->spins) {
		samples += spin->stats.samples;
		time += spin->stats.total;
	}
	return samples >= MIN_SPIN_SAMPLES && time >= result->profile->duration / 100;
}

void write_spinning(FILE *out, const struct result *result)
{
	char time[TIME_TEXT_SIZE], buffer[CELL_SIZE], text[ESCAPED_CELL_SIZE];

	if (!spinning_matters(result))
		return;
	fprintf(out, "\n=== untraced spinning (sampled) ===\n\n");
	fprintf(out, "%12s %10s   %10s   %s\n\n", "est. time", "samples", "type", "caller");
	vec_for_each(spin, &result->spins) {
		const char *caller = key_placeholder(KEY_CALLER, &spin->subject);

		if (!caller)
			caller = frame_text(subject_caller(&spin->subject), buffer);
		fprintf(out, "%12s %10" PRIu64 "   %10s   %s\n",
			format_time(time, spin->stats.total), spin->stats.samples,
			wait_kind_name(spin->subject.type),
			text_escape(text, sizeof(text), caller, ""));
		write_stack(out, spin->subject.stack, key_list_has(&result->by, KEY_STACK));
	}
}

void write_notes(FILE *out, const struct profile *profile, size_t first)
{
	char text[ESCAPED_CELL_SIZE];

	for (size_t i = first; i < profile->notes.nr; i++)
		fprintf(out, "\nnote: %s\n",
			text_escape(text, sizeof(text), profile->notes.items[i].text, ""));
}
