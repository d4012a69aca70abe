// SPDX-License-Identifier: BSD-2-Clause
#include "output/metrics.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

/*
 * A series is never dropped, so slots beyond FREE_SERIES are reserved for locks that were waited
 * for at least WORTH_A_SERIES in one result.
 */
#define FREE_SERIES    100
#define MAX_SERIES     250
#define WORTH_A_SERIES NS_PER_MS

/* The exported bounds: the powers of 4 from 256 ns to 17 s. Each is one of our bucket bounds. */
#define FIRST_BOUND_LOG2 8
#define LAST_BOUND_LOG2	 34

#define MAX_LABEL 256
#define OTHER	  "other"

struct series {
	const char *labels;
	struct stats stats;
	uint64_t nr_open, open;
};

struct metrics {
	vec(struct series) series;
	struct map indexes;
	struct arena arena;
	const char *kernel;
	uint64_t sampled[NR_LOCK_TYPES];
	uint64_t failures[NR_FAILURES], diagnostics[NR_DIAGNOSTICS];
	uint64_t duration, nr_blocked;
	bool has_sleeps, has_budget;
	uint64_t budget[NR_BUDGET_VALUES];
	uint64_t nr_deadlocked, futex_sleeps, kernel_sleeps;
	const struct stall_counts *stalls; /* NULL without a flight recorder */
};

struct metrics *metrics_new(void)
{
	return xcalloc(1, sizeof(struct metrics));
}

void metrics_free(struct metrics *metrics)
{
	if (!metrics)
		return;
	vec_for_each(series, &metrics->series)
		stats_free(&series->stats);
	vec_free(&metrics->series);
	map_free(&metrics->indexes);
	arena_free(&metrics->arena);
	free(metrics);
}

void metrics_show_stalls(struct metrics *metrics, const struct stall_counts *counts)
{
	metrics->stalls = counts;
}

/* After text_escape() only backslashes are left to be escaped again. */
static const char *quoted(char buffer[2 * MAX_LABEL], const char *raw)
{
	char text[MAX_LABEL], *end = buffer;

	for (const char *at = text_escape(text, sizeof(text), raw, "\""); *at; at++) {
		if (*at == '\\')
			*end++ = '\\';
		*end++ = *at;
	}
	*end = '\0';
	return buffer;
}

/* A label in brackets is a placeholder, not a name, and may contain an id. */
static const char *label_of(enum key key, const struct subject *subject, char buffer[2 * MAX_LABEL])
{
	char text[LABEL_SIZE];
	const char *label = key_label(key, subject, text);

	if (KEY_BIT(key) & CGROUP_KEYS && starts_with(label, "[no "))
		return "";
	return quoted(buffer, *label == '[' ? OTHER : label);
}

static struct series *find_series(struct metrics *metrics, const struct result *result,
				  const struct row *row, bool as_other)
{
	char labels[MAX_KEYS * 2 * MAX_LABEL], class[2 * MAX_LABEL], type[2 * MAX_LABEL],
		value[2 * MAX_LABEL];
	const struct subject *subject = &row->subject;
	size_t size = sprintf(labels, "class=\"%s\",type=\"%s\"",
			      as_other ? OTHER : label_of(KEY_CLASS, subject, class),
			      label_of(KEY_TYPE, subject, type));
	size_t room =
		row->stats.total + row->stats.open < WORTH_A_SERIES ? FREE_SERIES : MAX_SERIES;
	size_t index;

	for_each_key_in(key, result->by.bits & METRICS_OPTIONAL_KEYS)
		size += sprintf(labels + size, ",%s=\"%s\"",
				key_info(key)->columns->machine_name ?: key_title(key),
				as_other ? OTHER : label_of(key, subject, value));
	index = (size_t)map_get(&metrics->indexes, labels, size);
	if (index)
		return &metrics->series.items[index - 1];
	if (metrics->series.nr >= room && !as_other)
		return find_series(metrics, result, row, true);
	vec_push(&metrics->series,
		 (struct series){ .labels = arena_strdup(&metrics->arena, labels) });
	*map_at(&metrics->indexes, labels, size) = (void *)metrics->series.nr;
	return &metrics->series.items[metrics->series.nr - 1];
}

