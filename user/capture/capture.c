// SPDX-License-Identifier: BSD-2-Clause
#include "capture/capture.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/utsname.h>

#include "base/units.h"
#include "capture/blocked.h"
#include "capture/harvest.h"
#include "capture/open_waits.h"
#include "capture/sampling.h"
#include "capture/settings.h"
#include "capture/slow_waits.h"
#include "capture/spinlocks.h"

#define JOURNAL_INTERVAL (10 * NS_PER_MS)

struct capture {
	struct kernel *kernel;
	struct hooks *hooks;
	struct naming naming;
	struct row **rows; /* by the hooks' id; NULL until it has had a wait */
	struct suspects *suspects;
	struct sampling *sampling; /* NULL if it is off */
	struct holders *holders;   /* likewise */
	uint32_t sample_hz;
	struct utsname system;
	struct run run;
	uint64_t start, waits;
	struct hook_usage usage_before[NR_HOOKS];
};

/* The hooks know tasks by their ids in the initial pid namespace, and the user may not. */
static int select_task(struct targets *targets, const struct survey *survey, uint64_t pid,
		       bool whole_process)
{
	for (size_t i = 0; i < survey->nr; i++) {
		const struct task_survey *task = &survey->items[i];
		uint32_t id = whole_process ? task->process.id : task->thread.id;
		__u64 *bits = whole_process ? targets->processes : targets->threads;

		if (task->thread.pid == (int64_t)pid) {
			__atomic_fetch_or(&bits[id / 64], 1ULL << id % 64, __ATOMIC_RELAXED);
			return 0;
		}
	}
	if (!kill((pid_t)pid, 0) || errno == EPERM)
		return fail(-EPERM,
			    "this kernel hides task %" PRIu64
			    " from BPF programs. Choose another target",
			    pid);
	return fail(-ESRCH, "there is no %s %" PRIu64 ". Look its id up with ps -eL",
		    whole_process ? "process" : "thread", pid);
}

static int select_tasks(struct hooks *hooks, const struct capture_config *config)
{
	struct survey survey;
	int err;

	if (!hooks->targets)
		return 0;
	err = hooks_survey(hooks, false, &survey);
	vec_for_each(pid, &config->pids)
		err = err ?: select_task(hooks->targets, &survey, *pid, true);
	vec_for_each(tid, &config->tids)
		err = err ?: select_task(hooks->targets, &survey, *tid, false);
	free(survey.items);
	return err;
}

static void note_limits(struct capture *capture)
{
	const struct symtab *table = symbols_table(capture->naming.symbols);
	const struct spinlock_info *spinlocks =
		spinlock_info(spinlock_flavour(capture->kernel, table));
	struct profile *profile = capture->naming.profile;

	if (spinlocks->may_hide_all)
		profile_note(profile, NOTE_LIMIT, "%s", spinlocks->unseen);
	if ((profile->keys & LOCK_KEYS) && !capture->hooks->control->pages.origin)
		profile_note(
			profile, NOTE_LIMIT,
			"this kernel's pages could not be found, so locks in slab objects have no names");
	if (capture->sample_hz && !capture->hooks->settings.sample_spinning)
		profile_note(profile, NOTE_HINT,
			     "untraced spinning is not sampled with -L or --min-wait");
	if (!table->symbols.nr)
		profile_note(
			profile, NOTE_LIMIT,
			"without kernel symbols, untraced spinning and tasks that were blocked before tracing cannot be found");
	if (!capture->hooks->settings.kernel.hardirq_shift)
		profile_note(
			profile, NOTE_LIMIT,
			"this kernel's preempt count cannot be read: softirqs show as [irq], and waits in an interrupt of user space are charged to its task");
}

static enum hooks_build best_build(const struct kernel *kernel, const struct capture_debug *debug)
{
	if (!kernel->has_rdonly_cast || debug->no_direct_reads)
		return HOOKS_PLAIN;
	return kernel->has_get_kmem_cache && !debug->no_slab_kfunc ? HOOKS_SLAB : HOOKS_DIRECT;
}

