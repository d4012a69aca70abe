/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The waits that are open when tracing stops. Such a wait may be the worst of the run, or one whose
 * end was lost long ago, so each is checked against the state of its lock and its task.
 */
#pragma once

#include "capture/holders.h"

/* Call in PHASE_CLOSING, with a survey taken in that phase, which must outlive the result. */
struct open_waits *open_waits_check(struct kernel *kernel, const struct naming *naming,
				    const struct survey *survey);

/* Call in PHASE_OFF. Adds those that are still open to the profile, up to @now, and frees @open.
 * @holders may be NULL. */
void open_waits_report(struct open_waits *open, struct naming *naming, struct holders *holders,
		       uint64_t now);
