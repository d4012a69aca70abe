// SPDX-License-Identifier: BSD-2-Clause
/* A self-contained HTML page. It embeds several JSON reports, which the scripts in page/ render. */
#include <sys/param.h>

#include "output/json_subjects.h"
#include "output/report.h"

#define TABLE_ROWS  500
#define DETAIL_ROWS 400
#define FLAME_ROWS  5000

#define EMBED(name, path)         \
	extern const char name[]; \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection\n")

EMBED(page_style, "user/output/page/page.css");
EMBED(page_parts, "user/output/page/parts.js");
EMBED(page_flame, "user/output/page/flame.js");
EMBED(page_terms, "user/output/page/terms.js");
EMBED(page_summary, "user/output/page/summary.js");
EMBED(page_timeline, "user/output/page/timeline.js");
EMBED(page_diff, "user/output/page/diff.js");
EMBED(page_script, "user/output/page/page.js");

struct view {
	const char *name;
	struct key_list by;
	size_t limit;
};

/*
 * A view is omitted if the profile lacks its last key. The page takes the report's other sections
 * from the first view.
 */
static const struct view views[] = {
	{ "callers", KEY_LIST2(KEY_TYPE, KEY_CALLER), TABLE_ROWS },
	{ "classes", KEY_LIST(KEY_CLASS), TABLE_ROWS },
	{ "locks", KEY_LIST(KEY_LOCK), TABLE_ROWS },
	{ "threads", KEY_LIST(KEY_THREAD), TABLE_ROWS },
	{ "processes", KEY_LIST(KEY_PROCESS), TABLE_ROWS },
	{ "cgroups", KEY_LIST(KEY_CGROUP), TABLE_ROWS },
	{ "services", KEY_LIST(KEY_SERVICE), TABLE_ROWS },
	{ "hosts", KEY_LIST(KEY_HOST), TABLE_ROWS },
	{ "holders", KEY_LIST(KEY_HOLDER), TABLE_ROWS },
	{ "callers_stacks", KEY_LIST3(KEY_TYPE, KEY_CALLER, KEY_STACK), DETAIL_ROWS },
	{ "classes_stacks", KEY_LIST2(KEY_CLASS, KEY_STACK), DETAIL_ROWS },
	{ "locks_stacks", KEY_LIST2(KEY_LOCK, KEY_STACK), DETAIL_ROWS },
	{ "threads_stacks", KEY_LIST2(KEY_THREAD, KEY_STACK), DETAIL_ROWS },
	{ "processes_stacks", KEY_LIST2(KEY_PROCESS, KEY_STACK), DETAIL_ROWS },
	{ "cgroups_stacks", KEY_LIST2(KEY_CGROUP, KEY_STACK), DETAIL_ROWS },
	{ "services_stacks", KEY_LIST2(KEY_SERVICE, KEY_STACK), DETAIL_ROWS },
	{ "hosts_stacks", KEY_LIST2(KEY_HOST, KEY_STACK), DETAIL_ROWS },
	{ "holders_stacks", KEY_LIST2(KEY_HOLDER, KEY_HOLDER_STACK), DETAIL_ROWS },
	{ "callers_holders", KEY_LIST3(KEY_TYPE, KEY_CALLER, KEY_HOLDER), DETAIL_ROWS },
	{ "classes_holders", KEY_LIST2(KEY_CLASS, KEY_HOLDER), DETAIL_ROWS },
	{ "locks_holders", KEY_LIST2(KEY_LOCK, KEY_HOLDER), DETAIL_ROWS },
	{ "threads_holders", KEY_LIST2(KEY_THREAD, KEY_HOLDER), DETAIL_ROWS },
	{ "processes_holders", KEY_LIST2(KEY_PROCESS, KEY_HOLDER), DETAIL_ROWS },
	{ "cgroups_holders", KEY_LIST2(KEY_CGROUP, KEY_HOLDER), DETAIL_ROWS },
	{ "services_holders", KEY_LIST2(KEY_SERVICE, KEY_HOLDER), DETAIL_ROWS },
	{ "hosts_holders", KEY_LIST2(KEY_HOST, KEY_HOLDER), DETAIL_ROWS },
	{ "holders_classes", KEY_LIST2(KEY_HOLDER, KEY_CLASS), DETAIL_ROWS },
	{ "stacks", KEY_LIST3(KEY_TYPE, KEY_CLASS, KEY_STACK), FLAME_ROWS },
	{ "holder_stacks", KEY_LIST4(KEY_TYPE, KEY_CLASS, KEY_HOLDER_COMM, KEY_HOLDER_STACK),
	  FLAME_ROWS },
};