static int set_up(struct capture *capture, const struct capture_config *config)
{
	struct naming *naming = &capture->naming;
	struct kernel *kernel = capture->kernel;
	struct settings settings;
	int err;

	if (config->cgroups.nr ||
	    (config->keys & (KEY_BIT(KEY_CGROUP) | KEY_BIT(KEY_HOLDER_CGROUP)))) {
		naming->cgroups = cgroups_new(kernel->btf);
		if (!naming->cgroups)
			return -ENOENT;
	}
	err = settings_fill(&settings, config, kernel, naming->cgroups);
	if (err)
		return err;
	/* libbpf is about to read a copy of its own. */
	kernel_drop_types(kernel);
	capture->hooks = hooks_new(kernel, &settings, best_build(kernel, &config->debug));
	if (!capture->hooks)
		return -EINVAL;
	capture->rows = xcalloc(hooks_nr_rows(capture->hooks), sizeof(void *));
	naming->hooks = capture->hooks;
	naming->profile->slowest.limit = config->nr_slowest;
	if (settings.holders.nr_entries)
		capture->holders = holders_new(capture->hooks, naming);
	return select_tasks(capture->hooks, config);
}

struct capture *capture_new(const struct capture_config *config, struct kernel *kernel)
{
	struct capture *capture = xcalloc(1, sizeof(*capture));

	capture->kernel = kernel;
	capture->sample_hz = config->spin_sample_hz;
	uname(&capture->system);
	capture->run = (struct run){ capture->system.nodename, capture->system.release,
				     kernel->identity.build_id.text, config->command_line,
				     .min_wait = config->min_wait };
	capture->naming = (struct naming){
		.profile = profile_new(config->keys | ALWAYS_KEYS),
		.host = capture->system.nodename,
		.shape = { config->max_stack, config->stack_skip >= 0 },
	};
	if (set_up(capture, config)) {
		capture_free(capture);
		return NULL;
	}
	return capture;
}

void capture_free(struct capture *capture)
{
	if (!capture)
		return;
	for (uint32_t id = 0; capture->rows && id < hooks_nr_rows(capture->hooks); id++) {
		if (capture->rows[id])
			stats_free(&capture->rows[id]->stats);
		free(capture->rows[id]);
	}
	free(capture->rows);
	holders_free(capture->holders);
	sampling_free(capture->sampling);
	suspects_free(capture->suspects);
	hooks_free(capture->hooks);
	cgroups_free(capture->naming.cgroups);
	profile_free(capture->naming.profile);
	naming_free(&capture->naming);
	free(capture);
}

int capture_start(struct capture *capture, struct symbols *symbols, struct lock_namer *namer)
{
	struct survey survey;
	int err;

	capture->naming.symbols = symbols;
	control_set_plumbing(capture->hooks->control, symbols_table(symbols));
	capture->naming.locks = namer;
	if (namer)
		lock_namer_brief(namer, capture->hooks->control);
	note_limits(capture);
	if (capture->hooks->settings.sample_spinning)
		capture->sampling = sampling_new(capture->hooks, symbols_table(symbols),
						 capture->sample_hz, capture->naming.profile);
	for (int hook = 0; hook < NR_HOOKS; hook++)
		capture->usage_before[hook] = hooks_usage(capture->hooks, hook);
	capture->run.start = realtime_ns();
	capture->start = kernel_now(capture->kernel);
	hooks_set_phase(capture->hooks, PHASE_ON);

	err = hooks_survey(capture->hooks, true, &survey);
	capture->suspects =
		suspects_new(capture->kernel, &capture->naming, &survey, capture->start);
	free(survey.items);
	return err;
}

/* Rows are named when they are first seen, while their modules and cgroups are still there. */
static struct stats *row_stats(void *context, uint32_t id)
{
	struct capture *capture = context;

	if (!capture->rows[id]) {
		capture->rows[id] = xcalloc(1, sizeof(struct row));
		capture->rows[id]->subject = name_row(&capture->naming, id);
	}
	return &capture->rows[id]->stats;
}

static void empty_bank(struct capture *capture)
{
	uint32_t bank = harvest_switch_banks(capture->hooks);

	capture->waits += harvest(capture->hooks, bank, row_stats, capture);
	slow_waits_take(capture->hooks, bank, &capture->naming);
}

uint64_t capture_poll(struct capture *capture)
{
	naming_expire(&capture->naming);
	empty_bank(capture);
	return capture->waits;
}

uint64_t capture_keep_up(struct capture *capture)
{
	if (!capture->holders)
		return NS_PER_SEC;
	holders_poll(capture->holders, kernel_now(capture->kernel));
	return JOURNAL_INTERVAL;
}

