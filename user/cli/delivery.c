// SPDX-License-Identifier: BSD-2-Clause
#include "cli/delivery.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "files/store.h"
#include "symbols/lines.h"

int save_open(struct replacement *file, const char *path)
{
	int err = store_check();

	/* Private, as it holds kernel addresses. */
	if (!err && (err = replacement_open(file, path, 0600)))
		log_error(
			"cannot write to %s: %s. Give --save a file in a folder that can be written",
			path, strerror(-err));
	return err;
}

int save_profile(struct replacement *file, const char *path, const struct profile *profile)
{
	int err = store_write(file->file, profile);

	if (!err && (err = replacement_commit(file)))
		log_error(
			"cannot save to %s, which is left as it was: %s. Free some space, or give --save another place",
			path, strerror(-err));
	return err;
}

static int check_paths(const struct options *options)
{
	const char *output = options->output, *save = options->save;

	if (save && (!strcmp(save, "-") ||
		     (output && (!strcmp(save, output) || is_same_file(save, output)))))
		return fail(-EINVAL, "--save needs a file of its own. Give it another name");
	vec_for_each(input, &options->inputs)
		if (output && is_same_file(*input, output))
			return fail(-EINVAL, "--output would write over %s. Give it another name",
				    *input);
	return 0;
}

int delivery_open(struct delivery *delivery, const struct options *options)
{
	int err;

	*delivery = (struct delivery){ .options = options };
	err = check_paths(options) ?: destination_open(&delivery->destination, options->output);
	if (!err && (options->format->traits & IS_BINARY) &&
	    isatty(fileno(delivery->destination.file)))
		return fail(-EINVAL, "%s is not for a terminal. Give --output FILE",
			    options->format->name);
	return err ?: options->save ? save_open(&delivery->saved, options->save) : 0;
}

void delivery_close(struct delivery *delivery)
{
	destination_abandon(&delivery->destination);
	replacement_abandon(&delivery->saved);
}

static struct result *run_query(const struct options *options, struct profile *profile)
{
	struct query query = options->query;

	for (int key = 0; key < NR_KEYS; key++)
		if (options->optional_keys & ~profile->keys & KEY_BIT(key))
			key_list_remove(&query.by, key);
	query.with_sites &= !!(profile->keys & SITE_KEYS);
	return query_run(&query, profile);
}

int deliver(struct delivery *delivery, struct profile *profile, bool is_live)
{
	const struct options *options = delivery->options;
	struct result *result = run_query(options, profile);
	int err = 0;

	if (options->report.lines)
		add_source_lines(result, options->symbols.vmlinux, is_live);
	/* First, since a reader of the report may well go away. */
	if (options->save)
		err = save_profile(&delivery->saved, options->save, profile);
	report_write(destination_begin(&delivery->destination), options->format, result,
		     &options->report);
	result_free(result);
	return destination_close(&delivery->destination) ?: err;
}
