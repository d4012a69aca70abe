// SPDX-License-Identifier: BSD-2-Clause
#include "eventlog/event_log.h"

#include <fcntl.h>
#include <stdarg.h>

#include "base/error.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "eventlog/syntax.h"

/* A log contains kernel addresses, so only its owner may read it. */
#define LOG_MODE 0600

#define MAX_LOG_MIB 1024

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* A fact that takes effect once the current step has read its old value @nr_readings times. */
struct later_fact {
	enum record_kind kind;
	uint64_t nr_readings;
	void *record;
};

struct event_log {
	const char *path;
	struct syntax *syntax;
	struct map latest;   /* by kind and id: a copy of that record, in the map's arena */
	struct map readings; /* likewise: how often the current step has read that fact */

	FILE *out;

	char *text, *line; /* the whole file, and a copy of the line that is being parsed */
	size_t size, position, line_number;
	vec(uint64_t) clock; /* the clock readings of the current step */
	size_t nr_readings_taken;
	vec(struct later_fact) later; /* their records are in the arena of @readings */
	uint64_t now;
	bool is_in_step;
};

static struct event_log *new_log(const char *path)
{
	struct event_log *log = xcalloc(1, sizeof(*log));

	log->path = path;
	log->syntax = syntax_new();
	return log;
}

struct event_log *event_log_create(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, LOG_MODE);
	struct event_log *log;

	if (fd < 0) {
		error_raise(-errno, "cannot create %s: %m. Give log-events= a new file", path);
		return NULL;
	}
	log = new_log(path);
	log->out = must(fdopen(fd, "w"));
	return log;
}

struct event_log *event_log_open(const char *path)
{
	struct event_log *log = new_log(path);

	log->text = read_file(path, (size_t)MAX_LOG_MIB << 20, &log->size);
	if (!log->text)
		error_raise(-errno,
			    "cannot read %s: %m. Give replay= an event log of at most %d MiB", path,
			    MAX_LOG_MIB);
	else if (strlen(log->text) != log->size)
		error_raise(-EINVAL, "%s is not text in UTF-8. Unpack or convert it", path);
	else
		return log;
	event_log_free(log);
	return NULL;
}

void event_log_free(struct event_log *log)
{
	if (!log)
		return;
	if (log->out)
		fclose(log->out);
	syntax_free(log->syntax);
	map_free(&log->latest);
	map_free(&log->readings);
	vec_free(&log->later);
	vec_free(&log->clock);
	free(log->text);
	free(log->line);
	free(log);
}

bool event_log_is_written(const struct event_log *log)
{
	return log && log->out;
}

bool event_log_is_replayed(const struct event_log *log)
{
	return log && !log->out;
}

void event_log_write(struct event_log *log, enum record_kind kind, const void *record)
{
	if (!event_log_is_written(log))
		return;
	syntax_write(log->syntax, log->out, kind, record);
	if (kind >= RECORD_START)
		map_free(&log->readings);
}

static uint64_t id_of(const void *record)
{
	return *(const __u64 *)record;
}

/* Stores @record as the latest of its kind and id. Returns false if it is unchanged. */
static bool remember(struct event_log *log, enum record_kind kind, const void *record)
{
	void **latest = map_at_pair(&log->latest, kind, id_of(record));
	size_t size = syntax_record_size(log->syntax, kind);

	if (*latest && !memcmp(*latest, record, size))
		return false;
	if (!*latest)
		*latest = arena_alloc(&log->latest.entries, size);
	memcpy(*latest, record, size);
	return true;
}

bool event_log_update(struct event_log *log, enum record_kind kind, const void *record)
{
	if (!event_log_is_written(log) || !remember(log, kind, record))
		return false;
	event_log_write(log, kind, record);
	return true;
}

void event_log_forget(struct event_log *log, enum record_kind kind, uint64_t id)
{
	void *latest = event_log_is_written(log) ? map_get_pair(&log->latest, kind, id) : NULL;

	/* The map cannot delete. With a wrong id, the copy differs from any later record. */
	if (latest)
		*(__u64 *)latest = ~id;
}

int event_log_flush(struct event_log *log)
{
	if (event_log_is_written(log) && (fflush(log->out) || ferror(log->out)))
		return fail(-errno, "%s is incomplete: %m. Free some space", log->path);
	return 0;
}

/* Returns how often the current step has read the fact before. */
static uint64_t count_reading(struct event_log *log, enum record_kind kind, uint64_t id)
{
	return (*(uintptr_t *)map_at_pair(&log->readings, kind, id))++;
}

static void write_fact(struct event_log *log, enum record_kind kind, const void *record)
{
	const struct logged_number earlier = { .value = count_reading(log, kind, id_of(record)) };

	if (!remember(log, kind, record))
		return;
	if (earlier.value)
		event_log_write(log, RECORD_LATER, &earlier);
	event_log_write(log, kind, record);
}