void metrics_add(struct metrics *metrics, const struct result *result)
{
	const struct profile *profile = result->profile;
	char buffer[2 * MAX_LABEL];

	vec_for_each(series, &metrics->series)
		series->nr_open = series->open = 0;
	vec_for_each(row, &result->rows) {
		struct series *series = find_series(metrics, result, row, false);

		stats_merge(&series->stats, &row->stats);
		/* Once tracing stops, unfinished waits count with the finished ones. */
		if (row->stats.open)
			series->nr_open += row->stats.unfinished;
		series->open += row->stats.open;
	}
	vec_for_each(spin, &result->spins)
		metrics->sampled[spin->subject.type] += spin->stats.total;
	for (int i = 0; i < NR_FAILURES; i++)
		metrics->failures[i] += profile->failures[i];
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		metrics->diagnostics[i] += profile->diagnostics[i];
	metrics->duration += profile->duration;
	metrics->has_sleeps = profile->has_user_locks || profile->has_other_waits;
	metrics->has_budget = profile->budget.is_kept;
	metrics->budget[BUDGET_THREADS] = 0;
	for (int i = 0; i < NR_BUDGET_VALUES; i++)
		metrics->budget[i] += result->budget.all.values[i];
	metrics->nr_deadlocked = result->deadlocks.nr;
	metrics->futex_sleeps += result->futex_sleeps.time;
	metrics->kernel_sleeps += result->kernel_sleeps.time;
	metrics->nr_blocked = 0;
	vec_for_each(blocked, &result->blocked)
		metrics->nr_blocked += blocked->stats.unfinished;
	if (!metrics->kernel)
		metrics->kernel = arena_strdup(&metrics->arena,
					       quoted(buffer, profile->runs.items[0].kernel));
}

static void write_family(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP lockstat_%s %s\n# TYPE lockstat_%s %s\n", name, help, name, type);
}

#define SECONDS	       "%llu.%09llu"
#define IN_SECONDS(ns) (ns) / NS_PER_SEC, (ns) % NS_PER_SEC

static void write_histogram_of(FILE *out, const struct series *series)
{
	const struct histogram *histogram = &series->stats.histogram;
	uint64_t below = 0;
	unsigned int i = 0;

	for (int log2 = FIRST_BOUND_LOG2; log2 <= LAST_BOUND_LOG2; log2 += 2) {
		for (; i < histogram->nr && bucket_start(histogram->first + i) < 1ULL << log2; i++)
			below += histogram->counts[i];
		fprintf(out, "lockstat_wait_seconds_bucket{%s,le=\"%.12g\"} %" PRIu64 "\n",
			series->labels, (double)(1ULL << log2) / NS_PER_SEC, below);
	}
	fprintf(out, "lockstat_wait_seconds_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", series->labels,
		series->stats.count);
	fprintf(out, "lockstat_wait_seconds_sum{%s} " SECONDS "\n", series->labels,
		IN_SECONDS(series->stats.total));
	fprintf(out, "lockstat_wait_seconds_count{%s} %" PRIu64 "\n", series->labels,
		series->stats.count);
}

static void write_waits(FILE *out, const struct metrics *metrics)
{
	write_family(out, "wait_seconds", "histogram", "Waits for locks, counted as they end.");
	vec_for_each(series, &metrics->series)
		write_histogram_of(out, series);
	write_family(out, "spin_seconds_total", "counter",
		     "The part of those waits that was spent on a CPU.");
	vec_for_each(series, &metrics->series)
		fprintf(out, "lockstat_spin_seconds_total{%s} " SECONDS "\n", series->labels,
			IN_SECONDS(series->stats.spin));
	write_family(out, "estimated_seconds_total", "counter",
		     "The part of those waits that is estimated from a sample.");
	vec_for_each(series, &metrics->series)
		if (series->stats.estimated)
			fprintf(out, "lockstat_estimated_seconds_total{%s} " SECONDS "\n",
				series->labels, IN_SECONDS(series->stats.estimated));
	write_family(out, "open_waits", "gauge", "Waits that have not ended.");
	vec_for_each(series, &metrics->series)
		fprintf(out, "lockstat_open_waits{%s} %" PRIu64 "\n", series->labels,
			series->nr_open);
	write_family(out, "open_wait_seconds", "gauge",
		     "How long those have lasted so far, added up.");
	vec_for_each(series, &metrics->series)
		fprintf(out, "lockstat_open_wait_seconds{%s} " SECONDS "\n", series->labels,
			IN_SECONDS(series->open));
}

static void write_sleeps(FILE *out, const struct metrics *metrics)
{
	write_family(out, "deadlocked_threads", "gauge",
		     "Threads in a cycle of waits for user locks and file locks.");
	fprintf(out, "lockstat_deadlocked_threads %" PRIu64 "\n", metrics->nr_deadlocked);
	write_family(
		out, "unclassified_sleep_seconds_total", "counter",
		"Sleeps on a futex that may be locks or idling, and uninterruptible ones of no known kind.");
	fprintf(out, "lockstat_unclassified_sleep_seconds_total{place=\"futex\"} " SECONDS "\n",
		IN_SECONDS(metrics->futex_sleeps));
	fprintf(out, "lockstat_unclassified_sleep_seconds_total{place=\"kernel\"} " SECONDS "\n",
		IN_SECONDS(metrics->kernel_sleeps));
}

