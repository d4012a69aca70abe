// SPDX-License-Identifier: BSD-2-Clause
#include "profile/profile.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "profile/user_caller.h"
#include "profile/lock_id.h"

struct profile *profile_new(uint32_t keys)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->keys = keys;
	return profile;
}

void profile_clear(struct profile *profile)
{
	rows_free(&profile->rows);
	rows_free(&profile->blame);
	profile->runs.nr = profile->slowest.nr = 0;
	budget_clear(&profile->budget);
	profile->duration = 0;
	for (size_t i = profile->notes.nr; i-- > 0;)
		if (profile->notes.items[i].kind == NOTE_PASSING ||
		    profile->notes.items[i].kind == NOTE_ROUTINE)
			profile->notes.items[i] = profile->notes.items[--profile->notes.nr];
	memset(profile->failures, 0, sizeof(profile->failures));
	memset(profile->diagnostics, 0, sizeof(profile->diagnostics));
	memset(profile->costs, 0, sizeof(profile->costs));
}

static void close_waits(struct rows *rows)
{
	vec_for_each(row, rows) {
		struct stats *stats = &row->stats;

		/* Only the total age of a row's open waits is known, so split it evenly. */
		for (uint64_t left = stats->open ? stats->unfinished : 0; left; left--) {
			uint64_t part = stats->open / left;

			stats_add_wait(stats, &(struct span){ .total = part });
			stats->open -= part;
			stats->unfinished_time += part;
		}
	}
}

void profile_close_waits(struct profile *profile)
{
	close_waits(&profile->rows);
	close_waits(&profile->blame);
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	rows_free(&profile->rows);
	rows_free(&profile->blame);
	vec_free(&profile->slowest);
	budget_clear(&profile->budget);
	vec_free(&profile->runs);
	vec_free(&profile->notes);
	vec_for_each(interval, &profile->intervals)
		profile_free(interval->part);
	vec_free(&profile->intervals);
	map_free(&profile->strings);
	map_free(&profile->frames);
	map_free(&profile->stacks);
	map_free(&profile->locks);
	map_free(&profile->tasks);
	map_free(&profile->holders);
	map_free(&profile->links);
	map_free(&profile->attributes);
	map_free(&profile->files);
	map_free(&profile->cgroups);
	arena_free(&profile->arena);
	free(profile);
}

const char *profile_string(struct profile *profile, const char *text)
{
	return text ? map_intern_string(&profile->strings, text) : NULL;
}

const struct object_file *profile_file(struct profile *profile, const struct object_file *file)
{
	struct object_file own;

	if (!file)
		return NULL;
	own = (struct object_file){ .path = profile_string(profile, file->path),
				    .build_id = profile_string(profile, file->build_id) };
	return map_intern(&profile->files, &own, sizeof(own));
}

const struct cgroup *profile_cgroup(struct profile *profile, const struct cgroup *cgroup)
{
	struct cgroup given, *own;
	struct cgroup_ids ids;
	void **known;

	if (!cgroup)
		return NULL;
	given = (struct cgroup){ .path = profile_string(profile, cgroup->path),
				 .container = profile_string(profile, cgroup->container),
				 .pod = profile_string(profile, cgroup->pod) };
	known = map_at(&profile->cgroups, &given, sizeof(given));
	if (*known)
		return *known;
	*known = own = memcpy(arena_alloc(&profile->arena, sizeof(given)), &given, sizeof(given));
	cgroup_parse(own->path, &ids);
	if (strlen(ids.container) == CONTAINER_ID_LENGTH)
		ids.container[SHORT_ID_LENGTH] = '\0';
	ids.pod_uid[SHORT_UID_LENGTH] = '\0';
	if (*ids.unit)
		own->unit = profile_string(profile, ids.unit);
	if (*ids.container && !own->container)
		own->container = profile_string(profile, ids.container);
	if (*ids.pod_uid && !own->pod)
		own->pod = profile_string(profile, ids.pod_uid);
	return own;
}

