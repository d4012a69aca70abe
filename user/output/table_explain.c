// SPDX-License-Identifier: BSD-2-Clause
/* The verdict and the findings, on one screen. */
#include <ctype.h>

#include "analysis/advice.h"
#include "analysis/explain.h"
#include "base/text.h"
#include "output/budget.h"
#include "output/columns.h"
#include "output/finding_text.h"
#include "output/table_parts.h"
#include "runtimes/runtimes.h"

#define LINE_WIDTH     80
#define SCREEN_LINES   24
#define TITLE_INDENT   3
#define TEXT_INDENT    13
#define BRIEF_FINDINGS 4
#define BRIEF_SITES    3
#define BRIEF_SERVICES 4
#define MAX_SITES      10

/* The width of the unit of time with which @rest begins, and of the space before it; or 0. */
static int width_of_unit(const char *rest)
{
	size_t prefix = *rest && strchr("num", *rest), length = strcspn(rest, " ");

	return rest[prefix] == 's' && !isalpha(rest[prefix + 1]) ? (int)length + 1 : 0;
}

/* Writes @raw from @column on, wrapped at spaces. Further lines start at @indent. */
static void write_wrapped(FILE *out, const char *raw, int column, int indent)
{
	char text[ESCAPED_CELL_SIZE];
	bool is_first = true;

	text_escape(text, sizeof(text), raw, "");
	for (char *rest = text, *word; (word = strtok_r(rest, " ", &rest)); is_first = false) {
		if (!is_first &&
		    column + 1 + (int)text_width(word) + width_of_unit(rest) > LINE_WIDTH)
			column = fprintf(out, "\n%*s", indent, "") - 1;
		else if (!is_first)
			column += fprintf(out, " ");
		fputs(word, out);
		column += (int)text_width(word);
	}
	fputc('\n', out);
}

/* The name of the busiest process, if processes of that name have 80% of the busy time; else NULL. */
static const char *main_comm(const struct budget_summary *budget)
{
	const struct task *first = budget->groups.nr ? budget->groups.items->process : NULL;
	uint64_t busy = 0;

	if (!first)
		return NULL;
	vec_for_each(group, &budget->groups)
		if (group->process && group->process->comm == first->comm)
			busy += budget_busy(group);
	return busy * 10 >= budget_busy(&budget->all) * 8 ? first->comm : NULL;
}

static void write_services(FILE *out, const struct services *services, size_t limit)
{
	size_t unknown = services_count(services, LEVEL_UNKNOWN);
	size_t listed = services_count(services, LEVEL_MAJOR) + unknown;
	size_t healthy = services->nr - listed;

	for (size_t i = 0; i < listed && i < limit; i++) {
		char *text = service_text(&services->items[i]);

		write_wrapped(out, text, 0, 2);
		free(text);
	}
	if (listed > limit)
		fprintf(out, "-v lists %zu more. ", listed - limit);
	if (healthy)
		fprintf(out, "Locks are no bottleneck for %s %zu %s.",
			listed ? "the other" : "any of the", healthy,
			healthy == 1 ? "busy service" : "busy services");
	fputs(listed > limit || healthy ? "\n\n" : "\n", out);
}

static void write_verdict(FILE *out, const struct result *result,
			  const struct explanation *explanation)
{
	char text[VERDICT_SIZE + 2 * BUDGET_TEXT_SIZE], scope[BUDGET_TEXT_SIZE];
	const char *comm = explanation->is_system_wide ? "the machine" : main_comm(&result->budget);

	if (!result->profile->budget.is_kept) {
		write_wrapped(out, explanation->verdict, 0, 0);
		return;
	}
	snprintf(text, sizeof(text), "%s%s%s: %c%s", comm ?: "", comm ? ", " : "",
		 budget_scope(result, scope), tolower(*explanation->verdict),
		 explanation->verdict + 1);
	write_wrapped(out, text, 0, 0);
	fprintf(out, "  %s\n", budget_text(&explanation->budget, false, "   ", scope));
	write_budget_caveats(out, result, "  ");
}

/* A virtual machine has dozens of threads of its own, which would crowd out the application's. */
static bool is_runtimes_own(const struct stack *stack)
{
	return stack_caller(stack->user_caller)->role == FRAME_OF_MACHINE;
}

/* Lists where idle threads wait or, if @are_unseen, where threads may be waiting for unseen locks. */
static void write_sites(FILE *out, const struct explanation *explanation, bool are_unseen,
			size_t limit)
{
	char *text = NULL;
	size_t size, nr = 0;
	FILE *line = must(open_memstream(&text, &size));

	vec_for_each(site, &explanation->sites) {
		bool is_idle = site->activity == &activity_idle;
		bool is_unseen =
			activity_is_unseen(site->activity) && !site->activity->is_unbounded;

		if (nr == limit || !site->stack || !site->threads ||
		    !(are_unseen ? is_unseen : is_idle && !is_runtimes_own(site->stack)))
			continue;
		if (nr++)
			fprintf(line, "; %" PRIu64 " in ", site->threads);
		else
			fprintf(line, "%" PRIu64 " %s in ", site->threads,
				site->threads == 1 ? "thread waits" : "threads wait");
		if (frame_is_generated(stack_caller(site->stack)))
			fputs("generated code", line);
		else
			write_own_place(line, site->stack);
	}
	fclose(line);
	if (nr)
		write_wrapped(out, text, fprintf(out, "  %s: ", are_unseen ? "unseen" : "idle"), 4);
	free(text);
}