static void write_budget(FILE *out, const struct metrics *metrics)
{
	write_family(out, "thread_seconds_total", "counter",
		     "Where the traced threads' time went.");
	for (int i = 0; i < NR_BUDGET_PARTS; i++)
		fprintf(out, "lockstat_thread_seconds_total{part=\"%s\"} " SECONDS "\n",
			budget_name(i), IN_SECONDS(metrics->budget[i]));
	write_family(out, "unseen_seconds_total", "counter",
		     "So much of the idle time may have been waiting for locks.");
	fprintf(out, "lockstat_unseen_seconds_total " SECONDS "\n",
		IN_SECONDS(metrics->budget[BUDGET_UNSEEN]));
	write_family(out, "throttled_seconds_total", "counter",
		     "At most so much of the runnable time was throttling by a cgroup.");
	fprintf(out, "lockstat_throttled_seconds_total " SECONDS "\n",
		IN_SECONDS(metrics->budget[BUDGET_THROTTLED]));
	write_family(out, "threads", "gauge", "The traced threads of the last interval.");
	fprintf(out, "lockstat_threads %" PRIu64 "\n", metrics->budget[BUDGET_THREADS]);
}

static void write_stalls(FILE *out, const struct stall_counts *counts)
{
	write_family(
		out, "stalls_total", "counter",
		"Stalls that triggered the flight recorder, by whether their profile was saved.");
	fprintf(out, "lockstat_stalls_total{saved=\"true\"} %" PRIuFAST64 "\n",
		atomic_load(&counts->saved));
	fprintf(out, "lockstat_stalls_total{saved=\"false\"} %" PRIuFAST64 "\n",
		atomic_load(&counts->unsaved));
}

void metrics_write(FILE *out, const struct metrics *metrics)
{
	write_waits(out, metrics);
	if (metrics->has_sleeps)
		write_sleeps(out, metrics);
	if (metrics->has_budget)
		write_budget(out, metrics);
	if (metrics->stalls)
		write_stalls(out, metrics->stalls);
	write_family(out, "sampled_spin_seconds_total", "counter",
		     "An estimate of the spinning that fires no tracepoint.");
	for (int type = 0; type < NR_LOCK_TYPES; type++)
		if (metrics->sampled[type] || type == WAIT_SPINLOCK || type == WAIT_RWSEM_WRITE)
			fprintf(out,
				"lockstat_sampled_spin_seconds_total{type=\"%s\"} " SECONDS "\n",
				wait_kind_name(type), IN_SECONDS(metrics->sampled[type]));
	write_family(out, "blocked_tasks", "gauge",
		     "Tasks that have been blocked on a lock since before tracing.");
	fprintf(out, "lockstat_blocked_tasks %" PRIu64 "\n", metrics->nr_blocked);
	write_family(out, "failures_total", "counter",
		     "Waits that were lost or not fully recorded.");
	for (int i = 0; i < NR_FAILURES; i++)
		fprintf(out, "lockstat_failures_total{reason=\"%s\"} %" PRIu64 "\n",
			failure_name(i), metrics->failures[i]);
	write_family(out, "further_events_total", "counter",
		     "The further counters of the debug section.");
	for (int i = 0; i < NR_DIAGNOSTICS; i++)
		fprintf(out, "lockstat_further_events_total{event=\"%s\"} %" PRIu64 "\n",
			diagnostic_name(i), metrics->diagnostics[i]);
	write_family(out, "traced_seconds_total", "counter", "How long waits have been traced.");
	fprintf(out, "lockstat_traced_seconds_total " SECONDS "\n", IN_SECONDS(metrics->duration));
	write_family(out, "build_info", "gauge", "The versions of lockstat and of the kernel.");
	fprintf(out, "lockstat_build_info{version=\"" LOCKSTAT_VERSION "\",kernel=\"%s\"} 1\n",
		metrics->kernel ?: "");
}

void write_metrics(FILE *out, const struct result *result, const struct report_options *options)
{
	struct metrics *metrics = options->metrics ?: metrics_new();

	metrics_add(metrics, result);
	metrics_write(out, metrics);
	if (!options->metrics)
		metrics_free(metrics);
}
