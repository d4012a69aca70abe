// SPDX-License-Identifier: BSD-2-Clause
/* Chrome's trace event format, which Perfetto opens: one slice per individual wait. */
#include <sys/param.h>

#include "output/columns.h"
#include "output/json_subjects.h"
#include "output/report.h"

/* Synthetic ids, above any pid: for tracks that have no task, or whose task has no unique pid. */
#define FIRST_SYNTHETIC_ID (1 << 23)

struct timeline {
	FILE *out;
	const char *before; /* the separator to write before the next event */
	uint64_t origin;
	struct map ids, taken;
};

/* A double cannot hold nanoseconds since 1970 exactly, so times are relative to the first wait. */
static json_object *microseconds(uint64_t ns)
{
	char text[32];

	snprintf(text, sizeof(text), "%llu.%03llu", ns / NS_PER_US, ns % NS_PER_US);
	return must(json_object_new_double_s((double)ns / NS_PER_US, text));
}

static void emit_event(struct timeline *timeline, const char *phase, const char *name, uint64_t pid,
		       uint64_t tid, json_object *event)
{
	js_put(event, "ph", js_text(phase));
	js_put(event, "name", js_text(name));
	js_put(event, "pid", js_number(pid));
	js_put(event, "tid", js_number(tid));
	js_emit(timeline->out, timeline->before, event);
	timeline->before = ",\n";
}

/*
 * Returns the id of a process's track if @pid is 0, else of a thread's track in that process. Emits
 * the name of a new track.
 */
static uint64_t find_track(struct timeline *timeline, uint64_t pid, const struct task *task,
			   uint64_t discriminator, const char *name)
{
	const uint64_t key[] = { pid, (uintptr_t)task, discriminator };
	void **id = map_at(&timeline->ids, key, sizeof(key)), **taken;
	uint64_t preferred = task && task->pid > 0 ? task->pid : 0;
	json_object *event, *arguments;

	if (*id)
		return (uintptr_t)*id;
	/* Pids are reused, and can collide between hosts. */
	taken = map_at_number(&timeline->taken, 2 * preferred + !pid);
	if (!preferred || *taken)
		preferred = FIRST_SYNTHETIC_ID + timeline->ids.nr;
	*id = *taken = (void *)preferred;
	event = js_object();
	arguments = js_object();
	js_put(arguments, "name", js_text(name));
	js_put(event, "args", arguments);
	emit_event(timeline, "M", pid ? "thread_name" : "process_name", pid ?: (uintptr_t)*id,
		   (uintptr_t)*id, event);
	return (uintptr_t)*id;
}

static json_object *new_arguments(const struct result *result, const struct slow *slow)
{
	const struct subject *subject = &slow->subject;
	json_object *object = js_object();
	char buffer[LABEL_SIZE];

	js_put(object, "lock", js_key(KEY_LOCK, subject));
	js_put(object, "stack", js_text(key_label(KEY_STACK, subject, buffer)));
	js_put(object, "start", js_text(start_text(slow, buffer)));
	js_put(object, "cpu", js_key(KEY_CPU, subject));
	if (result_has_holders(result))
		js_put(object, "holder", js_key(KEY_HOLDER, subject));
	if (slow->unfinished || slow->failed)
		js_put(object, "outcome", js_text(slow->failed ? "failed" : "unfinished"));
	return object;
}

static void write_slice(struct timeline *timeline, const struct result *result,
			const struct slow *slow)
{
	const struct subject *subject = &slow->subject;
	/* Interrupts and idle tasks get a track per CPU, since a track's slices must nest. */
	bool by_cpu = !subject->thread || !subject->thread->id;
	char buffer[LABEL_SIZE], name[LABEL_SIZE + 32];
	json_object *event = js_object();
	uint64_t pid, tid;

	pid = find_track(timeline, 0, subject->process, subject->context,
			 key_label(KEY_PROCESS, subject, buffer));
	snprintf(name, sizeof(name), by_cpu ? "%s on CPU %u" : "%s",
		 key_label(KEY_THREAD, subject, buffer), subject->cpu);
	tid = find_track(timeline, pid, subject->thread, by_cpu ? subject->cpu : 0, name);
	js_put(event, "cat", js_key(KEY_TYPE, subject));
	js_put(event, "ts", microseconds(slow->start - timeline->origin));
	js_put(event, "dur", microseconds(slow->length));
	js_put(event, "args", new_arguments(result, slow));
	emit_event(timeline, "X", key_label(KEY_LOCK, subject, buffer), pid, tid, event);
}

void write_chrome_trace(FILE *out, const struct result *result,
			const struct report_options *options)
{
	struct timeline timeline = { .out = out, .before = "\n", .origin = UINT64_MAX };

	vec_for_each(slow, &result->slowest)
		timeline.origin = MIN(timeline.origin, slow->start);
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
	vec_for_each(slow, &result->slowest)
		write_slice(&timeline, result, slow);
	fputs("]}\n", out);
	map_free(&timeline.ids);
	map_free(&timeline.taken);
}
