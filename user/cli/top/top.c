// SPDX-License-Identifier: BSD-2-Clause
/* lockstat top: its loop, and what the keys do. */
#include <curses.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/replacement.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "cli/signals.h"
#include "cli/top/details.h"
#include "cli/top/screen.h"
#include "store/store.h"

#define KEY_ESCAPE    27
#define KEY_RUBOUT    127
#define KEY_KILL      ('U' & 0x1f)
#define SIGNAL_LAG_MS 100
#define DEFAULT_FILE  "top.lockstat"

#define MAX_INTERVALS_TEXT stringify(MAX_INTERVALS)

static const char filter_prompt[] = "Show rows with: ", save_prompt[] = "Save as: ";

static const char help[] =
	"Keys\n\n"
	"g, Tab, G   the next or the previous grouping\n"
	"s           sort by time waited, by count, or by the longest wait\n"
	"/           show only the rows with some text; Esc shows all again\n"
	"p, Space    pause; what happens meanwhile is not kept\n"
	"w           save the kept intervals, at most the last " MAX_INTERVALS_TEXT
	", as a profile\n"
	"Up, Down    choose a row; also j, k, PgUp, PgDn, Home and End\n"
	"Enter       open it: its histogram, holders and stacks\n"
	"q           quit\n\n"
	"wait/s is the time waited for each second, so 2 s means two tasks all the time.\n"
	"A + marks a wait that has not ended. Each history graph has its own scale.\n";

static void regroup(struct view *view, unsigned int step, uint32_t keys)
{
	do
		view->grouping = (view->grouping + step) % NR_GROUPINGS;
	while (grouping_at(view->grouping)->by.bits & ~keys);
	view->query.by = grouping_at(view->grouping)->by;
	view->cursor = 0;
	view->follows_selected = false;
}

static void sort_next(struct view *view)
{
	enum field *field = view->query.sort.fields;

	if (*field == FIELD_WAIT_TOTAL)
		*field = FIELD_CONTENDED;
	else if (*field == FIELD_CONTENDED)
		*field = FIELD_WAIT_MAX;
	else
		*field = FIELD_WAIT_TOTAL;
}

static void save(struct view *view, const char *path)
{
	struct profile *sum = history_sum(&view->recent.history, true);
	char time[TIME_TEXT_SIZE];
	struct replacement file;
	struct error error;
	int err = replacement_open(&file, path, STORE_MODE);

	profile_close_waits(sum);
	if (!err)
		err = store_write(file.file, sum);
	if (!err)
		err = replacement_commit(&file);
	replacement_abandon(&file);
	error = error_take();
	if (err && error.code)
		snprintf(view->message, sizeof(view->message), "Cannot save: %.400s",
			 error.message);
	else if (err)
		snprintf(view->message, sizeof(view->message),
			 "Cannot save: %.400s. Try another place", strerror(-err));
	else
		snprintf(view->message, sizeof(view->message), "Saved the last %s as %s",
			 format_time_short(time, sum->duration), path);
	profile_free(sum);
}

static void on_typing(struct view *view, int key)
{
	size_t length = strlen(view->typed);
	bool is_done = key == '\n' || key == KEY_ENTER;

	if (key == KEY_ESCAPE || key == KEY_KILL)
		*view->typed = '\0';
	else if ((key == KEY_BACKSPACE || key == KEY_RUBOUT || key == '\b') && length)
		view->typed[length - 1] = '\0';
	else if (key >= ' ' && key <= UCHAR_MAX && key != KEY_RUBOUT && length + 1 < MAX_TYPED)
		memcpy(view->typed + length, (char[]){ (char)key, '\0' }, 2);
	if (view->prompt == filter_prompt)
		memcpy(view->filter, view->typed, MAX_TYPED);
	else if (is_done && *view->typed)
		save(view, view->typed);
	if (is_done || key == KEY_ESCAPE)
		view->prompt = NULL;
}

static void ask(struct view *view, const char *prompt, const char *answer)
{
	view->prompt = prompt;
	snprintf(view->typed, sizeof(view->typed), "%s", answer);
}

static void open_page(struct view *view, bool of_help)
{
	size_t size;
	FILE *out;

	if (!of_help && !*view->selected)
		return;
	out = must(open_memstream(&view->page, &size));
	if (of_help)
		fputs(help, out);
	else
		write_details(out, &view->recent.history, &view->query, view->selected);
	fclose(out);
	view->scroll = 0;
}

