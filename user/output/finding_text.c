// SPDX-License-Identifier: BSD-2-Clause
#include "output/finding_text.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "analysis/advice.h"
#include "base/units.h"
#include "profile/user_caller.h"
#include "runtimes/runtimes.h"

#define LEAST_GAIN 1.05
#define MOST_GAIN  100

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.:@+-"

/* The class's name, unless one lock has most of the waiting. */
static const char *lock_name(const struct finding *finding)
{
	const struct lock *lock = finding->subject.lock;

	if (!lock)
		return NULL;
	return finding->is_one_lock || !lock->class ? lock->name : lock->class->name;
}

static void write_lock(FILE *out, const struct finding *finding)
{
	const struct frame *caller = subject_caller(&finding->subject);
	const struct lock *lock = finding->subject.lock;
	char label[LABEL_SIZE], time[TIME_TEXT_SIZE];

	if (lock_name(finding))
		fputs(lock_name(finding), out);
	else if (finding->subject.type)
		fprintf(out, "an unnamed %s", wait_kind_family_name(finding->subject.type));
	else
		fputs("an unnamed lock", out);
	if (lock && finding->is_one_lock && lock->instance)
		fprintf(out, " of %s", lock->path ?: instance_label(lock, label));
	/* An object that a collector has moved can have had several. */
	else if (!finding->is_one_lock && finding->nr_locks > 1 && finding->nr_processes <= 1 &&
		 caller && frame_is_method(caller))
		fprintf(out, ", at %zu addresses", finding->nr_locks);
	else if (!finding->is_one_lock && finding->nr_locks > 1)
		fprintf(out, ", %zu of them", finding->nr_locks);
	if (finding->is_stall)
		fputs(", during the stall", out);
	else if (finding->nr_waits)
		fprintf(out, ", %" PRIu64 " wait%s, p99 %s", finding->nr_waits,
			finding->nr_waits == 1 ? "" : "s", format_time_short(time, finding->p99));
	if (finding->estimated * 100 >= finding->time && finding->time)
		fprintf(out, ", %" PRIu64 "%% estimated",
			scale(finding->estimated, 100, finding->time));
	if (finding->sampled * 10 >= finding->time)
		fprintf(out, ", %" PRIu64 "%% of it sampled spinning",
			scale(finding->sampled, 100, finding->time ?: 1));
}

static void write_waiters(FILE *out, const struct finding *finding)
{
	const struct task *process = finding->waiters->process;
	size_t nr = 1;

	if (!process)
		return;
	if (finding->fibers)
		fprintf(out, "on average %.*f %s of ", finding->mean_waiters < 10,
			finding->mean_waiters, finding->fibers);
	else if (finding->nr_threads && finding->nr_processes == 1)
		fprintf(out, "%zu thread%s of ", finding->nr_threads,
			finding->nr_threads == 1 ? "" : "s");
	/* A database's own views list its sessions by pid. */
	while (advice_for(finding).query && nr < MIN(finding->nr_processes, MAX_NAMED_WAITERS) &&
	       finding->waiters[nr].process->comm == process->comm)
		nr++;
	fprintf(out, "%s (pid%s %d", process->comm, nr > 1 ? "s" : "", process->pid);
	for (size_t i = 1; i < nr; i++)
		fprintf(out, ", %d", finding->waiters[i].process->pid);
	fputc(')', out);
	if (finding->is_among_services && finding->waiters->service != process->comm)
		fprintf(out, " in %s", finding->waiters->service);
	if (finding->nr_processes > nr)
		fprintf(out, " and %zu more process%s", finding->nr_processes - nr,
			finding->nr_processes == nr + 1 ? "" : "es");
}

void write_own_place(FILE *out, const struct stack *stack)
{
	const struct own_place place = find_own_place(stack);
	const struct frame *frame = stack->frames[place.frame];
	char label[LABEL_SIZE];

	if (place.line)
		fprintf(out, "%s (%s:%d)", place.line->function, basename(place.line->file),
			place.line->line);
	else
		fputs(frame->function ?: frame_label(frame, label), out);
}

/* As in "ext4_buffered_write_iter, from pwrite64 in do_io (engine.c:212)". */
static void write_place(FILE *out, const struct stack *stack)
{
	const struct frame *caller = stack_caller(stack);
	const char *call = find_own_call(stack);

	if (stack->user_caller && !frame_is_user(caller))
		fprintf(out, "%s, from ", caller->function ?: "the kernel");
	if (call)
		fprintf(out, "%s in ", call);
	write_own_place(out, stack);
}

