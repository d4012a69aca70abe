// SPDX-License-Identifier: BSD-2-Clause
/*
 * Only the "ID:" and "field:" lines of seven formats are needed. libtraceevent would also parse
 * each event's C-like print expression, and is not designed for untrusted files.
 */
#include "perfdata/formats.h"

#include <stdio.h>
#include <sys/param.h>

#define MAGIC	 "\027\010\104tracing"
#define MAX_LINE 256

static const char *const event_names[NR_LOCK_EVENTS] = {
	[EVENT_BEGIN] = "contention_begin",
	[EVENT_END] = "contention_end",
	[EVENT_CONTENDED_RELEASE] = "contended_release",
	[EVENT_ACQUIRE] = "lock_acquire",
	[EVENT_CONTENDED] = "lock_contended",
	[EVENT_ACQUIRED] = "lock_acquired",
	[EVENT_RELEASE] = "lock_release",
};

struct event_format perf_usual_format(uint64_t id)
{
	return (struct event_format){ .is_known = true,
				      .id = id,
				      .context = { .offset = 2, .size = 1 },
				      .pid = { .offset = 4, .size = 4 },
				      .lock = { .offset = 8, .size = 8 },
				      .value = { .offset = 16, .size = 4 } };
}

/* As in "\tfield:void * lock_addr;\toffset:8;\tsize:8;\tsigned:0;". */
static void read_field(struct event_format *format, const char *line)
{
	const struct {
		const char *text;
		struct raw_field *field;
	} names[] = {
		{ " common_flags;", &format->context },
		{ " common_pid;", &format->pid },
		{ " lock_addr;", &format->lock },
		{ " lockdep_addr;", &format->lock },
		{ " flags;", &format->value },
		{ " ret;", &format->value },
		{ " name;", &format->name },
	};
	const char *offset = strstr(line, "offset:"), *size = strstr(line, "size:");

	for (size_t i = 0; offset && size && i < ARRAY_SIZE(names); i++) {
		if (!strstr(line, names[i].text))
			continue;
		names[i].field->offset = strtoul(offset + strlen("offset:"), NULL, 10);
		names[i].field->size = strtoul(size + strlen("size:"), NULL, 10);
	}
}

static bool is_valid(const struct event_format *format, enum lock_event event)
{
	const struct raw_field *fields[] = { &format->context, &format->pid, &format->lock,
					     &format->value, &format->name };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i]->size > sizeof(uint64_t))
			return false;
	return format->is_known && format->pid.size && format->lock.size &&
	       (event > EVENT_END || format->value.size);
}

static bool read_format(struct perf_header *header, struct bytes text)
{
	struct event_format format = {};
	char line[MAX_LINE], name[MAX_LINE] = "";

	while (text.left) {
		const unsigned char *end = memchr(text.at, '\n', text.left);
		struct bytes part =
			bytes_take(&text, end ? (size_t)(end + 1 - text.at) : text.left);

		snprintf(line, sizeof(line), "%.*s", (int)MIN(part.left, MAX_LINE), part.at);
		sscanf(line, "name: %255s", name);
		if (!strncmp(line, "ID:", strlen("ID:"))) {
			format.id = strtoul(line + strlen("ID:"), NULL, 10);
			format.is_known = true;
		}
		read_field(&format, line);
	}
	for (int event = 0; event < NR_LOCK_EVENTS; event++) {
		if (strcmp(name, event_names[event]) != 0)
			continue;
		if (!is_valid(&format, event))
			return false;
		header->formats[event] = format;
	}
	return true;
}

static struct bytes take_file(struct bytes *bytes)
{
	return bytes_take(bytes, bytes_u64(bytes));
}

bool perf_formats_read(struct perf_header *header, struct bytes bytes)
{
	struct bytes magic = bytes_take(&bytes, strlen(MAGIC));

	if (!magic.left || memcmp(magic.at, MAGIC, magic.left) != 0)
		return false;
	bytes_string(&bytes);			  /* a version */
	bytes_take(&bytes, 2 + sizeof(uint32_t)); /* byte order, and sizes of a long and a page */
	for (int i = 0; i < 2; i++) {		  /* the ring buffer's two headers */
		bytes_string(&bytes);
		take_file(&bytes);
	}
	for (uint32_t nr = bytes_u32(&bytes); nr-- && !bytes.is_short;) /* ftrace's own events */
		take_file(&bytes);
	for (uint32_t systems = bytes_u32(&bytes); systems-- && !bytes.is_short;) {
		bool is_wanted = !strcmp(bytes_string(&bytes), "lock");

		for (uint32_t nr = bytes_u32(&bytes); nr-- && !bytes.is_short;) {
			struct bytes text = take_file(&bytes);

			if (is_wanted && !read_format(header, text))
				return false;
		}
	}
	return !bytes.is_short;
}
