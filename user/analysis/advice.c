// SPDX-License-Identifier: BSD-2-Clause
#include "analysis/advice.h"

#include <stdarg.h>
#include <stdio.h>

#include "analysis/kernel_advice.h"
#include "profile/user_caller.h"

#define CALL_SIZE 160

/* clang-format off */
static const struct {
	const char *name, *text, *remedy;
	bool is_urgent; /* its remedy comes before the one for the particular lock */
} causes[NR_CAUSES] = {
	[CAUSE_UNKNOWN] = { .name = "unknown",
		.text = "Too little is known of its holders to say why.",
		.remedy = "Find out what holds it: trace the whole machine, and for longer." },
	[CAUSE_DEADLOCK] = { .name = "deadlock", .is_urgent = true,
		.text = "Each thread of a cycle holds a lock that the next one waits for.",
		.remedy = "Restart the program, and have it take these locks in one order everywhere." },
	[CAUSE_CONVOY] = { .name = "convoy", .is_urgent = true,
		.text = "A convoy: a long reader blocks a writer, and later readers queue behind that.",
		.remedy = "Shorten the long reads, or take the lock for writing less often." },
	[CAUSE_THROTTLED] = { .name = "holder-throttled", .is_urgent = true,
		.text = "Its holder is throttled by its cgroup's CPU limit.",
		.remedy = "Raise that limit, cpu.max, or run fewer threads under it." },
	[CAUSE_PREEMPTED] = { .name = "holder-preempted", .is_urgent = true,
		.text = "Its holder waits for a CPU.",
		.remedy = "Run no more threads than there are CPUs, or raise the holder's priority or CPU limit." },
	[CAUSE_RECLAIM] = { .name = "holder-reclaim", .is_urgent = true,
		.text = "Its holder sleeps in memory reclaim.",
		.remedy = "Give the machine or the holder's cgroup more memory." },
	[CAUSE_IO] = { .name = "holder-io", .is_urgent = true,
		.text = "Its holder waits for I/O.",
		.remedy = "Do that I/O without the lock, or on a faster device." },
	[CAUSE_OUTSIDER] = { .name = "outside-process",
		.text = "Another process holds it.",
		.remedy = "Have that process hold it less, or stop it." },
	[CAUSE_SLEEPING] = { .name = "holder-sleeps", .is_urgent = true,
		.text = "Its holder sleeps.",
		.remedy = "Release the lock before the call that sleeps. A longer trace may show which that is." },
	[CAUSE_LONG_HOLDER] = { .name = "long-holder",
		.text = "Each hold is long.",
		.remedy = "Move the holder's work out of the lock, or release it between smaller pieces." },
	[CAUSE_SHORT_HOLDS] = { .name = "short-holds",
		.text = "There are too many short holds.",
		.remedy = "Split the data and its lock into shards, or take it once for a batch." },
	[CAUSE_GRACE_PERIOD] = { .name = "grace-period",
		.text = "It waits for an RCU grace period, which no task holds.",
		.remedy = "Make that call less often, or for a batch at a time." },
	[CAUSE_HUNG] = { .name = "hung", .is_urgent = true,
		.text = "A hang: the lock is not released.",
		.remedy = "Find out why its holder does not release it, and end that or restart the holder." },
	[CAUSE_POOL_EXHAUSTED] = { .name = "pool-exhausted", .is_urgent = true,
		.text = "This is no lock but a pool, and all its items are in use.",
		.remedy = "Enlarge the pool if what is behind it can take more, or give each item back sooner." },
	[CAUSE_OVERSUBSCRIBED] = { .name = "oversubscribed",
		.text = "There are more spinning threads than CPUs for them.",
		.remedy = "Run no more threads than there are CPUs, or have them sleep instead." },
};
/* clang-format on */

static bool has_frame(const struct stack *stack, const char *const *patterns)
{
	for (uint32_t i = 0; stack && i < stack->nr; i++)
		if (name_is_one_of(stack->frames[i]->function, patterns) ||
		    name_is_one_of(stack->frames[i]->callee, patterns))
			return true;
	return false;
}