/* How many lines @key moves the cursor, or 0. */
static long lines_of(int key)
{
	const long moves[][2] = {
		{ KEY_UP, -1 },
		{ 'k', -1 },
		{ KEY_DOWN, 1 },
		{ 'j', 1 },
		{ KEY_PPAGE, -LINES / 2 },
		{ KEY_NPAGE, LINES / 2 },
		{ KEY_HOME, -INT32_MAX },
		{ KEY_END, INT32_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++)
		if (moves[i][0] == key)
			return moves[i][1];
	return 0;
}

static void on_key_in_rows(struct view *view, int key, uint32_t keys)
{
	if (key == 'g' || key == '\t' || key == 'G')
		regroup(view, key == 'G' ? NR_GROUPINGS - 1 : 1, keys);
	else if (key == 's')
		sort_next(view);
	else if (key == 'p' || key == ' ')
		view->is_paused = !view->is_paused;
	else if (key == '/')
		ask(view, filter_prompt, view->filter);
	else if (key == KEY_ESCAPE)
		*view->filter = '\0';
	else if (key == 'w' && view->recent.history.intervals.nr)
		ask(view, save_prompt, DEFAULT_FILE);
	else if (key == '\n' || key == KEY_ENTER || key == '?' || key == 'h')
		open_page(view, key == '?' || key == 'h');
	view->cursor += lines_of(key);
}

/* Returns false to quit. */
static bool on_key(struct view *view, int key, uint32_t keys)
{
	if (key == KEY_RESIZE)
		return true;
	*view->message = '\0';
	if (view->prompt) {
		on_typing(view, key);
	} else if (key == 'q') {
		return false;
	} else if (!view->page) {
		on_key_in_rows(view, key, keys);
	} else if (lines_of(key)) {
		view->scroll += lines_of(key);
	} else {
		free(view->page);
		view->page = NULL;
	}
	return true;
}

/* Returns false after the last interval. */
static bool take_intervals(struct view *view, struct interval_queue *queue)
{
	for (struct profile *profile; (profile = interval_queue_take(queue));) {
		bool is_last = !profile->is_interval;

		if (!is_last && !view->is_paused && view->has_gap)
			recent_free(&view->recent);
		view->has_gap = view->is_paused;
		if (is_last || view->is_paused)
			profile_free(profile);
		else
			recent_add(&view->recent, profile);
		if (is_last)
			return false;
		/* A cursor on the top row stays on top. On any other row it follows that row. */
		view->follows_selected = view->cursor;
		screen_draw(view);
		view->follows_selected = false;
	}
	return true;
}

/* Returns false to quit. */
static bool take_keys(struct view *view, uint32_t keys)
{
	for (int key; (key = getch()) != ERR;) {
		if (!on_key(view, key, keys))
			return false;
		screen_draw(view);
	}
	return true;
}

static void run_screen(struct view *view, const struct session *session)
{
	struct pollfd inputs[] = { { .fd = STDIN_FILENO, .events = POLLIN },
				   { .fd = interval_queue_fd(session->queue), .events = POLLIN } };

	view->query = (struct query){ .filter = session->query.filter,
				      .sort = { .fields = { FIELD_WAIT_TOTAL }, .nr = 1 } };
	regroup(view, NR_GROUPINGS, session->config.keys);
	nodelay(stdscr, true);
	screen_draw(view);
	/* After a terminal hangup every read fails at once, so without isatty() this would spin. */
	while (!signals_wait_until(0).si_signo && isatty(STDIN_FILENO) &&
	       take_intervals(view, session->queue) && take_keys(view, session->config.keys))
		poll(inputs, ARRAY_SIZE(inputs), SIGNAL_LAG_MS);
}

int run_top(const struct options *options)
{
	struct view *view = xcalloc(1, sizeof(*view));
	struct session session = {};
	sigset_t mask;
	int err = 0;

	if (!isatty(STDIN_FILENO) || !text_is_terminal(STDOUT_FILENO))
		err = fail(-ENOTTY,
			   "top needs a terminal. For a report each second, use lockstat -I 1s");
	else if (tcgetpgrp(STDIN_FILENO) > 0 && tcgetpgrp(STDIN_FILENO) != getpgrp())
		err = fail(
			-ENOTTY,
			"top is not in the terminal's foreground. Start it there, and end it with -d");
	signals_block(&mask);
	if (!err)
		err = session_open(&session, options, 0);
	if (!err)
		err = session_collect(&session);
	if (!err)
		err = screen_open();
	if (!err) {
		run_screen(view, &session);
		screen_close();
	}
	session_close(&session);
	recent_free(&view->recent);
	free(view->page);
	free(view);
	return err ? EXIT_LOCKSTAT : 0;
}