const struct attributes *profile_attributes(struct profile *profile,
					    const struct attributes *attributes, uint32_t keys)
{
	struct attributes own = {};
	bool has_any = false;

	for (int key = 0; attributes && key < MAX_KEYS; key++) {
		if (attributes->values[key] && (keys & KEY_BIT(key))) {
			own.values[key] = profile_string(profile, attributes->values[key]);
			has_any = true;
		}
	}
	return has_any ? map_intern(&profile->attributes, &own, sizeof(own)) : NULL;
}

const struct frame *profile_frame(struct profile *profile, const struct frame *frame)
{
	struct frame key = *frame;
	void **copy;

	key.function = profile_string(profile, frame->function);
	key.module = profile_string(profile, frame->module);
	key.file = profile_file(profile, frame->file);
	key.callee = profile_string(profile, frame->callee);
	/* Not interned: setting the source later would change the map's key and break lookups. */
	copy = map_at(&profile->frames, &key, FRAME_KEY_SIZE);
	if (!*copy) {
		*copy = memcpy(arena_alloc(&profile->arena, sizeof(key)), &key, sizeof(key));
		frame_classify(*copy);
	}
	return *copy;
}

void profile_set_source(const struct frame *frame, const struct source *source)
{
	((struct frame *)frame)->source = source;
}

void profile_set_callee(struct profile *profile, const struct frame *frame, const char *callee)
{
	((struct frame *)frame)->callee = profile_string(profile, callee);
}

void profile_set_function(struct profile *profile, const struct frame *frame, const char *function,
			  uint64_t offset)
{
	((struct frame *)frame)->function = profile_string(profile, function);
	((struct frame *)frame)->offset = offset;
	frame_classify((struct frame *)frame);
}

static const struct stack *intern_stack(struct profile *profile, const struct frame *const *frames,
					uint32_t nr, uint32_t shown, uint32_t caller,
					const struct stack *user_caller)
{
	size_t size = sizeof(struct stack) + nr * sizeof(void *);
	struct stack *stack = xcalloc(1, size);
	const struct stack *copy;

	stack->nr = nr;
	stack->shown = shown;
	stack->caller = caller;
	memcpy(stack->frames, frames, nr * sizeof(void *));
	stack->user_caller = user_caller;
	copy = map_intern(&profile->stacks, stack, size);
	free(stack);
	return copy;
}

const struct stack *profile_stack(struct profile *profile, const struct frame *const *frames,
				  uint32_t nr, uint32_t shown, uint32_t caller)
{
	const struct stack *user_caller = NULL;

	if (nr && frame_is_user(frames[nr - 1])) {
		uint32_t index = caller + find_user_caller(frames + caller, nr - caller);

		user_caller = intern_stack(profile, &frames[index], 1, 0, 0, NULL);
	}
	return intern_stack(profile, frames, nr, shown, caller, user_caller);
}

/* "shards[3].mutex" is of the class "shards[].mutex". */
static const struct lock *class_of(struct profile *profile, const struct lock *lock)
{
	const struct lock *class = NULL;
	char *name, *end;

	if (!lock->address_space || !lock->name || !strchr(lock->name, '['))
		return NULL;
	end = name = must(strdup(lock->name));
	for (const char *at = lock->name; *at; at++) {
		*end++ = *at;
		if (*at == '[')
			at += strspn(at + 1, "0123456789");
	}
	*end = '\0';
	if (strcmp(name, lock->name) != 0)
		class = profile_lock(profile, &(struct lock){ .name = name,
							      .address_space = ANY_ADDRESS_SPACE });
	free(name);
	return class;
}

const struct lock *profile_lock(struct profile *profile, const struct lock *lock)
{
	struct lock own = *lock, **copy;

	own.name = profile_string(profile, lock->name);
	own.caches = profile_string(profile, lock->caches);
	own.instance = profile_string(profile, lock->instance);
	own.path = profile_string(profile, lock->path);
	own.class = class_of(profile, lock);
	own.object = lock_object_hash(lock);

	copy = (struct lock **)map_at_lock(&profile->locks, lock_id_of(&own, WAIT_UNKNOWN, NULL));
	if (!*copy)
		*copy = memcpy(arena_alloc(&profile->arena, sizeof(own)), &own, sizeof(own));
	/* An inode may have had no dentry when it was first seen. */
	if (own.path && !(*copy)->path) {
		(*copy)->path = own.path;
		(*copy)->instance = own.instance;
	}
	return *copy;
}