/* Escapes '<', which JSON has only inside strings, so no name can close the <script> element. */
static ssize_t write_guarded(void *out, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (text[i] == '<')
			fputs("\\u003c", out);
		else
			putc_unlocked(text[i], out);
	return (ssize_t)size;
}

static FILE *open_data(FILE *out, const char *name)
{
	fprintf(out, "<script type=\"application/json\" data-name=\"%s\">", name);
	return must(fopencookie(out, "w", (cookie_io_functions_t){ .write = write_guarded }));
}

static void close_data(FILE *out, FILE *data)
{
	fclose(data);
	fputs("</script>\n", out);
}

static void write_view(FILE *out, const struct result *whole, const struct view *view,
		       const struct report_options *options)
{
	struct query query = whole->query;
	enum key last = view->by.keys[view->by.nr - 1];
	struct report_options own = *options;
	struct result *result;
	FILE *data;

	query.by = view->by;
	query.with_sites = false;
	query.sort = (struct field_list){ .fields = { FIELD_WAIT_TOTAL }, .nr = 1 };
	if (view->limit != TABLE_ROWS || !query.limit)
		query.limit = view->limit == DETAIL_ROWS ? 0 : view->limit;
	key_list_keep(&query.by, whole->profile->keys);
	if (!key_list_has(&query.by, last) ||
	    (view->limit == DETAIL_ROWS && query.by.nr < view->by.nr) ||
	    (view->by.keys[0] == KEY_HOST && whole->profile->runs.nr < 2))
		return;
	query.nr_slowest = 0;
	if (view == views || view->by.bits == KEY_BIT(KEY_HOLDER))
		query.nr_slowest = MIN(whole->profile->slowest.nr, TABLE_ROWS);
	result = query_run(&query, whole->profile);
	/* The holders' times may order the groups a little differently than the table does. */
	if (view->limit == DETAIL_ROWS)
		result_truncate_by_group(result, DETAIL_ROWS, TABLE_ROWS + TABLE_ROWS / 5);
	data = open_data(out, view->name);
	own.histograms = view->limit == TABLE_ROWS;
	own.explains = view == views;
	own.rows_only = view != views;
	write_json(data, result, &own);
	close_data(out, data);
	result_free(result);
}

static void begin_page(FILE *out)
{
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		"<meta name=\"generator\" content=\"lockstat " LOCKSTAT_VERSION "\">\n"
		"<title>Lock contention</title><link rel=\"icon\" href=\"data:,\">\n"
		"<style>\n%s</style></head><body>\n"
		"<noscript>This report draws itself with JavaScript.</noscript>\n",
		page_style);
}

static void end_page(FILE *out, const struct result *result, const struct report_options *options)
{
	FILE *data = open_data(out, "command");

	js_emit(data, "", js_text(options->command_line ?: ""));
	close_data(out, data);
	data = open_data(out, "timeline");
	js_emit(data, "", js_timeline(result));
	close_data(out, data);
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		write_view(out, result, &views[i], options);
	fprintf(out, "<script>\n'use strict';\n%s%s%s%s%s%s%s</script></body></html>\n", page_parts,
		page_flame, page_terms, page_summary, page_timeline, page_diff, page_script);
}

void write_html(FILE *out, const struct result *result, const struct report_options *options)
{
	begin_page(out);
	end_page(out, result, options);
}

/* The diff, followed by the full report on the second profile. */
void write_diff_html(FILE *out, const struct diff *diff, const struct report_options *options)
{
	FILE *data;

	begin_page(out);
	data = open_data(out, "diff");
	write_diff_json(data, diff, options);
	close_data(out, data);
	end_page(out, diff->results[AFTER], options);
}
