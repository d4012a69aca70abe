// SPDX-License-Identifier: BSD-2-Clause
/* The database is built in memory, so that the caller can replace the file atomically. */
#include <sqlite3.h>

#include "base/error.h"
#include "profile/key.h"
#include "store/schema.h"
#include "store/store.h"
#include "runtimes/activity.h"

struct writer {
	sqlite3 *db;
	sqlite3_stmt *inserts[NR_TABLES];
	int64_t nr_rows[NR_TABLES];
	struct checksums checksums[NR_TABLES];
	int nr_original[NR_TABLES]; /* the number of original columns */
	struct map ids[NR_TABLES];  /* by the profile's pointers */
	int64_t interval; /* the id of the interval being written; 0 for the whole profile */
	int status;	  /* the first error */
};

struct value {
	enum {
		IS_NEW_ID,
		IS_NUMBER,
		IS_TEXT
	} kind;
	int64_t number;
	const char *text;
};

#define N(n)   ((struct value){ .kind = IS_NUMBER, .number = (int64_t)(n) })
#define T(t)   ((struct value){ .kind = IS_TEXT, .text = (t) })
#define NEW_ID ((struct value){ .kind = IS_NEW_ID })

static void check(struct writer *writer, int status)
{
	if (!writer->status && status != SQLITE_OK && status != SQLITE_DONE)
		writer->status = status;
}

static sqlite3_stmt *prepare_insert(struct writer *writer, enum store_table table, size_t nr)
{
	static const char marks[] = "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?";
	char sql[128];

	if (!writer->inserts[table]) {
		snprintf(sql, sizeof(sql), "INSERT INTO %s VALUES (%.*s)", store_tables[table].name,
			 (int)(2 * nr - 1), marks);
		check(writer,
		      sqlite3_prepare_v2(writer->db, sql, -1, &writer->inserts[table], NULL));
	}
	return writer->inserts[table];
}

/* Returns the row's id. */
static struct value insert_values(struct writer *writer, enum store_table table,
				  const struct value *values, size_t nr)
{
	sqlite3_stmt *insert = prepare_insert(writer, table, nr);
	struct value id = N(++writer->nr_rows[table]);

	for (int i = 0; i < (int)nr && !writer->status; i++) {
		struct value value = values[i].kind == IS_NEW_ID ? id : values[i];
		uint64_t *sum =
			checksum_of(&writer->checksums[table], writer->nr_original[table], i);

		if (value.kind == IS_NUMBER) {
			check(writer, sqlite3_bind_int64(insert, i + 1, value.number));
			*sum = checksum_number(*sum, value.number);
		} else {
			check(writer,
			      sqlite3_bind_text(insert, i + 1, value.text, -1, SQLITE_STATIC));
			*sum = checksum_text(*sum, value.text);
		}
	}
	if (!writer->status)
		check(writer, sqlite3_step(insert));
	sqlite3_reset(insert);
	return id;
}

/* The sizeof does not evaluate the values a second time. */
#define insert(writer, table, ...)                                    \
	insert_values(writer, table, (struct value[]){ __VA_ARGS__ }, \
		      ARRAY_SIZE(((struct value[]){ __VA_ARGS__ })))

/* Inserts into @table, or while an interval is written, into @interval_table after its id. */
#define insert_part(writer, table, interval_table, ...)                                     \
	do {                                                                                \
		if ((writer)->interval)                                                     \
			insert(writer, interval_table, N((writer)->interval), __VA_ARGS__); \
		else                                                                        \
			insert(writer, table, __VA_ARGS__);                                 \
	} while (0)

typedef struct value row_writer(struct writer *writer, const void *object);

/* The id of @object, which is written when it is first referred to. */
static struct value refer(struct writer *writer, enum store_table table, row_writer *write,
			  const void *object)
{
	void **id;

	if (!object)
		return T(NULL);
	id = map_at_number(&writer->ids[table], (uintptr_t)object);
	if (!*id)
		*id = (void *)(intptr_t)write(writer, object).number;
	return N((intptr_t)*id);
}

static row_writer write_host, write_cgroup, write_file, write_frame, write_stack, write_lock,
	write_task, write_holder, write_link;

