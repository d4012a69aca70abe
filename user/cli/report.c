// SPDX-License-Identifier: BSD-2-Clause
/* Reporting on one file, or on the sum of many. */
#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/report_sink.h"
#include "profile/merge.h"

static void note_missing_keys(struct profile *sum, uint32_t in_some)
{
	char names[256] = "";

	for_each_key_in(key, in_some & ~sum->keys)
		text_join(names, sizeof(names), " ", key_title(key));
	if (*names)
		profile_note(sum, NOTE_LIMIT,
			     "the sum lacks keys that only some of its files have: %s", names);
}

static struct profile *merge_inputs(const struct options *options)
{
	uint32_t keys = options->given->save ? UINT32_MAX : load_keys(options) | ALWAYS_KEYS;
	struct merger *merger = merger_new(keys);
	uint32_t in_some = 0;
	struct profile *sum;

	vec_for_each(path, &options->given->inputs) {
		struct profile *part = load_profile(options, *path);

		if (!part) {
			profile_free(merger_finish(merger));
			return NULL;
		}
		in_some |= part->keys;
		merger_add(merger, part);
		profile_free(part);
	}
	sum = merger_finish(merger);
	note_missing_keys(sum, options->given->save ? in_some : 0);
	return sum;
}

int run_report(const struct options *options)
{
	struct profile *profile = NULL;
	struct query query = {};
	struct report_sink sink;
	int err = report_sink_open(&sink, options);

	/* Turns exceeding the file size limit into a write error that can be reported. */
	signal(SIGXFSZ, SIG_IGN);
	if (!err && options->given->mode == MODE_MERGE)
		profile = merge_inputs(options);
	else if (!err)
		profile = load_profile(options, options->given->inputs.items[0]);
	err = profile ? load_query(options, &profile, 1, &query) : -EINVAL;
	if (!err)
		err = report_sink_write(&sink, &query, profile);
	filter_free(&query.filter);
	report_sink_close(&sink);
	profile_free(profile);
	return err ? EXIT_LOCKSTAT : 0;
}