/* A copy of @task with the name @comm, which does not change when the task is renamed. */
static const struct task *freeze_name(struct profile *profile, const struct task *task,
				      const char *comm)
{
	const void *key[] = { task, profile_string(profile, comm), NULL };
	struct task **copy = (struct task **)map_at(&profile->tasks, key, sizeof(key));

	if (!*copy)
		*copy = arena_alloc(&profile->arena, sizeof(**copy));
	**copy = (struct task){
		.pid = task->pid, .comm = key[1], .id = task->id, .birth = task->birth
	};
	return *copy;
}

/* Holders and links have no padding, so they can be their own keys. */
const struct holder *profile_holder(struct profile *profile, const struct holder *holder)
{
	struct holder own = *holder;

	if (own.thread)
		own.named = freeze_name(profile, own.thread, (own.named ?: own.thread)->comm);
	return map_intern(&profile->holders, &own, sizeof(own));
}

const struct holder *profile_handover(struct profile *profile)
{
	return profile_holder(profile, &(struct holder){ .context = CONTEXT_HANDOVER });
}

const struct link *profile_link(struct profile *profile, const struct link *link)
{
	return map_intern(&profile->links, link, sizeof(*link));
}

const struct task *profile_task(struct profile *profile, uint32_t id, uint64_t birth,
				const struct task *task)
{
	struct task **copy = (struct task **)map_at_pair(&profile->tasks, id, birth);

	if (!*copy) {
		*copy = arena_alloc(&profile->arena, sizeof(**copy));
		**copy = (struct task){ .pid = -1, .id = id, .birth = birth };
	}
	/* A task that is exiting no longer knows its pid. */
	if (task->pid >= 0)
		(*copy)->pid = task->pid;
	(*copy)->comm = profile_string(profile, task->comm);
	return *copy;
}

size_t profile_nr_names(const struct profile *profile)
{
	return profile->strings.nr + profile->frames.nr + profile->stacks.nr + profile->locks.nr +
	       profile->tasks.nr + profile->holders.nr + profile->links.nr + profile->attributes.nr;
}

size_t profile_size(const struct profile *profile)
{
	/* An empty profile takes about as much as ten rows. */
	return 10 + profile->rows.nr + profile->blame.nr + profile->slowest.nr +
	       profile->budget.rows.nr + profile_nr_names(profile);
}

void profile_add_run(struct profile *profile, const struct run *run)
{
	struct run copy = *run;

	copy.host = profile_string(profile, run->host ?: "");
	copy.kernel = profile_string(profile, run->kernel ?: "");
	copy.build_id = profile_string(profile, run->build_id ?: "");
	copy.options = profile_string(profile, run->options ?: "");
	vec_push(&profile->runs, copy);
}

void profile_add_note(struct profile *profile, const struct note *note)
{
	const char *topic = profile_string(profile, note->topic);
	struct note *same = NULL;

	vec_for_each(known, &profile->notes)
		if (topic ? known->topic == topic : !strcmp(known->text, note->text))
			same = known;
	if (!same) {
		vec_push(&profile->notes, (struct note){ .topic = topic });
		same = &profile->notes.items[profile->notes.nr - 1];
	} else if (!topic || same->kind != NOTE_ROUTINE || note->kind == NOTE_ROUTINE) {
		return;
	}
	same->text = profile_string(profile, note->text);
	same->kind = note->kind;
}

__printf(3, 0) static void format_note(struct profile *profile, struct note note,
				       const char *format, va_list args)
{
	char text[1024];

	vsnprintf(text, sizeof(text), format, args);
	note.text = text;
	profile_add_note(profile, &note);
}

void profile_note(struct profile *profile, enum note_kind kind, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	format_note(profile, (struct note){ .kind = kind }, format, args);
	va_end(args);
}

