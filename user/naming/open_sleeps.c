// SPDX-License-Identifier: BSD-2-Clause
#include "naming/open_sleeps.h"

#include "locks/sleep_rules.h"

struct sleep_info open_wait_info(struct naming *naming, const struct wait *wait,
				 const struct sleep *sleep)
{
	if (!wait_is_deferred(wait))
		return row_sleep_info(naming, wait->row);
	return sleep->info.class == SLEEP_PENDING ? stack_sleep_info(naming, sleep->stack) :
						    sleep->info;
}

bool open_sleep_class(struct naming *naming, uint32_t tid, enum sleep_class *class)
{
	const struct task_state *state = hooks_sleeper(naming->hooks, tid);
	struct logged_open_sleep seen = { .id = tid, .is_open = state && state->waiter.outer.lock };

	if (seen.is_open)
		seen.class = open_wait_info(naming, &state->waiter.outer, state->sleep).class;
	event_log_fact(naming->hooks->log, RECORD_OPEN_SLEEP, &seen);
	*class = seen.class;
	return seen.is_open;
}

/* An object cannot be read while the collector is moving it, nor a copy's methods while mmap_lock is held. */
static bool lacks_class_or_methods(const struct stack_entry *entry)
{
	return (entry->signature & ON_OBJECT) &&
	       (!(entry->signature >> CLASS_HASH_SHIFT) || entry->user_status == USER_UNREADABLE);
}

bool open_wait_lacks_stack(struct naming *naming, const struct wait *wait)
{
	const struct hooks *hooks = naming->hooks;
	const struct stack_entry *entry;

	if (wait_is_deferred(wait))
		return true;
	if (!wait_kind_is_user(wait->kind) || wait->row >= hooks_nr_rows(hooks))
		return false;
	entry = hooks_stack(hooks, hooks->rows[wait->row].stack);
	return entry->user_status == USER_NO_ROOM || lacks_class_or_methods(entry) ||
	       sleep_rule_at(row_sleep_info(naming, wait->row).rule)->may_be_partial;
}

bool open_wait_hides_owner(struct naming *naming, const struct wait *wait,
			   const struct sleep *sleep)
{
	struct sleep_info info;

	if (!wait_kind_is_user(wait->kind))
		return false;
	info = open_wait_info(naming, wait, sleep);
	return info.class == SLEEP_LOCK && sleep_rule_at(info.rule)->has_hidden_owner;
}
