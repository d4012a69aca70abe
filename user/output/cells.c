// SPDX-License-Identifier: BSD-2-Clause
#include "output/cells.h"

#include <inttypes.h>

void write_plain_field(FILE *out, const struct result *result, enum field field,
		       const struct stats *stats)
{
	uint64_t value = field_value(field, stats);

	if (field_info(field)->unit == UNIT_SHARE)
		fprintf(out, "%.2f", result_share(result, value));
	else
		fprintf(out, "%" PRIu64, value);
}

void write_plain_histogram(FILE *out, const struct histogram *histogram)
{
	for (unsigned int i = 0; i < histogram->nr; i++)
		if (histogram->counts[i])
			fprintf(out, "%s%" PRIu64 "-%" PRIu64 ":%" PRIu64, i ? " " : "",
				bucket_start(histogram->first + i),
				bucket_start(histogram->first + i + 1), histogram->counts[i]);
}