/* A process's first thread has the process's id. */
static void write_holder(FILE *out, const struct holder *holder)
{
	if (task_is_fibers(holder->thread))
		fprintf(out, "one of the %s, by inference", holder->thread->comm);
	else if (holder->thread->id == holder->process->id)
		fprintf(out, "%s (pid %d)", holder->named->comm, holder->thread->pid);
	else
		fprintf(out, "%s (tid %d of pid %d)", holder->named->comm, holder->thread->pid,
			holder->process->pid);
}

static void write_purpose(FILE *out, const struct stack *sleep)
{
	const char *purpose = NULL;

	for (uint32_t i = 0; !purpose && i < sleep->nr; i++)
		purpose = runtimes_purpose_of(sleep->frames[i]->function);
	if (purpose)
		fprintf(out, " and waiting for %s", purpose);
}

/*
 * Threads that take turns at a lock mostly hold it where they wait for it. An interpreter's own lock, which
 * has no address, is held by all of a script's code.
 */
static bool site_is_telling(const struct finding *finding)
{
	if (!finding->site || (finding->sleep && !finding->fibers))
		return false;
	return !finding->holders_are_waiters ||
	       (finding->subject.lock && !finding->subject.lock->address &&
		frame_is_method(stack_caller(finding->site->site)));
}

static void write_holders(FILE *out, const struct finding *finding)
{
	const struct holder *first = finding->holders->holder;
	const char *service = first ? cgroup_service(first->cgroup) : NULL;
	char time[TIME_TEXT_SIZE];

	if (!first)
		return;
	if (!finding->holders_are_waiters)
		write_holder(out, first);
	else if (finding->nr_holders == finding->nr_threads)
		fprintf(out, "the same %zu threads", finding->nr_holders);
	else
		fprintf(out, "%zu threads that take turns", finding->nr_holders);
	if (!finding->holders_are_waiters && service && service != finding->waiters->service)
		fprintf(out, " of %s", service);
	if (!finding->holders_are_waiters && finding->holders->percent < 90)
		fprintf(out, " for %.0f%% of the waiting, and %zu more", finding->holders->percent,
			finding->nr_holders - 1);
	if (finding->state)
		fprintf(out, ", %s", state_name(finding->state));
	if (finding->sleep) {
		write_purpose(out, finding->sleep);
		fputs(" in ", out);
		write_place(out, finding->sleep);
	}
	if (finding->hold && (finding->is_stall || finding->hang.threads))
		fprintf(out, ", for %s", format_time_short(time, finding->hold));
	else if (finding->hold)
		fprintf(out, "; a contended hold averages %s",
			format_time_short(time, finding->hold));
	if (site_is_telling(finding)) {
		fprintf(out, "; %s in ", site_kind_name(finding->site->site_kind));
		write_place(out, finding->site->site);
	}
}

static void write_cause(FILE *out, const struct finding *finding)
{
	const struct advice advice = advice_for(finding);

	fputs(advice.cause, out);
	if (finding->queued_writer)
		fprintf(out, " The writer is %s (tid %d).", finding->queued_writer->comm,
			finding->queued_writer->pid);
	if (finding->idling == MAY_BE_IDLE &&
	    !wait_kind_has(finding->subject.type, WAIT_MAY_BE_FOR_WORK))
		fputs(" It waits for input there, so this may be waiting for work.", out);
	if (advice.lock)
		fprintf(out, " %s", advice.lock);
	if (finding->outer && finding->outer->name)
		fprintf(out, " Its waiter holds %s, for which others wait.", finding->outer->name);
}

/* An estimate does not bear more than two digits, and a ceiling is rounded up. */
static void write_factor(FILE *out, double factor)
{
	if (factor > MOST_GAIN)
		fprintf(out, "more than %d times", MOST_GAIN);
	else if (factor > 9.9)
		fprintf(out, "up to %.0f times", ceil(factor));
	else
		fprintf(out, "up to %.1f times", ceil(10 * factor - 0.1) / 10);
}

static void write_limit(FILE *out, const struct gain *gain)
{
	if (gain->limit == LIMIT_CPU && gain->is_confined)
		fputs("the CPU quota or affinity is the limit.", out);
	else if (gain->limit == LIMIT_CPU)
		fputs("the CPUs are full, unless the fix also saves work.", out);
	else if (gain->limit == LIMIT_LOCK)
		fprintf(out, "%s is the limit.", gain->next->name ?: "another lock");
	else
		fputs("the threads' other work is the limit.", out);
}

