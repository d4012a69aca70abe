// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/replay_rows.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/units.h"
#include "blame/totals.h"
#include "profile/intervals.h"
#include "symbols/kernel/roles.h"
#include "symbols/user/frames.h"

struct replay_rows {
	struct profile *profile;
	const struct replay_source *source;
	const struct reading *reading;
	const char *host;
	uint64_t epoch; /* distinguishes this recording's tasks from those of other hosts */
	struct rows rows;
	struct map row_index, tasks, locks;
	struct map attributes; /* by CPU */
	struct brief_intervals seconds;

	/* Only with holders: */
	struct blame_totals *totals;
	struct blame *blame;
	struct map described; /* by locker: the thread last described for it */
	vec(const struct task *) holder_tasks;
};

/* A NULL @comm keeps the task's current name. A nonzero @birth creates a new task. */
static const struct task *find_task(struct replay_rows *rows, int32_t tid, const char *comm,
				    uint64_t birth)
{
	const struct task **task = (const struct task **)map_at_number(&rows->tasks, (uint32_t)tid);
	char unknown[16] = "swapper";

	if (*task && !comm && !birth)
		return *task;
	if (tid)
		snprintf(unknown, sizeof(unknown), ":%d", tid);
	birth = *task && !birth ? (*task)->birth : rows->epoch + birth;
	*task = profile_task(rows->profile, tid, birth,
			     &(struct task){ .pid = tid, .comm = comm ?: unknown });
	return *task;
}

static const struct stack *name_stack(struct replay_rows *rows, struct raw_stack *stack,
				      bool of_release)
{
	const struct stack_shape shape = {
		.max_frames = rows->reading->max_frames ?: DEFAULT_FRAMES,
		.keep_all = rows->reading->stack_skip >= 0,
		.of_release = of_release,
	};

	if (stack && !stack->is_named) {
		stack->named = symbols_name_stack(rows->source->symbols, rows->profile,
						  stack->frames, stack->nr, &shape);
		stack->named = user_stack_join(rows->profile, stack->named, stack->user_part);
		stack->is_named = true;
	}
	return stack ? stack->named : NULL;
}

static const struct lock *name_lock(struct replay_rows *rows, uint64_t address, const char *name)
{
	void **lock = map_at_pair(&rows->locks, address, (uintptr_t)name);
	const struct symbol *symbol;
	char text[256];

	if (*lock)
		return *lock;
	symbol = name ? NULL : symbols_find_data(rows->source->symbols, address);
	if (symbol) {
		snprintf(text, sizeof(text), address == symbol->address ? "%s" : "%s+%#" PRIx64,
			 symbol->name, address - symbol->address);
		name = text;
	}
	*lock = (void *)profile_lock(rows->profile,
				     &(struct lock){ .address = address, .name = name });
	return *lock;
}

static const struct cgroup *name_cgroup(void *context, uint64_t id)
{
	struct replay_rows *rows = context;
	const char *path = map_get_number(&rows->source->cgroups, id);
	char text[64];

	if (!path && !id)
		return NULL;
	if (!path)
		snprintf(text, sizeof(text), NAMELESS_CGROUP, id);
	return profile_cgroup(rows->profile, &(struct cgroup){ .path = path ?: text });
}

static const struct attributes *attributes_of(struct replay_rows *rows, uint32_t cpu)
{
	void **known = map_at_number(&rows->attributes, cpu);
	uintptr_t node = (uintptr_t)map_get_number(&rows->source->header->nodes, cpu);
	char text[24];
	const struct attributes attributes = { .values[KEY_NODE] = text };

	if (*known)
		return *known;
	snprintf(text, sizeof(text), "%" PRIuPTR, node ? node - 1 : 0);
	*known = (void *)profile_attributes(rows->profile, &attributes, UINT32_MAX);
	return *known;
}

static uint8_t type_of(const struct event *begin)
{
	return begin->kind == EVENT_BEGIN ? wait_kind_of_flags(begin->value) : WAIT_UNKNOWN;
}

static struct subject name_wait(struct replay_rows *rows, const struct event *begin, uint32_t keys)
{
	struct subject subject = { .host = rows->host,
				   .type = type_of(begin),
				   .context = begin->context };