static struct hook_usage usage_since_start(const struct capture *capture, enum hook hook)
{
	struct hook_usage now = hooks_usage(capture->hooks, hook),
			  then = capture->usage_before[hook];

	return (struct hook_usage){ now.recursion_misses - then.recursion_misses,
				    now.runs - then.runs, now.run_time - then.run_time };
}

static void add_counters(const struct capture *capture, struct profile *profile)
{
	struct hook_usage begin = usage_since_start(capture, HOOK_BEGIN);
	struct hook_usage end = usage_since_start(capture, HOOK_END);
	const struct hooks *hooks = capture->hooks;

	profile->failures[FAILURE_TASK] += hooks_counter(hooks, COUNT_NO_TASK);
	profile->failures[FAILURE_TIME] += hooks_counter(hooks, COUNT_BAD_TIME);
	profile->failures[FAILURE_CONTENDED] += hooks_counter(hooks, COUNT_LOST_END);
	profile->failures[FAILURE_ACQUIRED] += hooks_counter(hooks, COUNT_LOST_BEGIN);
	profile->remarks[REMARK_EARLY] += hooks_counter(hooks, COUNT_EARLY);
	profile->remarks[REMARK_SHORT] += hooks_counter(hooks, COUNT_SHORT);
	profile->remarks[REMARK_NO_HISTOGRAM] += hooks_counter(hooks, COUNT_NO_CELL);
	profile->remarks[REMARK_SKIPPED_BEGIN] += begin.recursion_misses;
	profile->remarks[REMARK_SKIPPED_END] += end.recursion_misses;
	profile->remarks[REMARK_CACHE_MISMATCH] += hooks_counter(hooks, COUNT_CACHE_MISMATCHES);
	profile->remarks[REMARK_LOST_SAMPLES] += hooks_counter(hooks, COUNT_NO_SAMPLE_SLOT);
	profile->costs[COST_WAITS] = hooks_counter(hooks, COUNT_ENDS);
	profile->costs[COST_CACHE_HITS] = hooks_counter(hooks, COUNT_CACHE_HITS);
	profile->costs[COST_CACHE_MISSES] = hooks_counter(hooks, COUNT_CACHE_MISSES);
	profile->costs[COST_CACHE_CHECKS] = hooks_counter(hooks, COUNT_CACHE_CHECKS);
	profile->costs[COST_BPF_TIME] = begin.run_time + end.run_time;
	profile->costs[COST_TIMED_WAITS] = end.runs;
}

static void add_rows(struct capture *capture)
{
	for (uint32_t id = 0; id < hooks_nr_rows(capture->hooks); id++) {
		struct row *row = capture->rows[id];

		if (row && capture->holders)
			holders_add_row(capture->holders, id, row);
		if (row)
			profile_add(capture->naming.profile, &row->subject, &row->stats);
	}
}

struct profile *capture_finish(struct capture *capture)
{
	struct profile *profile = capture->naming.profile;
	struct open_waits *open;
	struct survey survey;
	uint64_t end;

	hooks_set_phase(capture->hooks, PHASE_CLOSING);
	profile->duration = kernel_now(capture->kernel) - capture->start;
	if (hooks_survey(capture->hooks, true, &survey))
		return NULL;
	open = open_waits_check(capture->kernel, &capture->naming, &survey);
	hooks_set_phase(capture->hooks, PHASE_OFF);
	end = kernel_now(capture->kernel);
	add_counters(capture, profile);

	/* A hook that was already running may add to either bank. */
	capture_poll(capture);
	empty_bank(capture);
	if (capture->holders)
		holders_stop(capture->holders, end);
	add_rows(capture);
	open_waits_report(open, &capture->naming, capture->holders, end);
	if (capture->holders)
		holders_finish(capture->holders);
	vec_for_each(slow, &profile->slowest) {
		slow->start += capture->run.start - capture->start;
		slow->is_dated = true;
	}
	capture->run.duration = profile->duration;
	profile_add_run(profile, &capture->run);
	suspects_report(capture->suspects, capture->kernel, &capture->naming, &survey);
	free(survey.items);
	if (capture->sampling)
		sampling_report(capture->sampling, &capture->naming);
	profile_name_locks(profile);

	capture->naming.profile = NULL;
	return profile;
}