static void add_summary(char *text, size_t size, const struct finding *finding,
			const struct report_options *options)
{
	char *waiters = finding_text(finding, LINE_WAITERS, options);

	if (*waiters)
		text_join(text, size, ", by ", waiters);
	text_join(text, size, ": ", cause_name(finding->cause));
	free(waiters);
}

static void write_finding(FILE *out, const struct finding *finding, size_t number, bool is_brief,
			  const struct report_options *options)
{
	for (int line = 0; line < (is_brief ? 1 : NR_FINDING_LINES); line++) {
		char *text = finding_text(finding, line, options), whole[ESCAPED_CELL_SIZE];

		if (line == LINE_LOCK) {
			int column;

			snprintf(whole, sizeof(whole), "%s", text);
			if (is_brief)
				add_summary(whole, sizeof(whole), finding, options);
			if (finding->is_stall)
				column = fprintf(out, "%zu.      ", number);
			else
				column = fprintf(out, "%zu. %2.0f%%  ", number, finding->percent);
			write_wrapped(out, whole, column, 8);
		} else if (line == LINE_COMMAND) {
			fprintf(out, "%*s%-*s%s\n", TITLE_INDENT, "", TEXT_INDENT - TITLE_INDENT,
				finding_line_title(line),
				text_escape(whole, sizeof(whole), text, ""));
		} else if (*text) {
			fprintf(out, "%*s%-*s", TITLE_INDENT, "", TEXT_INDENT - TITLE_INDENT,
				finding_line_title(line));
			write_wrapped(out, text, TEXT_INDENT, TEXT_INDENT);
		}
		free(text);
	}
}

/* A memory stream, so that the lines so far can be counted, and the last ones taken back. */
struct page {
	FILE *out;
	char *text;
	size_t size;
};

static bool is_full(struct page *page)
{
	size_t nr_lines = 0;

	fflush(page->out);
	for (size_t i = 0; i < page->size; i++)
		nr_lines += page->text[i] == '\n';
	return nr_lines >= SCREEN_LINES;
}

/* The findings after the first are summarized, for as long as there is room on the screen. */
static void write_findings(struct page *page, const struct explanation *explanation,
			   const struct report_options *options)
{
	size_t nr = explanation->findings.nr;
	size_t most = options->verbose || nr < BRIEF_FINDINGS ? nr : BRIEF_FINDINGS;
	bool was_brief = false, is_whole = most == nr, has_room = true;

	for (size_t i = 0; i < most; i++) {
		const struct finding *finding = &explanation->findings.items[i];
		/* One lock alone does not show a cycle. */
		bool is_brief = i && !options->verbose && finding->cause != CAUSE_DEADLOCK;
		long start = ftell(page->out);

		fputs(is_brief && was_brief ? "" : "\n", page->out);
		write_finding(page->out, finding, i + 1, is_brief, options);
		has_room &= !is_full(page);
		if (is_brief && !has_room)
			fseek(page->out, start, SEEK_SET);
		was_brief = is_brief;
		is_whole &= !is_brief;
	}
	if (!is_whole)
		fprintf(page->out, "%*s-v explains all %zu\n", 8, "", nr);
}

static void write_first_screen(FILE *out, const struct result *result,
			       const struct explanation *explanation,
			       const struct report_options *options)
{
	size_t nr_sites = options->verbose ? MAX_SITES : BRIEF_SITES;
	struct page page = {};

	page.out = must(open_memstream(&page.text, &page.size));
	if (explanation->is_system_wide)
		write_services(page.out, &explanation->services,
			       options->verbose ? SIZE_MAX : BRIEF_SERVICES);
	write_verdict(page.out, result, explanation);
	write_sites(page.out, explanation, true, nr_sites);
	if (!explanation->is_system_wide || options->verbose)
		write_sites(page.out, explanation, false, nr_sites);
	write_findings(&page, explanation, options);
	fclose(page.out);
	fwrite(page.text, 1, page.size, out);
	free(page.text);
}

void write_explanation(FILE *out, const struct result *result, const struct report_options *options)
{
	struct explanation *explanation = explain(result);
	const char *gap = "\n";

	write_first_screen(out, result, explanation, options);
	vec_for_each(caveat, &explanation->caveats) {
		fputs(gap, out);
		write_wrapped(out, *caveat, 0, 2);
		gap = "";
	}
	vec_for_each(note, &result->profile->notes) {
		if (!options->verbose && note->kind == NOTE_ROUTINE)
			continue;
		write_wrapped(out, note->text, fprintf(out, "%snote: ", gap), 2);
		gap = "";
	}
	if (options->verbose) {
		write_stall(out, result);
		write_deadlocks(out, result);
	}
	explanation_free(explanation);
}