#define HOST(host)	  refer(writer, TABLE_HOSTS, write_host, host)
#define CGROUP(cgroup)	  refer(writer, TABLE_CGROUPS, write_cgroup, cgroup)
#define OBJECT_FILE(file) refer(writer, TABLE_FILES, write_file, file)
#define FRAME(frame)	  refer(writer, TABLE_FRAMES, write_frame, frame)
#define STACK(stack)	  refer(writer, TABLE_STACKS, write_stack, stack)
#define LOCK(lock)	  refer(writer, TABLE_LOCKS, write_lock, lock)
#define TASK(task)	  refer(writer, TABLE_TASKS, write_task, task)
#define HOLDER(holder)	  refer(writer, TABLE_HOLDERS, write_holder, holder)
#define LINK(link)	  refer(writer, TABLE_LINKS, write_link, link)

static struct value write_host(struct writer *writer, const void *name)
{
	return insert(writer, TABLE_HOSTS, NEW_ID, T(name));
}

static struct value write_cgroup(struct writer *writer, const void *object)
{
	const struct cgroup *cgroup = object;

	return insert(writer, TABLE_CGROUPS, NEW_ID, T(cgroup->path), T(cgroup->container),
		      T(cgroup->pod), T(cgroup->unit));
}

static struct value write_file(struct writer *writer, const void *object)
{
	const struct object_file *file = object;

	return insert(writer, TABLE_FILES, NEW_ID, T(file->path), T(file->build_id));
}

static struct value write_frame(struct writer *writer, const void *object)
{
	const struct frame *frame = object;
	struct value id = insert(writer, TABLE_FRAMES, NEW_ID, N(frame->address),
				 T(frame->function), N(frame->offset), T(frame->module),
				 OBJECT_FILE(frame->file), T(frame->callee));

	for (uint32_t i = 0; frame->source && i < frame->source->nr; i++) {
		const struct source_line *line = &frame->source->lines[i];

		insert(writer, TABLE_SOURCE_LINES, id, N(i), T(line->function), T(line->file),
		       N(line->line));
	}
	return id;
}

static struct value write_stack(struct writer *writer, const void *object)
{
	const struct stack *stack = object;
	struct value id = insert(writer, TABLE_STACKS, NEW_ID, N(stack->shown), N(stack->caller),
				 FRAME(stack_caller(stack)));

	for (uint32_t i = 0; i < stack->nr; i++)
		insert(writer, TABLE_STACK_FRAMES, id, N(i), FRAME(stack->frames[i]));
	return id;
}

static struct value write_lock(struct writer *writer, const void *object)
{
	const struct lock *lock = object;

	return insert(writer, TABLE_LOCKS, NEW_ID, N(lock->address), T(lock->name),
		      T(lock->instance), T(lock->caches), N(lock->incarnation), T(lock->path),
		      N(lock->inode), N(lock->device), N(lock->address_space));
}

static struct value write_task(struct writer *writer, const void *object)
{
	const struct task *task = object;

	return insert(writer, TABLE_TASKS, NEW_ID, N(task->id), N(task->birth), N(task->pid),
		      T(task->comm));
}

static struct value write_holder(struct writer *writer, const void *object)
{
	const struct holder *holder = object;

	return insert(writer, TABLE_HOLDERS, NEW_ID, TASK(holder->thread), TASK(holder->process),
		      CGROUP(holder->cgroup), STACK(holder->site), N(holder->site_kind),
		      N(holder->context), T(holder->named ? holder->named->comm : NULL));
}

static struct value write_link(struct writer *writer, const void *object)
{
	const struct link *link = object;

	return insert(writer, TABLE_LINKS, NEW_ID, LOCK(link->lock), HOLDER(link->holder),
		      STACK(link->stack), LINK(link->next), N(link->type), N(link->state),
		      N(link->observed));
}

static struct value write_subject(struct writer *writer, const struct subject *subject)
{
	/* The node is an attribute, but the format still has version 1's column for it. */
	struct value id =
		insert(writer, TABLE_SUBJECTS, NEW_ID, STACK(subject->stack), LOCK(subject->lock),
		       TASK(subject->thread), TASK(subject->process), CGROUP(subject->cgroup),
		       HOLDER(holder_is_handover(subject->holder) ? NULL : subject->holder),
		       HOST(subject->host), N(subject->cpu), N(key_get(KEY_NODE, subject).number),
		       N(subject->type), N(subject->context), N(subject->lost));

	for_each_key_in(key, subject->attributes ? ATTRIBUTE_KEYS : 0)
		if (subject->attributes->values[key])
			insert(writer, TABLE_ATTRIBUTES, id, N(key),
			       T(subject->attributes->values[key]));
	return id;
}