	if (keys & (STACK_KEYS | LOCK_KEYS | KEY_BIT(KEY_USER_CALLER)))
		subject.stack = name_stack(rows, begin->stack, false);
	if (keys & LOCK_KEYS) {
		uint64_t offset = inner_rt_mutex_offset(subject.type, subject.stack);

		subject.lock = name_lock(rows, begin->lock - offset, begin->name);
	}
	if (keys & KEY_BIT(KEY_CPU))
		subject.cpu = begin->cpu;
	if (keys & KEY_BIT(KEY_NODE))
		subject.attributes = attributes_of(rows, begin->cpu);
	if (begin->context != CONTEXT_TASK)
		return subject;
	if (keys & KEY_BIT(KEY_THREAD))
		subject.thread = find_task(rows, begin->tid, NULL, 0);
	if (keys & KEY_BIT(KEY_PROCESS))
		subject.process = find_task(rows, begin->pid, NULL, 0);
	if (keys & KEY_BIT(KEY_CGROUP)) {
		subject.cgroup = name_cgroup(rows, begin->cgroup);
		if (!subject.cgroup)
			subject.cgroup = profile_cgroup(
				rows->profile, &(struct cgroup){ .path = "[unknown cgroup]" });
	}
	return subject;
}

/* Holder events refer to a task by its index in @holder_tasks, so that it gets its final name. */
static const struct task *holder_task_named(void *context, const struct task_name *name)
{
	struct replay_rows *rows = context;

	return name->id ? rows->holder_tasks.items[name->id - 1] : find_task(rows, 0, NULL, 0);
}

static const struct stack *holder_stack_named(void *context, uint32_t id, enum site_kind kind)
{
	struct replay_rows *rows = context;

	return name_stack(rows, rows->source->stacks.items[id - 1], kind == SITE_RELEASED);
}

static const struct lock *holder_lock_named(void *context, uint64_t address, uint8_t type)
{
	return name_lock(context, address, NULL);
}

static void describe(struct replay_rows *rows, uint32_t locker, const struct event *event)
{
	const struct task *thread = find_task(rows, event->tid, NULL, 0);
	void **described = map_at_number(&rows->described, locker);
	struct holder_event entry = { .locker = locker };

	if (*described == thread)
		return;
	*described = (void *)thread;
	entry.cgroup = event->cgroup;
	for (entry.kind = HOLDER_THREAD_NAME; entry.kind <= HOLDER_PROCESS_NAME; entry.kind++) {
		const struct task *task = thread;

		if (entry.kind == HOLDER_PROCESS_NAME)
			task = find_task(rows, event->pid, NULL, 0);
		vec_push(&rows->holder_tasks, task);
		entry.name.id = rows->holder_tasks.nr;
		blame_follow(rows->blame, &entry);
	}
}

/* Completes @entry from @event. */
static void emit(struct replay_rows *rows, const struct event *event, struct holder_event *entry)
{
	if (!rows->blame)
		return;
	entry->locker = event_locker(event);
	entry->lock = event->lock;
	entry->type = type_of(event);
	if (event->stack && (rows->profile->keys & SITE_KEYS))
		entry->stack = event->stack->id;
	if (!(entry->locker & LOCKER_IS_CPU))
		describe(rows, entry->locker, event);
	blame_follow(rows->blame, entry);
}

void replay_rows_note(struct replay_rows *rows, const struct event *event, bool is_nested)
{
	struct holder_event entry = { .time = event->time };
	const struct task *parent;

	switch (event->kind) {
	case EVENT_COMM:
		find_task(rows, event->tid, event->name, 0);
		break;
	case EVENT_FORK:
		/* For tasks that exist when it starts, perf synthesizes forks with no timestamp. */
		parent = map_get_number(&rows->tasks, event->value);
		if (event->time)
			find_task(rows, event->tid,
				  parent && *parent->comm != ':' ? parent->comm : NULL,
				  event->time);
		break;
	case EVENT_GAP_END:
		if (rows->blame)
			blame_forget(rows->blame);
		break;
	default:
		entry.kind =
			event->kind == EVENT_CONTENDED_RELEASE ? HOLDER_RELEASE : HOLDER_WAIT_BEGIN;
		entry.flags = is_nested ? END_NESTED : 0;
		emit(rows, event, &entry);
	}
}

static void offer_as_slow(struct replay_rows *rows, const struct event *begin, uint64_t length,
			  uint8_t flags)
{
	struct slow slow = { .start = begin->time,
			     .length = length,
			     .failed = flags & END_FAILED,
			     .unfinished = flags & END_UNFINISHED };

	if (length < slowest_floor(&rows->profile->slowest))
		return;
	slow.subject = name_wait(rows, begin, rows->profile->keys | SLOW_KEYS);
	if (filter_match(rows->reading->filter, NULL, &slow.subject) != MATCH_NO)
		slowest_add(&rows->profile->slowest, &slow);
}

/* Returns the row's index. */
static uint32_t find_row(struct replay_rows *rows, const struct event *begin)
{
	const struct subject subject = name_wait(rows, begin, rows->profile->keys);
	uint32_t last = begin->stack ? begin->stack->last_row : 0;
	struct stats *stats;

	if (last && subjects_are_equal(&subject, &rows->rows.items[last - 1].subject))
		return last - 1;
	stats = rows_at_subject(&rows->rows, &rows->row_index, &subject);
	last = 1 + row_of(stats) - rows->rows.items;
	if (begin->stack)
		begin->stack->last_row = last;
	return last - 1;
}

