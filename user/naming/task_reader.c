// SPDX-License-Identifier: BSD-2-Clause
#include "naming/task_reader.h"

#include <errno.h>
#include <unistd.h>

#include "base/units.h"
#include "hooks/snapshot.h"

#define MAX_TRIES      40
#define RETRY_PAUSE_US 20

/* After a read has failed all its tries, so that a stuck mmap_lock takes little of our time. */
#define IMPATIENT_TIME (50 * NS_PER_MS)

/* The program makes read() fail with EAGAIN. If the task is gone, it does not run. */
static int ask(struct task_reader *reader, uint64_t address, size_t size, uint32_t thread_id)
{
	struct memory_request *request = reader->request;
	char nothing;

	if (reader->is_gone)
		return ESRCH;
	request->space = reader->space;
	request->address = address;
	request->size = size;
	request->thread_id = thread_id;
	request->error = ESRCH;
	if (read(reader->iterator, &nothing, sizeof(nothing)) < 0 && errno != EAGAIN)
		return EFAULT;
	return request->error;
}

int task_reader_pid(struct task_reader *reader, uint32_t thread_id)
{
	return thread_id && !ask(reader, 0, 0, thread_id) ? reader->request->pid : -1;
}

static bool read_task(void *context, uint64_t address, void *buffer, size_t size)
{
	struct task_reader *reader = context;
	int err = ask(reader, address, size, 0);

	for (int i = 1; err == EBUSY && monotonic_ns() >= reader->patient_from; i++) {
		if (i == MAX_TRIES)
			reader->patient_from = monotonic_ns() + IMPATIENT_TIME;
		usleep(RETRY_PAUSE_US);
		err = ask(reader, address, size, 0);
	}
	reader->is_gone = err == ESRCH;
	*reader->nr_busy_reads += err == EBUSY;
	if (!err)
		memcpy(buffer, reader->request->bytes, size);
	return !err;
}

static bool read_registers(void *context, uint32_t thread_id, struct user_regs *regs)
{
	struct task_reader *reader = context;

	if (task_reader_pid(reader, thread_id) < 0)
		return false;
	*regs = reader->request->regs;
	return true;
}

void task_reader_open(struct task_reader *reader, const struct hooks *hooks,
		      const struct user_file *file, uint64_t *nr_busy_reads)
{
	*reader = (struct task_reader){
		.memory = { .context = reader,
			    .read = read_task,
			    .read_registers = read_registers },
		.request = hooks_table(hooks, "memory_request"),
		.space = file->hash,
		.iterator =
			file->pid > 0 ? open_task_iterator(hooks, "lockstat_read", file->pid) : -1,
	};
	reader->nr_busy_reads = nr_busy_reads;
	reader->is_gone = reader->iterator < 0;
}

void task_reader_close(struct task_reader *reader)
{
	if (reader->iterator >= 0)
		close(reader->iterator);
	reader->iterator = -1;
	reader->is_gone = true;
}