static void write_reason(struct writer *writer, struct value subject, const struct reason *reason)
{
	insert(writer, TABLE_REASONS, subject, STACK(reason->stack), LINK(reason->chain),
	       N(reason->time), N(reason->state));
}

#define SUMS(stats)                                                                               \
	N((stats)->count), N((stats)->total), N((stats)->min), N((stats)->max), N((stats)->spin), \
		N((stats)->overlap), N((stats)->overlap_spin), N((stats)->failed),                \
		N((stats)->unfinished), N((stats)->observed)

#define HOLDS(stats)                                                             \
	N((stats)->estimated), N((stats)->holds.count), N((stats)->holds.total), \
		N((stats)->holds.max)

static void write_sums(struct writer *writer, bool is_blame, struct value id,
		       const struct stats *stats)
{
	if (writer->interval && is_blame)
		insert(writer, TABLE_INTERVAL_BLAME, N(writer->interval), id, SUMS(stats),
		       HOLDS(stats), N(stats->open), N(stats->uncounted));
	else if (writer->interval)
		insert(writer, TABLE_INTERVAL_WAITS, N(writer->interval), id, SUMS(stats),
		       N(stats->open), N(stats->unfinished_time), N(stats->estimated),
		       N(stats->uncounted), N(stats->samples));
	else if (is_blame)
		insert(writer, TABLE_BLAME, id, SUMS(stats), HOLDS(stats), N(stats->uncounted));
	else
		insert(writer, TABLE_WAITS, id, SUMS(stats), N(stats->unfinished_time),
		       N(stats->estimated), N(stats->uncounted), N(stats->samples));
}

static void write_rows(struct writer *writer, bool is_blame, const struct rows *rows)
{
	for_each_row_in(row, rows, VIEW_WAITS) {
		struct value id = write_subject(writer, &row->subject);
		const struct stats *stats = &row->stats;

		write_sums(writer, is_blame, id, stats);
		for (unsigned int i = 0; i < stats->histogram.nr; i++)
			if (stats->histogram.counts[i])
				insert(writer, TABLE_HISTOGRAMS, id, N(stats->histogram.first + i),
				       N(stats->histogram.counts[i]));
		vec_for_each(reason, &stats->reasons)
			write_reason(writer, id, reason);
	}
}

#define WHOSE(subject)                                                                \
	TASK((subject)->thread), TASK((subject)->process), CGROUP((subject)->cgroup), \
		LOCK((subject)->lock), N((subject)->cpu), N((subject)->context),      \
		N(WAITER_KEYS & ~(subject)->lost)

/* The rows whose tables do not refer to subjects. */
static void write_plain_row(struct writer *writer, const struct row *row)
{
	const struct subject *subject = &row->subject;
	enum row_view view = subject_view(subject);

	if (view == VIEW_SPINS)
		insert_part(writer, TABLE_SPINNING, TABLE_INTERVAL_SPINNING, STACK(subject->stack),
			    N(row->stats.samples), N(row->stats.total), N(subject->type),
			    WHOSE(subject));
	else if (view == VIEW_FUTEX_SLEEPS || view == VIEW_KERNEL_SLEEPS)
		insert_part(writer, TABLE_UNCLASSIFIED, TABLE_INTERVAL_UNCLASSIFIED,
			    STACK(subject->stack), N(row->stats.count), N(row->stats.total),
			    N(view == VIEW_KERNEL_SLEEPS), WHOSE(subject), N(row->stats.estimated));
	else if (view == VIEW_ACTIVITIES)
		insert_part(writer, TABLE_ACTIVITIES, TABLE_INTERVAL_ACTIVITIES,
			    TASK(subject->thread), TASK(subject->process), CGROUP(subject->cgroup),
			    STACK(subject->stack), T(subject->activity->name), N(row->stats.total));
}

/* Writes the tables that both the whole profile and an interval have. */
static void write_part(struct writer *writer, const struct profile *part)
{
	write_rows(writer, false, &part->rows);
	write_rows(writer, true, &part->blame);
	vec_for_each(row, &part->rows)
		write_plain_row(writer, row);
	vec_for_each(row, &part->budget.rows)
		for (int i = 0; i < NR_BUDGET_VALUES; i++)
			if (row->values[i] && (i != BUDGET_THREADS || !row->thread))
				insert_part(writer, TABLE_BUDGET, TABLE_INTERVAL_BUDGET,
					    TASK(row->thread), TASK(row->process),
					    T(budget_name(i)), N(row->values[i]),
					    CGROUP(row->cgroup));
}

