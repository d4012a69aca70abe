/* SPDX-License-Identifier: BSD-2-Clause */
/* Drawing lockstat top. */
#pragma once

#include "cli/top/recent.h"

#define MAX_TYPED 256

/* What is on the screen. */
struct view {
	struct recent recent;
	struct query query; /* reflects the current grouping and sort order */
	unsigned int grouping;
	bool is_paused;
	bool has_gap; /* an interval after the recent ones was discarded */
	char filter[MAX_TYPED];
	char message[2 * MAX_TYPED];

	const char *prompt; /* NULL unless the user is typing */
	char typed[MAX_TYPED];

	char *page; /* text that covers the rows, or NULL */
	long scroll;

	long cursor;			  /* drawing clamps this and @scroll */
	char selected[ESCAPED_CELL_SIZE]; /* the name of the row under the cursor */
	bool follows_selected;		  /* the cursor stays on that row when rows move */
};

/* Takes over the terminal, and arranges to restore it on exit or on a crash. */
int screen_open(void);
void screen_close(void);

void screen_draw(struct view *view);
