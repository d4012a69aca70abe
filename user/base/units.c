// SPDX-License-Identifier: BSD-2-Clause
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/macros.h"

static const struct unit {
	uint64_t ns;
	const char *name, *aliases[5]; /* the micro sign and the Greek mu look alike */
} units[] = {
	{ 3600 * NS_PER_SEC, "h", { "hr", "hrs", "hour", "hours" } },
	{ 60 * NS_PER_SEC, "m", { "min", "mins", "minute", "minutes" } },
	{ NS_PER_SEC, "s", { "", "sec", "secs", "second", "seconds" } },
	{ NS_PER_MS, "ms", { "msec", "msecs" } },
	{ NS_PER_US, "us", { "usec", "usecs", "\u00b5s", "\u03bcs" } },
	{ 1, "ns", { "nsec", "nsecs" } },
};

#define DIGITS "0123456789."

static bool is_word(const char *text, size_t length, const char *word)
{
	return word && strlen(word) == length && !strncasecmp(text, word, length);
}

static const struct unit *unit_named(const char *name, size_t length)
{
	for (const struct unit *unit = units; unit < units + ARRAY_SIZE(units); unit++) {
		if (is_word(name, length, unit->name))
			return unit;
		for (size_t i = 0; i < ARRAY_SIZE(unit->aliases); i++)
			if (is_word(name, length, unit->aliases[i]))
				return unit;
	}
	return NULL;
}

bool parse_time(const char *text, uint64_t *ns)
{
	const struct unit *last = NULL;
	double sum = 0.5; /* to round to the nearest nanosecond */

	do {
		size_t digits = strspn(text, DIGITS);
		const char *name = text + digits + strspn(text + digits, " ");
		size_t length = strcspn(name, DIGITS " ");
		const struct unit *unit = unit_named(name, length);
		char *end;
		double value = strtod(text, &end);

		if (!digits || end != text + digits || !unit)
			return false;
		/* In a sum such as 1m30s, each part has a unit, smaller than the one before. */
		if (!length && (last || *name))
			return false;
		if (last && unit->ns >= last->ns)
			return false;
		sum += value * (double)unit->ns;
		last = unit;
		text = name + length + strspn(name + length, " ");
	} while (*text);
	if (sum >= 0x1p62)
		return false;
	*ns = (uint64_t)sum;
	return true;
}

bool parse_size(const char *text, uint64_t max, uint64_t *value)
{
	unsigned int shift = 0;
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	*value = strtoull(text, &end, 10);
	if (!strcasecmp(end, "k"))
		shift = 10;
	else if (!strcasecmp(end, "m"))
		shift = 20;
	if ((*end && !shift) || *value > max >> shift)
		return false;
	*value <<= shift;
	return true;
}

bool parse_number(const char *text, int base, uint64_t max, uint64_t *value)
{
	char *end;

	if (!isxdigit((unsigned char)*text))
		return false;
	errno = 0;
	*value = strtoull(text, &end, base);
	return !errno && !*end && *value <= max;
}

char *format_time(char buffer[TIME_TEXT_SIZE], uint64_t ns)
{
	for (size_t i = 0; units[i].ns > 1; i++) {
		if (ns >= units[i].ns) {
			snprintf(buffer, TIME_TEXT_SIZE, "%.2f %-2s",
				 (double)ns / (double)units[i].ns, units[i].name);
			return buffer;
		}
	}
	snprintf(buffer, TIME_TEXT_SIZE, "%" PRIu64 " ns", ns);
	return buffer;
}

char *format_time_short(char buffer[TIME_TEXT_SIZE], uint64_t ns)
{
	char *last = buffer + strlen(format_time(buffer, ns)) - 1;

	if (*last == ' ')
		*last = '\0';
	return buffer;
}

char *format_date(char buffer[DATE_TEXT_SIZE], uint64_t ns)
{
	time_t seconds = (time_t)(ns / NS_PER_SEC);
	struct tm local = {};
	size_t length;

	localtime_r(&seconds, &local);
	length = strftime(buffer, DATE_TEXT_SIZE / 2, "%FT%T", &local);
	snprintf(buffer + length, DATE_TEXT_SIZE / 2, ".%06u%c%02d:%02d",
		 (unsigned int)(ns % NS_PER_SEC / NS_PER_US), local.tm_gmtoff < 0 ? '-' : '+',
		 (int)(labs(local.tm_gmtoff) / 3600), (int)(labs(local.tm_gmtoff) / 60 % 60));
	return buffer;
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

uint64_t monotonic_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t process_cpu_ns(void)
{
	return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

uint64_t realtime_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}