#define SLOW(slow)                                                                     \
	N((slow)->start), N((slow)->is_dated), N((slow)->length), N((slow)->observed), \
		N((slow)->failed), N((slow)->unfinished)

/* @trigger is 0 for one of the slowest waits. */
static void write_slow(struct writer *writer, const struct slow *slow, uint64_t trigger)
{
	struct value id = write_subject(writer, &slow->subject);

	if (trigger)
		insert(writer, TABLE_STALL, id, SLOW(slow), N(trigger));
	else
		insert(writer, TABLE_SLOWEST, id, SLOW(slow));
	if (slow->reason.time)
		write_reason(writer, id, &slow->reason);
}

static void write_deadlocks(struct writer *writer, const struct rows *rows)
{
	const struct row *end = NULL; /* of the present cycle */

	for_each_row_in(row, rows, VIEW_DEADLOCKS) {
		const struct subject *step = &row->subject;
		bool is_first = !end || row >= end;

		if (is_first)
			end = cycle_end(rows, row);
		insert(writer, TABLE_DEADLOCKS, N(is_first), TASK(step->thread),
		       TASK(step->process), LOCK(step->lock), N(step->type), STACK(step->stack),
		       CGROUP(step->cgroup), N(step->cpu));
	}
}

static void write_sections(struct writer *writer, const struct profile *profile)
{
	vec_for_each(slow, &profile->slowest)
		write_slow(writer, slow, 0);
	if (profile->stall.trigger)
		write_slow(writer, &profile->stall.wait, profile->stall.trigger);
	for_each_row_in(blocked, &profile->rows, VIEW_BLOCKED) {
		struct value id = write_subject(writer, &blocked->subject);

		insert(writer, TABLE_BLOCKED, id, T(blocked->subject.function),
		       N(blocked->stats.total), N(!blocked->stats.unfinished));
		vec_for_each(reason, &blocked->stats.reasons)
			write_reason(writer, id, reason);
	}
	write_deadlocks(writer, &profile->rows);
	insert(writer, TABLE_SAMPLER, N(profile->sampling.hz), T(profile->sampling.event));
}

static void write_intervals(struct writer *writer, const struct intervals *intervals)
{
	vec_for_each(interval, intervals) {
		struct value id = insert(writer, TABLE_INTERVALS, NEW_ID, N(interval->run + 1),
					 N(interval->start), N(interval->part->duration));

		writer->interval = id.number;
		write_part(writer, interval->part);
	}
}

static void write_enumerations(struct writer *writer)
{
	for (int i = 0; i < NR_LOCK_TYPES; i++)
		insert(writer, TABLE_LOCK_TYPES, N(i), T(wait_kind_name(i)),
		       T(wait_kind_family_name(i)));
	for (int i = 0; i < NR_CONTEXTS; i++)
		insert(writer, TABLE_CONTEXTS, N(i), T(context_name(i)));
	for (int i = 0; i < NR_FAILURES; i++)
		insert(writer, TABLE_FAILURE_REASONS, N(i), T(failure_name(i)));
	for (int i = 0; i < NR_STATES; i++)
		insert(writer, TABLE_STATES, N(i), T(state_name(i)));
	for (int i = 0; i < NR_SITE_KINDS; i++)
		insert(writer, TABLE_SITE_KINDS, N(i), T(site_kind_name(i)));
	for (int i = 0; i < NR_BUCKETS; i++)
		insert(writer, TABLE_BUCKETS, N(i), N(bucket_start(i)), N(bucket_start(i + 1)));
}

static void write_counter(struct writer *writer, const char *name, uint64_t value)
{
	insert(writer, TABLE_COUNTERS, T(name), N(value));
}