static bool holder_sleeps(const struct finding *finding)
{
	return finding->cause == CAUSE_SLEEPING || finding->cause == CAUSE_IO;
}

/* Where the holder slept, or else where it took or released the lock. May be NULL. */
static const struct stack *holders_stack(const struct finding *finding)
{
	return finding->sleep || !finding->site ? finding->sleep : finding->site->site;
}

static bool fits(const struct lock_advice *known, const void *context)
{
	const struct finding *finding = context;
	const struct frame *caller = subject_caller(&finding->subject);
	const struct lock *lock = finding->subject.lock;

	if (known->is_sampled ? 2 * finding->sampled <= finding->time : !lock || !lock->name)
		return false;
	if (known->locks && !name_is_one_of(lock->name + strspn(lock->name, "_"), known->locks))
		return false;
	if (known->type && known->type != finding->subject.type)
		return false;
	if (known->is_monopolized && (finding->holders_are_waiters || !finding->nr_holders))
		return false;
	if (known->is_held_asleep && !holder_sleeps(finding))
		return false;
	if (known->within && !has_frame(finding->subject.stack, known->within))
		return false;
	if (known->taken_by && !(caller && name_is_one_of(caller->function, known->taken_by)))
		return false;
	return (!known->taken_in || stack_has_function(finding->subject.stack, known->taken_in)) &&
	       (!known->held_in || stack_has_function(finding->sleep, known->held_in) ||
		(finding->site && stack_has_function(finding->site->site, known->held_in)));
}

__printf(2, 3) static void advise(struct advice *advice, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text_add_sentence(advice->remedy, ADVICE_SIZE, format, args);
	va_end(args);
}

static const char *as_call(char text[CALL_SIZE], const char *function)
{
	snprintf(text, CALL_SIZE, ends_with(function, ")") ? "%s" : "%s()", function);
	return text;
}

/* The application's call in @stack, or else the system call. NULL if neither is known. */
static const char *name_call(char text[CALL_SIZE], const struct stack *stack)
{
	if (stack && stack->user_caller && find_own_call(stack))
		return as_call(text, find_own_call(stack));
	for (uint32_t i = 0; stack && i < stack->nr && !frame_is_user(stack->frames[i]); i++)
		if (name_is_one_of(stack->frames[i]->function,
				   ANY_OF("__x64_sys_*", "__arm64_sys_*", "__do_sys_*")))
			return as_call(text,
				       strstr(stack->frames[i]->function, "sys_") + strlen("sys_"));
	return NULL;
}

/* Nobody can release a kernel's lock sooner, but its holder can change the call that takes it. */
static bool advise_on_kernel_call(struct advice *advice, const struct finding *finding)
{
	char text[CALL_SIZE];
	const char *call = name_call(text, holders_stack(finding));

	if (!call || wait_kind_group(finding->subject.type) != GROUP_KERNEL)
		return false;
	if (finding->outsider && !finding->sleep && finding->site->process != finding->outsider)
		return false;
	if (finding->outsider)
		advise(advice, "Have %s call %s less often, or stop it.", finding->outsider->comm,
		       call);
	else if (finding->cause == CAUSE_SLEEPING)
		advise(advice, "Keep %s from blocking, or call it less often.", call);
	else if (finding->cause == CAUSE_LONG_HOLDER)
		advise(advice, "Call %s less often, or for less at a time.", call);
	else
		return false;
	return true;
}

/* The application can neither shard a library's lock nor release it. */
static bool advise_on_library_call(struct advice *advice, const struct finding *finding)
{
	const struct frame *const *caller =
		finding->subject.stack ? find_library_call(finding->subject.stack) : NULL;
	char text[CALL_SIZE];

	if (!caller || !(holder_sleeps(finding) || finding->cause == CAUSE_SHORT_HOLDS ||
			 finding->cause == CAUSE_LONG_HOLDER))
		return false;
	advise(advice,
	       "%s takes this lock inside %s. Call it less often, keep its result, or give each thread its own instance of what it works on.",
	       as_call(text, caller[0]->callee), caller[-1]->module);
	return true;
}

