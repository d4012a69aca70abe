// SPDX-License-Identifier: BSD-2-Clause
/* The verdict and the findings, as members of a JSON report. */
#include "analysis/advice.h"
#include "analysis/explain.h"
#include "output/finding_text.h"
#include "output/json_subjects.h"

#define MAX_SITES 100

static json_object *new_line(const struct finding *finding, enum finding_line line,
			     const struct report_options *options)
{
	char *text = finding_text(finding, line, options);
	json_object *value = *text ? js_text(text) : NULL;

	free(text);
	return value;
}

static json_object *new_holders(const struct finding *finding)
{
	json_object *array = js_array();

	for (size_t i = 0; i < finding->nr_holders && i < MAX_NAMED_HOLDERS; i++) {
		const struct subject subject = { .holder = finding->holders[i].holder };
		json_object *object = js_object();

		js_put(object, "thread", js_key(KEY_HOLDER, &subject));
		js_put(object, "process", js_key(KEY_HOLDER_PROCESS, &subject));
		js_put(object, "service", js_key(KEY_HOLDER_SERVICE, &subject));
		js_put(object, "percent", js_decimal(finding->holders[i].percent));
		js_append(array, object);
	}
	return array;
}

static json_object *new_waiters(const struct finding *finding)
{
	json_object *array = js_array();

	for (size_t i = 0; i < finding->nr_processes && i < MAX_NAMED_WAITERS; i++) {
		json_object *object = js_object();

		js_put(object, "process", js_task("pid", finding->waiters[i].process, NULL));
		js_put(object, "service", js_text(finding->waiters[i].service));
		js_put(object, "percent", js_decimal(finding->waiters[i].percent));
		js_append(array, object);
	}
	return array;
}

/* The application's frame, whose source starts at the application's line. */
static json_object *new_own_frame(const struct subject *subject)
{
	const struct stack *stack = subject->stack;

	if (!stack || !stack->user_caller)
		return js_key(KEY_USER_CALLER, subject);
	return js_own_frame(stack);
}

static json_object *new_site(const struct stack *site)
{
	const struct subject subject = { .stack = site };

	return site->user_caller ? js_own_frame(site) : js_key(KEY_CALLER, &subject);
}

static json_object *new_sites(const struct explanation *explanation, bool are_unseen)
{
	json_object *array = js_array();

	vec_for_each(site, &explanation->sites) {
		bool is_wanted = are_unseen ? activity_is_unseen(site->activity) :
					      site->activity == &activity_idle;
		json_object *object;

		if (!is_wanted || json_object_array_length(array) == MAX_SITES)
			continue;
		object = js_object();
		js_put(object, "user-caller",
		       new_own_frame(&(struct subject){ .stack = site->stack }));
		js_put(object, "threads", js_number(site->threads));
		js_put(object, "total_ns", js_number(site->time));
		if (are_unseen)
			js_put(object, "kind", js_text(site->activity->name));
		js_append(array, object);
	}
	return array;
}

static json_object *new_gain(const struct gain *gain)
{
	json_object *object = js_object();

	js_put(object, "at_most", gain->at_most ? js_decimal(gain->at_most) : NULL);
	js_put(object, "limit", js_text(gain_limit_name(gain->limit)));
	return object;
}

static json_object *new_services(const struct explanation *explanation)
{
	json_object *array = js_array();

	vec_for_each(service, &explanation->services) {
		bool has_line = service->level == LEVEL_MAJOR || service->level == LEVEL_UNKNOWN;
		char *text = has_line && explanation->is_system_wide ? service_text(service) : NULL;
		json_object *object = js_object();

		js_put(object, "name", js_text(service->name));
		js_put(object, "level", js_text(level_name(service->level)));
		js_put(object, "lock_percent", js_decimal(service->lock_percent));
		js_put(object, "text", js_text(text));
		js_append(array, object);
		free(text);
	}
	return array;
}

static json_object *new_finding(const struct finding *finding, const struct report_options *options)
{
	const struct subject *subject = &finding->subject;
	json_object *object = js_object(), *lines = js_object();

	js_put(object, "percent", js_decimal(finding->percent));
	js_put(object, "wait_total_ns", js_number(finding->time));
	js_put(object, "sampled_ns", js_number(finding->sampled));
	js_put(object, "estimated_ns", js_number(finding->sampled + finding->estimated));
	js_put(object, "type", js_key(KEY_TYPE, subject));
	js_put(object, "lock", subject->lock ? js_key(KEY_LOCK, subject) : NULL);
	js_put(object, "caller", js_key(KEY_CALLER, subject));
	js_put(object, "user-caller", new_own_frame(subject));
	js_put(object, "waiters", new_waiters(finding));
	js_put(object, "holders", new_holders(finding));
	js_put(object, "holder-site", finding->site ? new_site(finding->site->site) : NULL);
	js_put(object, "cause", js_text(cause_name(finding->cause)));
	js_put(object, "is_stall", js_bool(finding->is_stall));
	js_put(object, "advice", new_line(finding, LINE_ADVICE, options));
	js_put(object, "gain", finding->gain.limit ? new_gain(&finding->gain) : NULL);
	js_put(object, "command", new_line(finding, LINE_COMMAND, options));
	for (int line = 0; line < LINE_ADVICE; line++)
		js_put(lines, finding_line_title(line), new_line(finding, line, options));
	js_put(lines, finding_line_title(LINE_GAIN), new_line(finding, LINE_GAIN, options));
	js_put(object, "text", lines);
	return object;
}

void js_emit_explanation(FILE *out, const struct result *result,
			 const struct report_options *options)
{
	struct explanation *explanation = explain(result);
	json_object *verdict = js_object(), *findings = js_array(), *caveats = js_array();
	bool has_budget = result->profile->budget.is_kept;

	js_put(verdict, "lock_percent", has_budget ? js_decimal(explanation->lock_percent) : NULL);
	js_put(verdict, "level", js_text(level_name(explanation->level)));
	js_put(verdict, "unseen_ns", has_budget ? js_number(explanation->unseen) : NULL);
	js_put(verdict, "paused_ns", has_budget ? js_number(explanation->paused) : NULL);
	js_put(verdict, "budget", has_budget ? js_budget_row(&explanation->budget) : NULL);
	js_put(verdict, "text", js_text(explanation->verdict));
	vec_for_each(caveat, &explanation->caveats)
		js_append(caveats, js_text(*caveat));
	js_put(verdict, "caveats", caveats);
	vec_for_each(finding, &explanation->findings)
		js_append(findings, new_finding(finding, options));
	js_emit(out, ",\"verdict\":", verdict);
	js_emit(out, ",\"services\":", new_services(explanation));
	js_emit(out, ",\"findings\":", findings);
	js_emit(out, ",\"idle_sites\":", new_sites(explanation, false));
	js_emit(out, ",\"unseen_sites\":", new_sites(explanation, true));
	explanation_free(explanation);
}
