// SPDX-License-Identifier: BSD-2-Clause
#include "base/moment.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/units.h"

/* Returns what follows the time, or NULL. */
static const char *parse_clock(const char *text, struct tm *fields, uint64_t *fraction)
{
	const char *rest = strptime(text, "%T", fields);

	*fraction = 0;
	if (!rest)
		return strptime(text, "%R", fields);
	if (*rest != '.' && *rest != ',')
		return rest;
	for (uint64_t unit = NS_PER_SEC / 10; *++rest >= '0' && *rest <= '9'; unit /= 10)
		*fraction += (*rest - '0') * unit;
	return rest;
}

bool moment_parse(const char *text, struct moment *moment)
{
	struct tm fields = { .tm_isdst = -1 }, zone = {};
	const char *after_date = strptime(text, "%F", &fields), *rest;
	uint64_t fraction;
	time_t seconds;

	if (!strchr(text, ':')) {
		moment->kind = MOMENT_OFFSET;
		return parse_time(text + (*text == '+'), &moment->ns);
	}
	rest = parse_clock(after_date ? after_date + (*after_date == 'T') : text, &fields,
			   &fraction);
	if (!rest || (*rest && !after_date))
		return false;
	if (!after_date) {
		seconds = (fields.tm_hour * 60L + fields.tm_min) * 60 + fields.tm_sec;
	} else if (!*rest) {
		seconds = mktime(&fields);
	} else {
		rest = strptime(rest, "%z", &zone);
		seconds = rest && !*rest ? timegm(&fields) - zone.tm_gmtoff : -1;
	}
	*moment = (struct moment){ after_date ? MOMENT_DATED : MOMENT_OF_DAY,
				   seconds * NS_PER_SEC + fraction };
	return seconds >= 0 && seconds < (time_t)(INT64_MAX / NS_PER_SEC);
}

uint64_t moment_resolve(const struct moment *moment, uint64_t start, uint64_t end)
{
	time_t middle = (time_t)((start / 2 + end / 2) / NS_PER_SEC), best = 0;
	int of_day = (int)(moment->ns / NS_PER_SEC);

	if (moment->kind != MOMENT_OF_DAY)
		return moment->ns + (moment->kind == MOMENT_OFFSET ? start : 0);
	for (int day = -1; day <= 1; day++) {
		struct tm local = {};
		time_t time;

		localtime_r(&middle, &local);
		local.tm_mday += day;
		local.tm_hour = of_day / 3600;
		local.tm_min = of_day / 60 % 60;
		local.tm_sec = of_day % 60;
		local.tm_isdst = -1;
		time = mktime(&local);
		best = time > 0 && (!best || labs(time - middle) < labs(best - middle)) ? time :
											  best;
	}
	return best * NS_PER_SEC + moment->ns % NS_PER_SEC;
}
