// SPDX-License-Identifier: BSD-2-Clause
#include "base/moment.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/units.h"

/* Parses an optional fraction of a second, and returns the text after it. @text may be NULL. */
static const char *parse_fraction(const char *text, uint64_t *fraction)
{
	*fraction = 0;
	if (!text || (*text != '.' && *text != ','))
		return text;
	for (uint64_t unit = NS_PER_SEC / 10; *++text >= '0' && *text <= '9'; unit /= 10)
		*fraction += (*text - '0') * unit;
	return text;
}

/* Returns what follows the time, or NULL. */
static const char *parse_clock(const char *text, struct tm *fields, uint64_t *fraction)
{
	const char *rest = parse_fraction(strptime(text, "%T", fields), fraction);

	if (rest)
		return rest;
	return strptime(text, "%R", fields);
}

/* Returns what follows the date and the time, or NULL. */
static const char *parse_date(const char *text, struct tm *fields, uint64_t *fraction)
{
	const char *rest = strptime(text, "%F", fields);

	if (rest)
		return parse_clock(rest + (*rest == 'T'), fields, fraction);
	/* As in the names of the flight recorder's files. */
	return parse_fraction(strptime(text, "%Y%m%dT%H%M%S", fields), fraction);
}

/* mktime() would take the 31st of February for a day in March. */
static bool is_real_date(const struct tm *fields)
{
	struct tm date = { .tm_year = fields->tm_year,
			   .tm_mon = fields->tm_mon,
			   .tm_mday = fields->tm_mday };

	timegm(&date);
	return date.tm_mday == fields->tm_mday;
}

/* An empty @zone means local time. Returns -1 if @zone is not a valid time zone. */
static time_t seconds_in_zone(struct tm *fields, const char *zone)
{
	struct tm offset = {};

	if (!*zone)
		return mktime(fields);
	zone = strcmp(zone, " UTC") ? strptime(zone, "%z", &offset) : "";
	return zone && !*zone ? timegm(fields) - offset.tm_gmtoff : -1;
}

bool moment_parse(const char *text, struct moment *moment)
{
	struct tm fields = { .tm_isdst = -1 };
	uint64_t fraction;
	const char *zone = parse_date(text, &fields, &fraction);
	time_t seconds = -1;

	if (*text == '@' || (!zone && !strchr(text, ':'))) {
		moment->kind = *text == '@' ? MOMENT_DATED : MOMENT_OFFSET;
		return parse_time(text + (*text == '+' || *text == '@'), &moment->ns);
	}
	if (zone) {
		moment->kind = MOMENT_DATED;
		if (is_real_date(&fields))
			seconds = seconds_in_zone(&fields, zone);
	} else {
		const char *rest = parse_clock(text, &fields, &fraction);

		moment->kind = MOMENT_OF_DAY;
		if (rest && !*rest)
			seconds = (fields.tm_hour * 60L + fields.tm_min) * 60 + fields.tm_sec;
	}
	moment->ns = seconds * NS_PER_SEC + fraction;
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
		if (time > 0 && (!best || labs(time - middle) < labs(best - middle)))
			best = time;
	}
	return best * NS_PER_SEC + moment->ns % NS_PER_SEC;
}