void profile_note_on(struct profile *profile, const char *topic, enum note_kind kind,
		     const char *format, ...)
{
	va_list args;

	va_start(args, format);
	format_note(profile, (struct note){ .kind = kind, .topic = topic }, format, args);
	va_end(args);
}

enum failure profile_failure_of(const struct profile *profile, const struct subject *subject)
{
	if (subject_view(subject) != VIEW_WAITS)
		return NR_FAILURES;
	if (!subject->stack && (profile->keys & ~subject->lost & STACK_KEYS))
		return FAILURE_STACK;
	return subject->lost & profile->keys ? FAILURE_DATA : NR_FAILURES;
}

void profile_add(struct profile *profile, const struct subject *subject, struct stats *stats)
{
	enum failure failure = profile_failure_of(profile, subject);

	if (failure != NR_FAILURES)
		profile->failures[failure] += stats->count;
	vec_push(&profile->rows, (struct row){ .subject = *subject, .stats = *stats });
	*stats = (struct stats){};
}

void profile_add_blame(struct profile *profile, const struct subject *subject, struct stats *stats)
{
	vec_push(&profile->blame, (struct row){ .subject = *subject, .stats = *stats });
	*stats = (struct stats){};
}

const char *failure_name(enum failure failure)
{
	static const char *const names[NR_FAILURES] = {
		"task", "stack", "time", "data", "acquire", "acquired", "contended", "release",
	};

	return names[failure];
}

const char *diagnostic_name(enum diagnostic diagnostic)
{
	static const char *const names[NR_DIAGNOSTICS] = {
		[DIAG_SKIPPED_BEGIN] = "recursion_misses_begin",
		[DIAG_SKIPPED_END] = "recursion_misses_end",
		[DIAG_EARLY] = "began_before_tracing",
		[DIAG_SHORT] = "below_min_wait",
		[DIAG_NO_HISTOGRAM] = "not_in_histogram",
		[DIAG_CACHE_MISMATCH] = "stack_cache_mismatches",
		[DIAG_LOST_SAMPLES] = "lost_spin_samples",
		[DIAG_LOST_HOLDER_EVENTS] = "lost_holder_events",
		[DIAG_LOST_RECORDS] = "lost_records",
		[DIAG_SKIPPED_HOLDER] = "recursion_misses_holders",
		[DIAG_MERGED_INTERVALS] = "merged_intervals",
		[DIAG_USER_NO_RULE] = "user_stack_no_rule",
		[DIAG_USER_NO_FILE] = "user_stack_no_file",
		[DIAG_USER_UNREADABLE] = "user_stack_unreadable",
		[DIAG_USER_TOO_DEEP] = "user_stack_too_deep",
		[DIAG_USER_NO_ROOM] = "user_stack_no_room",
		[DIAG_LOST_SLEEPS] = "lost_sleeps",
		[DIAG_NOT_IN_BUDGET] = "not_in_budget",
	};

	return names[diagnostic];
}

const char *cost_name(enum cost cost)
{
	static const char *const names[NR_COSTS] = {
		"waits_handled", "cache_hits",	"cache_misses", "cache_checks",
		"own_cpu_ns",	 "bpf_time_ns", "timed_waits",
	};

	return names[cost];
}

double profile_rate(const struct profile *profile, uint64_t amount)
{
	return (double)amount * NS_PER_SEC / (double)(profile->duration ?: 1);
}

uint64_t profile_bad(const struct profile *profile)
{
	uint64_t bad = 0;

	for (int i = 0; i < NR_FAILURES; i++)
		bad += profile->failures[i];
	return bad;
}

uint64_t profile_total(const struct profile *profile)
{
	/* Waits with no stack, or with no row of their own, are already counted in the rows. */
	uint64_t total = profile_bad(profile) - profile->failures[FAILURE_STACK] -
			 profile->failures[FAILURE_DATA];

	for_each_row_in(row, &profile->rows, VIEW_WAITS)
		total += row->stats.count;
	return total;
}
