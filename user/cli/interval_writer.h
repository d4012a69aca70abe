/* SPDX-License-Identifier: BSD-2-Clause */
/* A thread that writes the reports of -I, so that a slow reader blocks nothing else. */
#pragma once

#include "cli/report_sink.h"
#include "cli/session.h"

/* Only the new thread may use @sink until interval_writer_finish(). */
struct interval_writer *interval_writer_start(struct session *session, struct report_sink *sink);

/* True after the last report, or after one that could not be written. */
bool interval_writer_has_ended(const struct interval_writer *writer);

/*
 * Waits for the remaining reports, and frees the writer. If their reader is stuck and a stop signal
 * arrives, or already has (@was_signalled), prints how many reports are lost and exits.
 */
int interval_writer_finish(struct interval_writer *writer, bool was_signalled);
