// SPDX-License-Identifier: BSD-2-Clause
#include "capture/holders.h"

#include "base/units.h"
#include "blame/ledger.h"
#include "capture/journal.h"

/* An entry is written within a microsecond of its time, unless its CPU is interrupted. */
#define WRITING_TIME (500 * NS_PER_US)

struct holders {
	struct hooks *hooks;
	struct profile *profile;
	struct blame *blame;
	struct ledger *ledger;
	uint32_t spare_row; /* an id that the hooks do not use */
};

static const struct task *task_named(void *naming, const struct task_name *name)
{
	return name_task(naming, name);
}

static const char *cgroup_named(void *naming, uint64_t id)
{
	return name_cgroup(naming, id);
}

static const struct stack *stack_named(void *naming, uint32_t id, enum site_kind kind)
{
	return name_stack(naming, id, kind);
}

static const struct lock *lock_named(void *naming, uint64_t address, uint8_t type)
{
	return name_bare_lock(naming, address, type);
}

struct holders *holders_new(struct hooks *hooks, struct naming *naming)
{
	const struct ledger_names names = { naming, task_named, cgroup_named, stack_named,
					    lock_named };
	struct holders *holders = xcalloc(1, sizeof(*holders));

	holders->hooks = hooks;
	holders->profile = naming->profile;
	holders->ledger = ledger_new(naming->profile, &names, hooks->settings.nr_slowest);
	holders->blame = blame_new(ledger_receive, holders->ledger);
	holders->spare_row = hooks_nr_rows(hooks);
	return holders;
}

void holders_free(struct holders *holders)
{
	if (!holders)
		return;
	blame_free(holders->blame);
	ledger_free(holders->ledger);
	free(holders);
}

static void read_until(struct holders *holders, uint64_t time)
{
	holders->profile->remarks[REMARK_LOST_JOURNAL] +=
		journal_read(holders->hooks, holders->blame, time);
}

void holders_poll(struct holders *holders, uint64_t now)
{
	read_until(holders, now - WRITING_TIME);
}

void holders_stop(struct holders *holders, uint64_t end)
{
	read_until(holders, end);
	holders->profile->remarks[REMARK_LOST_JOURNAL] += journal_dropped(holders->hooks);
	blame_link_open_waits(holders->blame, end);
}

void holders_add_row(struct holders *holders, uint32_t id, const struct row *row)
{
	ledger_close_row(holders->ledger, id, &row->subject, &row->stats);
}

void holders_add_open_wait(struct holders *holders, const struct journal_entry *wait,
			   const struct row *row)
{
	struct journal_entry end = *wait;

	end.kind = ENTRY_END;
	end.flags |= ENTRY_FAILED | ENTRY_UNFINISHED;
	end.row = holders->spare_row++;
	blame_follow(holders->blame, &end);
	holders_add_row(holders, end.row, row);
}

void holders_finish(struct holders *holders)
{
	ledger_explain_slowest(holders->ledger);
}