static void add_to_row(struct stats *stats, const struct span *span, uint8_t flags)
{
	if (flags & END_UNFINISHED)
		stats_add_unfinished(stats, span);
	else
		stats_add_wait(stats, span);
	stats->failed += !!(flags & END_FAILED);
}

void replay_rows_add(struct replay_rows *rows, const struct event *begin, const struct span *span,
		     uint8_t flags)
{
	struct holder_event end = { .kind = HOLDER_WAIT_END,
				    .time = begin->time + span->total,
				    .start = begin->time,
				    .overlap = span->overlap,
				    .row = NO_ROW_YET,
				    .flags = flags };

	if (span->total >= rows->reading->min_wait) {
		end.row = find_row(rows, begin);
		add_to_row(&rows->rows.items[end.row].stats, span, flags);
		if (rows->reading->by_second) {
			const struct subject *subject = &rows->rows.items[end.row].subject;

			add_to_row(brief_intervals_at(&rows->seconds, subject), span, flags);
			brief_intervals_add_past(&rows->seconds, subject, end.start, end.time);
		}
		offer_as_slow(rows, begin, span->total, flags);
	} else {
		rows->profile->diagnostics[DIAG_SHORT]++;
	}
	if (flags & END_UNFINISHED)
		end.flags |= END_FAILED;
	emit(rows, begin, &end);
}

void replay_rows_advance(struct replay_rows *rows, uint64_t now)
{
	struct brief_intervals *seconds = &rows->seconds;

	if (!rows->reading->by_second)
		return;
	if (!seconds->start)
		seconds->start = now;
	if (now >= seconds->start + NS_PER_SEC)
		brief_intervals_cut(seconds, seconds->start + NS_PER_SEC);
	/* A pause of any length is one empty interval. */
	if (now >= seconds->start + NS_PER_SEC)
		brief_intervals_cut(seconds, now - (now - seconds->start) % NS_PER_SEC);
}

void replay_rows_stop(struct replay_rows *rows, uint64_t now)
{
	if (rows->blame)
		blame_link_open_waits(rows->blame, now);
}

void replay_rows_finish(struct replay_rows *rows, uint64_t now)
{
	uint64_t to_wall_clock = rows->source->header->to_wall_clock;

	vec_for_each(row, &rows->rows) {
		if (rows->totals)
			blame_totals_close_row(rows->totals, row - rows->rows.items, &row->subject,
					       &row->stats, false);
		profile_add(rows->profile, &row->subject, &row->stats);
	}
	if (rows->totals)
		blame_totals_finish(rows->totals);
	vec_for_each(slow, &rows->profile->slowest) {
		slow->start += to_wall_clock;
		slow->is_dated = to_wall_clock;
	}
	if (rows->reading->by_second)
		brief_intervals_cut(&rows->seconds, MAX(now, rows->seconds.start));
	vec_for_each(interval, &rows->profile->intervals)
		interval->start += to_wall_clock;
	rows->profile->lacks_blocked = true;
	profile_name_locks(rows->profile);
	user_stacks_count(rows->profile);
}

struct replay_rows *replay_rows_new(struct profile *profile, const struct replay_source *source,
				    const struct reading *reading)
{
	struct replay_rows *rows = xcalloc(1, sizeof(*rows));
	const struct blame_names names = { .context = rows,
					   .task = holder_task_named,
					   .cgroup = name_cgroup,
					   .stack = holder_stack_named,
					   .lock = holder_lock_named };

	*rows = (struct replay_rows){ .profile = profile,
				      .source = source,
				      .reading = reading,
				      .host = profile_string(profile, source->header->host) };
	for (const char *letter = rows->host ?: ""; *letter; letter++)
		rows->epoch = 1000003 * rows->epoch + *letter;
	rows->seconds.whole = profile;
	profile->slowest.limit = reading->nr_slowest;
	if (profile->keys & HOLDER_KEYS) {
		size_t nr_slowest = reading->nr_slowest == EVERY_WAIT ? 0 : reading->nr_slowest;

		rows->totals = blame_totals_new(profile, &names, nr_slowest);
		rows->blame = blame_new(blame_totals_add, rows->totals, 0);
	}
	return rows;
}

void replay_rows_free(struct replay_rows *rows)
{
	blame_free(rows->blame);
	blame_totals_free(rows->totals);
	rows_free(&rows->rows);
	brief_intervals_free(&rows->seconds);
	map_free(&rows->row_index);
	map_free(&rows->tasks);
	map_free(&rows->locks);
	map_free(&rows->attributes);
	map_free(&rows->described);
	vec_free(&rows->holder_tasks);
	free(rows);
}
