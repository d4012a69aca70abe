// SPDX-License-Identifier: BSD-2-Clause
#include "cli/interval_writer.h"

#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/units.h"
#include "cli/signals.h"

/* The reader counts as stuck if no report could be written for this long. */
#define STUCK_TIMEOUT (2 * NS_PER_SEC)

struct interval_writer {
	struct session *session;
	struct report_sink *sink;
	pthread_t thread, main_thread;
	atomic_uint_fast64_t nr_written, nr_in_flight; /* counts of intervals */
	atomic_bool has_ended;
	struct error error;
};

static void *write_reports(void *self)
{
	struct interval_writer *writer = self;
	struct session *session = writer->session;
	struct profile *profile;
	int err = 0;

	while (!err && (profile = interval_queue_wait(session->queue))) {
		uint64_t nr = 1 + profile->diagnostics[DIAG_MERGED_INTERVALS];

		writer->nr_in_flight = nr;
		if (nr > 1)
			log_warning(
				"the reports' reader fell behind, so the next one covers %" PRIu64
				" intervals",
				nr);
		err = report_sink_write(writer->sink, &session->query, profile);
		writer->nr_in_flight = 0;
		writer->nr_written += nr;
		profile_free(profile);
	}
	writer->error = error_take();
	writer->has_ended = true;
	signals_wake(writer->main_thread);
	return NULL;
}

struct interval_writer *interval_writer_start(struct session *session, struct report_sink *sink)
{
	struct interval_writer *writer = xcalloc(1, sizeof(*writer));

	writer->session = session;
	writer->sink = sink;
	writer->main_thread = pthread_self();
	if (!thread_start(&writer->thread, write_reports, writer, "writing reports"))
		return writer;
	free(writer);
	return NULL;
}

bool interval_writer_has_ended(const struct interval_writer *writer)
{
	return writer->has_ended;
}

static uint64_t count_unwritten(struct interval_writer *writer)
{
	return interval_queue_length(writer->session->queue) + writer->nr_in_flight;
}

/* stderr may be the same full pipe as the reports, and writing to it would then block. */
static bool stderr_has_room(void)
{
	return poll(&(struct pollfd){ .fd = STDERR_FILENO, .events = POLLOUT }, 1, 0) > 0;
}

/* Uses _exit(), since exit() would block on the stream that the writer thread is stuck in. */
static _Noreturn void give_up(struct interval_writer *writer)
{
	if (stderr_has_room())
		log_error(
			"the reports of the last %" PRIu64
			" intervals are lost, since their reader takes no more. Give --output a file",
			count_unwritten(writer));
	_exit(EXIT_LOCKSTAT);
}

int interval_writer_finish(struct interval_writer *writer, bool was_signalled)
{
	uint64_t nr_written = writer->nr_written, deadline = monotonic_ns() + STUCK_TIMEOUT;
	uint64_t cpu_time = process_cpu_ns();
	bool is_stuck = false, is_idle;
	int err;

	while (!writer->has_ended) {
		bool is_signalled = signals_wait_until(deadline).si_signo;

		/* timeout(1) sends its signal twice, so a second one alone is no reason to give up. */
		if (is_signalled && is_stuck)
			give_up(writer);
		was_signalled |= is_signalled;
		if (monotonic_ns() < deadline)
			continue;
		/* If we use CPU time, the report is slow to make and the reader is not stuck. */
		is_idle = writer->nr_written == nr_written &&
			  process_cpu_ns() - cpu_time < STUCK_TIMEOUT / 10;
		if (is_idle && was_signalled)
			give_up(writer);
		if (is_idle && !is_stuck) {
			is_stuck = true;
			session_detach(writer->session);
			if (stderr_has_room())
				log_warning(
					"tracing has ended, and the reports of %" PRIu64
					" intervals wait for their reader. Ctrl-C gives them up",
					count_unwritten(writer));
		}
		nr_written = writer->nr_written;
		cpu_time = process_cpu_ns();
		deadline = monotonic_ns() + STUCK_TIMEOUT;
	}
	pthread_join(writer->thread, NULL);
	err = error_pass_on(&writer->error);
	free(writer);
	return err;
}
