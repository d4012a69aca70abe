/* SPDX-License-Identifier: BSD-2-Clause */
/* Drawing lockstat top. */
#pragma once

#include "cli/top/history.h"

#define MAX_TYPED 256

/* What is on the screen. */
struct view {
	struct history history;
	struct query query; /* as the grouping and the sort order have it */
	unsigned int grouping;
	bool is_paused;
	char filter[MAX_TYPED];
	char message[2 * MAX_TYPED];

	const char *prompt; /* NULL unless the user is typing */
	char typed[MAX_TYPED];

	char *page; /* text that covers the rows, or NULL */
	long scroll;

	long cursor;			  /* the drawing keeps it, and the scroll, in range */
	char selected[ESCAPED_CELL_SIZE]; /* the name of the row under it */
	bool follows_selected;		  /* rather than the cursor's place, as the rows move */
};

/* Takes over the terminal, and sees to it that it is given back however lockstat ends. */
int screen_open(void);
void screen_close(void);

void screen_draw(struct view *view);