static const void *replay_fact(struct event_log *log, enum record_kind kind, uint64_t id)
{
	uint64_t nr_readings = count_reading(log, kind, id);

	vec_for_each(fact, &log->later)
		if (fact->kind == kind && id_of(fact->record) == id &&
		    fact->nr_readings == nr_readings)
			remember(log, kind, fact->record);
	return map_get_pair(&log->latest, kind, id);
}

bool event_log_fact(struct event_log *log, enum record_kind kind, void *record)
{
	const void *logged;

	if (event_log_is_written(log))
		write_fact(log, kind, record);
	if (!event_log_is_replayed(log))
		return true;
	logged = replay_fact(log, kind, id_of(record));
	if (logged)
		memcpy(record, logged, syntax_record_size(log->syntax, kind));
	return logged;
}

uint64_t event_log_number(struct event_log *log, enum record_kind kind, uint64_t id, uint64_t live)
{
	struct logged_number number = { .id = id, .value = event_log_is_replayed(log) ? 0 : live };

	/* A number that was never logged replays as 0, so an initial 0 need not be written. */
	if (event_log_is_written(log) && !live && !map_get_pair(&log->latest, kind, id))
		count_reading(log, kind, id);
	else
		event_log_fact(log, kind, &number);
	return number.value;
}

const char *event_log_name(struct event_log *log, enum record_kind kind, uint64_t id,
			   const char *live)
{
	if (event_log_is_replayed(log)) {
		const struct logged_name *logged = replay_fact(log, kind, id);

		return logged ? logged_text(logged->text) : NULL;
	}
	if (log && live) {
		struct logged_name name = { .id = id };

		set_logged_text(name.text, live);
		write_fact(log, kind, &name);
	} else if (log) {
		count_reading(log, kind, id);
	}
	return live;
}

uint64_t event_log_clock(struct event_log *log, uint64_t live)
{
	if (!event_log_is_replayed(log)) {
		event_log_write(log, RECORD_CLOCK, &(struct logged_number){ .value = live });
		return live;
	}
	if (log->nr_readings_taken < log->clock.nr)
		log->now = log->clock.items[log->nr_readings_taken++];
	return log->now;
}

int event_log_refuse(const struct event_log *log, const char *format, ...)
{
	char problem[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem, sizeof(problem), format, arguments);
	va_end(arguments);
	return fail(-EINVAL, "%s:%zu: %s. Give a whole event log of this version of lockstat",
		    log->path, log->line_number, problem);
}

/* Skips comments and empty lines. Returns false at the end. */
static bool read_line(struct event_log *log)
{
	if (!log->position && starts_with(log->text, BYTE_ORDER_MARK))
		log->position = strlen(BYTE_ORDER_MARK);
	while (log->position < log->size) {
		const char *line = log->text + log->position;
		size_t length = strcspn(line, "\n"), indent = strspn(line, " \t\r");

		log->position += length + 1;
		log->line_number++;
		if (indent < length && line[indent] != '#') {
			free(log->line);
			log->line = must(strndup(line, length));
			return true;
		}
	}
	return false;
}

static void postpone(struct event_log *log, enum record_kind kind, const void *record,
		     uint64_t nr_readings)
{
	size_t size = syntax_record_size(log->syntax, kind);
	void *copy = memcpy(arena_alloc(&log->readings.entries, size), record, size);

	vec_push(&log->later,
		 (struct later_fact){ .kind = kind, .nr_readings = nr_readings, .record = copy });
}

/* Facts outlast their step, whether or not the replay has read them. */
static void end_step(struct event_log *log)
{
	vec_for_each(fact, &log->later)
		remember(log, fact->kind, fact->record);
	log->later.nr = log->clock.nr = log->nr_readings_taken = 0;
	map_free(&log->readings);
}

int event_log_next(struct event_log *log, union record *record)
{
	uint64_t nr_readings = 0;
	const char *bad;

	if (log->is_in_step)
		end_step(log);
	while (read_line(log)) {
		int kind = syntax_parse(log->syntax, log->line, record, &bad);

		log->is_in_step = kind >= RECORD_START;
		if (kind < 0)
			return event_log_refuse(log, "'%.64s' is unknown, or has a bad value", bad);
		if (kind == RECORD_CLOCK)
			vec_push(&log->clock, record->clock.value);
		else if (kind < NR_FACT_KINDS && nr_readings)
			postpone(log, kind, record, nr_readings);
		else if (kind < NR_FACT_KINDS)
			remember(log, kind, record);
		else if (kind != RECORD_LATER)
			return kind;
		nr_readings = kind == RECORD_LATER ? record->later.value : 0;
	}
	return NR_RECORD_KINDS;
}

void event_log_rewind(struct event_log *log)
{
	end_step(log);
	map_free(&log->latest);
	log->position = log->line_number = 0;
}