static void advise_on_cause(struct advice *advice, const struct finding *finding)
{
	char text[CALL_SIZE];
	const char *call = name_call(text, finding->sleep);

	if (call && finding->cause == CAUSE_SLEEPING)
		advise(advice, "Release the lock before %s.", call);
	else if (call && finding->cause == CAUSE_IO)
		advise(advice, "Call %s without the lock, or use a faster device.", call);
	else
		advise(advice, "%s", causes[finding->cause].remedy);
}

static void advise_on_user_lock(struct advice *advice, const struct finding *finding,
				const struct lock_advice *known)
{
	bool is_librarys = known && (known->locks || known->taken_by || known->within);

	if (!known || !known->remedy) {
		if (!advise_on_library_call(advice, finding))
			advise_on_cause(advice, finding);
		return;
	}
	if (causes[finding->cause].is_urgent && !(is_librarys && holder_sleeps(finding)))
		advise_on_cause(advice, finding);
	advise(advice, "%s", known->remedy);
}

static void advise_on_kernel_lock(struct advice *advice, const struct finding *finding,
				  const struct lock_advice *known)
{
	bool is_of_lock = known && known->remedy, is_of_holder = is_of_lock && known->held_in;
	bool is_urgent = causes[finding->cause].is_urgent;
	bool blames_outsider = false;

	if (is_urgent && finding->cause != CAUSE_SLEEPING)
		advise(advice, "%s", causes[finding->cause].remedy);
	if (!is_of_holder && (finding->outsider || !is_of_lock || is_urgent))
		blames_outsider = advise_on_kernel_call(advice, finding) && finding->outsider;
	if (!*advice->remedy && !is_of_holder && (!is_of_lock || is_urgent))
		advise_on_cause(advice, finding);
	if (is_of_lock && (!blames_outsider || known->suits_victims))
		advise(advice, "%s", known->remedy);
}

/* Such a lock is held by a transaction, so what its thread does meanwhile is no cause. */
static struct advice advice_for_transaction(const struct finding *finding,
					    const struct lock_advice *known)
{
	struct advice advice = { .cause = known->text, .query = known->query };

	if (finding->cause == CAUSE_HUNG && finding->hang.goes_on)
		advise(&advice,
		       "Find the blocking session with that query, and commit or end its transaction.");
	else
		advise(&advice, "%s", known->remedy);
	return advice;
}

/* Advice on reducing contention is of no use for a lock that is never released. */
static struct advice advice_for_hang(const struct finding *finding)
{
	struct advice advice = { .cause = causes[CAUSE_HUNG].text };

	if (finding->hang.goes_on) {
		advise_on_cause(&advice, finding);
		return advice;
	}
	advice.cause = "A hang, which has ended: the lock was held for most of the trace.";
	advise(&advice,
	       "Find out what kept its holder for so long, and move that out of the lock.");
	return advice;
}

struct advice advice_for(const struct finding *finding)
{
	struct advice advice = { .cause = causes[finding->cause].text };
	bool is_user = wait_kind_is_user(finding->subject.type);
	/* Separate tables, since a program's mutex may have a kernel lock's name, such as file_lock. */
	const struct lock_advice *known =
		is_user ? runtimes_find_advice(fits, finding) : kernel_find_advice(fits, finding);

	if (known && known->query && finding->cause != CAUSE_DEADLOCK)
		return advice_for_transaction(finding, known);
	if (finding->cause == CAUSE_HUNG)
		return advice_for_hang(finding);
	if (finding->cause == CAUSE_LONG_HOLDER && finding->fibers)
		advice.cause = "Its holder computes with the lock held.";
	else if (finding->cause == CAUSE_LONG_HOLDER && finding->hold < LONG_HOLD)
		advice.cause =
			"Its waiters do not get a turn: other threads do most of the holding.";
	if (known) {
		advice.lock = known->text;
		advice.is_inferred = known->is_inferred;
	}
	if (is_user)
		advise_on_user_lock(&advice, finding, known);
	else
		advise_on_kernel_lock(&advice, finding, known);
	return advice;
}

const char *cause_name(enum cause cause)
{
	return causes[cause].name;
}
