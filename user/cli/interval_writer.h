/* SPDX-License-Identifier: BSD-2-Clause */
/* The sink of -I: a thread that writes the reports, so that a slow reader holds up nothing else. */
#pragma once

#include "cli/report_sink.h"
#include "cli/session.h"

/* Until interval_writer_finish(), @sink is the thread's alone. */
struct interval_writer *interval_writer_start(struct session *session, struct report_sink *sink);

/* After the last report, or after one that could not be written. */
bool interval_writer_has_ended(const struct interval_writer *writer);

/*
 * Waits for the reports that are left, and frees the writer. If their reader is stuck, and a signal
 * comes or lockstat @was_signalled before, it says how many are lost and exits.
 */
int interval_writer_finish(struct interval_writer *writer, bool was_signalled);