static void write_gain(FILE *out, const struct gain *gain)
{
	char mean[TIME_TEXT_SIZE], longest[TIME_TEXT_SIZE];

	if (!gain->at_most) {
		fputs("The load is light, so only latency would improve", out);
		if (gain->mean_wait)
			fprintf(out, ": by %s a wait, and by up to %s",
				format_time_short(mean, gain->mean_wait),
				format_time_short(longest, gain->longest_wait));
		fputc('.', out);
		return;
	}
	if (gain->at_most < LEAST_GAIN) {
		fputs("Removing this waiting would hardly raise the throughput: ", out);
		write_limit(out, gain);
		return;
	}
	fputs("Removing this waiting could give ", out);
	write_factor(out, gain->at_most);
	fputs(" the throughput", out);
	if (gain->limit == LIMIT_DEMAND) {
		fputs(", if faster answers bring more work. Otherwise only latency would improve.",
		      out);
	} else if (gain->limit == LIMIT_HOLDER_SLEEP) {
		fputs(", if what its holders sleep for can keep up.", out);
	} else {
		fputs("; then ", out);
		write_limit(out, gain);
	}
}

static void write_command(FILE *out, const struct finding *finding,
			  const struct report_options *options)
{
	const struct target_text *target = &options->target;
	const char *name = finding->cause == CAUSE_DEADLOCK ? NULL : lock_name(finding);
	enum wait_kind type = finding->subject.type;

	fprintf(out, "lockstat %s", target->options ?: "");
	if (name && !strchr(name, '\''))
		fprintf(out, name[strspn(name, SHELL_SAFE)] ? "-L '%s' " : "-L %s ", name);
	if (target->is_file && !finding->has_stacks) {
		fputs("--by caller", out);
		return;
	}
	if (target->is_file)
		fputs(finding->nr_holders ? "-ov" : "-v", out);
	/* Inferred locks and restarted calls are found only in a trace with a budget. */
	else if (type == WAIT_USER_SPINLOCK || type == WAIT_USER_RESOURCE)
		fputs("--budget -uov", out);
	else if (wait_kind_is_user(type))
		fputs("-uov", out);
	else
		fputs(wait_kind_group(type) == GROUP_OTHER ? "-wUov" : "-Uov", out);
	if (target->command)
		fprintf(out, " %s", target->command);
}

char *finding_text(const struct finding *finding, enum finding_line line,
		   const struct report_options *options)
{
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	if (line == LINE_LOCK)
		write_lock(out, finding);
	else if (line == LINE_WAITERS)
		write_waiters(out, finding);
	else if (line == LINE_TAKEN_IN && finding->subject.stack)
		write_place(out, finding->subject.stack);
	else if (line == LINE_HELD_BY)
		write_holders(out, finding);
	else if (line == LINE_CAUSE)
		write_cause(out, finding);
	else if (line == LINE_QUERY)
		fputs(advice_for(finding).query ?: "", out);
	else if (line == LINE_ADVICE)
		fputs(advice_for(finding).remedy, out);
	else if (line == LINE_GAIN && finding->gain.limit)
		write_gain(out, &finding->gain);
	else if (line == LINE_COMMAND)
		write_command(out, finding, options);
	fclose(out);
	return must(text);
}

char *service_text(const struct service *service)
{
	const struct finding *worst = &service->worst;
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	fprintf(out, "%s: ", service->name);
	if (service->level != LEVEL_MAJOR)
		fputs("cannot tell whether locks are the problem", out);
	else if (worst->cause == CAUSE_DEADLOCK)
		fputs("a deadlock", out);
	else if (finding_is_hang(worst) || worst->is_stall)
		fputs(worst->is_stall ? "a stall" : "a hang", out);
	else
		fprintf(out, "locks took %.0f%% of its time%s", service->lock_percent,
			worst->idling == MAY_BE_IDLE ? ", unless that was waiting for work" : "");
	if (lock_name(worst))
		fprintf(out, "; see %s", lock_name(worst));
	fputc('.', out);
	fclose(out);
	return must(text);
}

const char *finding_line_title(enum finding_line line)
{
	static const char *const titles[] = { "lock", "waiters", "taken in", "held by", "cause",
					      "sql",  "try",	 "gain",     "more" };

	return titles[line];
}
