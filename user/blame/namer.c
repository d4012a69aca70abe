// SPDX-License-Identifier: BSD-2-Clause
#include "blame/namer.h"

static bool is_known(const struct locker *locker)
{
	return locker && (locker->is_named || (locker->id & LOCKER_IS_CPU));
}

static const struct holder *new_holder(struct blame_namer *namer, const struct locker *locker,
				       uint32_t site, enum site_kind kind)
{
	const struct blame_names *names = &namer->names;
	const struct task_name idle = {};
	const struct task_name *thread = locker->is_named ? &locker->thread : &idle;
	const struct task_name *process = locker->is_named ? &locker->process : &idle;
	struct holder holder = {};

	holder.site = site ? names->stack(names->context, site, kind) : NULL;
	holder.site_kind = holder.site ? kind : SITE_UNKNOWN;
	holder.context = locker->id & LOCKER_IS_CPU ? locker->id % NR_CONTEXTS : CONTEXT_TASK;
	if (holder.context == CONTEXT_TASK) {
		holder.thread = names->task(names->context, thread);
		holder.process = names->task(names->context, process);
		if (locker->is_named)
			holder.cgroup = names->cgroup(names->context, locker->cgroup);
	}
	return profile_holder(namer->profile, &holder);
}

const struct holder *blame_name_holder(struct blame_namer *namer, const struct locker *locker,
				       uint32_t site, enum site_kind kind)
{
	void **holder;

	if (!is_known(locker))
		return NULL;
	holder = map_at_pair(&namer->holders, (uint64_t)locker->id << 32 | site,
			     (uint64_t)locker->version << 32 | kind);
	if (!*holder)
		*holder = (void *)new_holder(namer, locker, site, kind);
	return *holder;
}

static const struct stack *sleep_stack(struct blame_namer *namer, uint32_t id)
{
	return id ? namer->names.stack(namer->names.context, id, SITE_UNKNOWN) : NULL;
}

static const struct link *name_chain(struct blame_namer *namer, const struct step *step,
				     unsigned int room)
{
	struct link link = {};

	if (!step || !room)
		return NULL;
	link.lock = namer->names.lock(namer->names.context, step->lock, step->type);
	if (!link.lock)
		return NULL;
	link.holder = blame_name_holder(namer, step->holder, NO_STACK, SITE_UNKNOWN);
	link.stack = sleep_stack(namer, step->stack);
	link.next = name_chain(namer, step->next, room - 1);
	link.type = step->type;
	link.state = step->state;
	link.observed = step->observed;
	return profile_link(namer->profile, &link);
}

struct reason blame_name_reason(struct blame_namer *namer, const struct holder_event *end,
				const struct share *share)
{
	const struct step behind = { .holder = share->queued_writer,
				     .next = share->chain,
				     .lock = end->lock,
				     .type = WAIT_RWSEM_WRITE,
				     .state = STATE_QUEUED,
				     .observed = true };
	const struct step *chain = share->queued_writer ? &behind : share->chain;

	return (struct reason){ .stack = sleep_stack(namer, share->stack),
				.chain = name_chain(namer, chain, MAX_CHAIN),
				.time = share->time,
				.state = share->state };
}

void blame_namer_free(struct blame_namer *namer)
{
	map_free(&namer->holders);
}