static void write_metadata(struct writer *writer, const struct profile *profile)
{
	const struct slowest *slowest = &profile->slowest;

	for_each_key_in(key, UINT32_MAX)
		insert(writer, TABLE_KEYS, N(key), T(key_title(key)), N(profile->keys >> key & 1));
	vec_for_each(run, &profile->runs)
		insert(writer, TABLE_RUNS, NEW_ID, T(run->host), T(run->kernel), T(run->build_id),
		       T(run->options), N(run->start), N(run->duration), N(run->min_wait));
	for (int i = 0; i < NR_FAILURES; i++)
		insert(writer, TABLE_FAILURES, N(i), N(profile->failures[i]));
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		write_counter(writer, diagnostic_name(i), profile->diagnostics[i]);
	for (int i = 0; i < NR_COSTS; i++)
		write_counter(writer, cost_name(i), profile->costs[i]);
	write_counter(writer, COUNTER_SLOWEST,
		      slowest->limit == EVERY_WAIT ? slowest->nr + 1 : slowest->limit);
	write_counter(writer, COUNTER_SPIN_BOUND, profile->spin_is_upper_bound);
	write_counter(writer, COUNTER_USER_LOCKS, profile->has_user_locks);
	write_counter(writer, COUNTER_OTHER_WAITS, profile->has_other_waits);
	write_counter(writer, COUNTER_BUDGET, profile->budget.is_kept);
	write_counter(writer, COUNTER_UNSEEN, true);
	write_counter(writer, COUNTER_UNTRACED, profile->untraced_types);
	write_counter(writer, COUNTER_NO_BLOCKED, profile->lacks_blocked);
	write_counter(writer, COUNTER_NARROWED, profile->is_narrowed);
	write_counter(writer, COUNTER_STEAL, profile->budget.steal);
	write_counter(writer, COUNTER_CPU_TIME, profile->budget.cpu_time);
	write_counter(writer, COUNTER_FREE_CPU, profile->budget.free_cpu_time);
	write_counter(writer, COUNTER_ALL_TASKS, profile->has_all_tasks);
	write_counter(writer, COUNTER_BRIEF, profile->intervals.are_brief);
	vec_for_each(note, &profile->notes)
		insert(writer, TABLE_NOTES, T(note->text), N(note->kind != NOTE_LIMIT),
		       N(note->kind == NOTE_ROUTINE), T(note->topic));
}

static void write_checksums(struct writer *writer)
{
	char name[CHECKSUM_NAME_SIZE];

	for (int i = 0; i <= MAX_ADDED_COLUMNS; i++)
		for (int table = TABLE_KEYS; table < TABLE_CHECKSUMS; table++)
			if (i <= columns_count(store_tables[table].added))
				insert(writer, TABLE_CHECKSUMS, T(checksum_name(table, i, name)),
				       N(writer->checksums[table].sums[i]));
}

static void create_tables(struct writer *writer)
{
	sqlite3_str *sql = sqlite3_str_new(writer->db);
	char *text;

	sqlite3_str_appendf(
		sql,
		"PRAGMA page_size = 1024; PRAGMA application_id = %d; PRAGMA user_version = %d; BEGIN;",
		STORE_APPLICATION_ID, STORE_VERSION);
	for (int i = 0; i < NR_TABLES; i++) {
		const struct store_table_info *table = &store_tables[i];

		sqlite3_str_appendf(sql, "CREATE TABLE %s (%s%s%s);", table->name, table->columns,
				    table->added ? ", " : "", table->added ?: "");
		writer->nr_original[i] = columns_count(table->columns);
	}
	sqlite3_str_appendall(sql, store_views);
	text = must(sqlite3_str_finish(sql));
	check(writer, sqlite3_exec(writer->db, text, NULL, NULL, NULL));
	sqlite3_free(text);
}

int store_write(FILE *out, const struct profile *profile)
{
	struct writer writer = {};
	sqlite3_int64 size = 0;
	void *bytes;

	check(&writer, sqlite3_open(":memory:", &writer.db));
	create_tables(&writer);
	write_enumerations(&writer);
	write_metadata(&writer, profile);
	write_part(&writer, profile);
	write_sections(&writer, profile);
	write_intervals(&writer, &profile->intervals);
	write_checksums(&writer);
	for (int i = 0; i < NR_TABLES; i++) {
		sqlite3_finalize(writer.inserts[i]);
		map_free(&writer.ids[i]);
	}
	check(&writer, sqlite3_exec(writer.db, "COMMIT", NULL, NULL, NULL));

	bytes = writer.status ? NULL : sqlite3_serialize(writer.db, "main", &size, 0);
	if (bytes)
		fwrite(bytes, 1, size, out);
	else
		error_raise(
			-EIO,
			"cannot build the saved profile: %s. Use a smaller -M, or merge fewer files",
			sqlite3_errstr(writer.status ?: SQLITE_NOMEM));
	sqlite3_free(bytes);
	sqlite3_close(writer.db);
	return bytes ? 0 : -EIO;
}
