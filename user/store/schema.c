// SPDX-License-Identifier: BSD-2-Clause
#include "store/schema.h"

#include <stdio.h>
#include <string.h>

#define NAMED "id INTEGER PRIMARY KEY, name TEXT"
#define SUMS                                                                                 \
	"subject INTEGER PRIMARY KEY REFERENCES subjects, count INTEGER, total_ns INTEGER, " \
	"min_ns INTEGER, max_ns INTEGER, spin_ns INTEGER, overlap_ns INTEGER, "              \
	"overlap_spin_ns INTEGER, failed INTEGER, unfinished INTEGER, observed_ns INTEGER"
#define HOLDS	     "estimated_ns INTEGER, holds INTEGER, hold_total_ns INTEGER, hold_max_ns INTEGER"
#define UNCOUNTED    "uncounted_ns INTEGER"
#define WAIT_DETAILS "unfinished_ns INTEGER, estimated_ns INTEGER, " UNCOUNTED ", samples INTEGER"
#define SLOW                                                                                    \
	"subject INTEGER PRIMARY KEY REFERENCES subjects, start_ns INTEGER, is_dated INTEGER, " \
	"wait_ns INTEGER, observed_ns INTEGER, failed INTEGER, unfinished INTEGER"
#define SPINS                                                                      \
	"stack INTEGER REFERENCES stacks, samples INTEGER, estimated_ns INTEGER, " \
	"type INTEGER REFERENCES lock_types"
#define SLEEPS \
	"stack INTEGER REFERENCES stacks, count INTEGER, total_ns INTEGER, is_in_kernel INTEGER"
#define BUDGET                                                                           \
	"thread INTEGER REFERENCES tasks, process INTEGER REFERENCES tasks, part TEXT, " \
	"time_ns INTEGER"
#define CGROUP "cgroup INTEGER REFERENCES cgroups"
#define ACTIVITIES                                                                   \
	"thread INTEGER REFERENCES tasks, process INTEGER REFERENCES tasks, " CGROUP \
	", site INTEGER REFERENCES stacks, activity TEXT, time_ns INTEGER"
/* The waiter, in tables without a subject. known_keys has a bit for each id in the table keys. */
#define WHOSE                                                                                 \
	"thread INTEGER REFERENCES tasks, process INTEGER REFERENCES tasks, " CGROUP          \
	", lock INTEGER REFERENCES locks, cpu INTEGER, context INTEGER REFERENCES contexts, " \
	"known_keys INTEGER"

#define OF_INTERVAL "interval INTEGER REFERENCES intervals, "

/* clang-format off */
const struct store_table_info store_tables[NR_TABLES] = {
	[TABLE_LOCK_TYPES] = { .name = "lock_types",
		.columns = "id INTEGER PRIMARY KEY, name TEXT, family TEXT" },
	[TABLE_CONTEXTS] = { .name = "contexts", .columns = NAMED },
	[TABLE_FAILURE_REASONS] = { .name = "failure_reasons", .columns = NAMED },
	[TABLE_STATES] = { .name = "states", .columns = NAMED },
	[TABLE_SITE_KINDS] = { .name = "site_kinds", .columns = NAMED },
	[TABLE_BUCKETS] = { .name = "buckets",
		.columns = "id INTEGER PRIMARY KEY, from_ns INTEGER, to_ns INTEGER" },
	[TABLE_KEYS] = { .name = "keys",
		.columns = "id INTEGER PRIMARY KEY, name TEXT, recorded INTEGER" },
	[TABLE_RUNS] = { .name = "runs",
		.columns = "id INTEGER PRIMARY KEY, host TEXT, kernel TEXT, build_id TEXT, "
			   "options TEXT, start_ns INTEGER, duration_ns INTEGER, "
			   "min_wait_ns INTEGER" },
	[TABLE_INTERVALS] = { .name = "intervals", .is_optional = true,
		.columns = "id INTEGER PRIMARY KEY, run INTEGER REFERENCES runs, "
			   "start_ns INTEGER, duration_ns INTEGER" },
	[TABLE_FAILURES] = { .name = "failures",
		.columns = "reason INTEGER PRIMARY KEY REFERENCES failure_reasons, count INTEGER" },
	[TABLE_COUNTERS] = { .name = "counters", .columns = "name TEXT, value INTEGER" },
	[TABLE_NOTES] = { .name = "notes",
		.columns = "text TEXT, is_hint INTEGER",
		.added = "is_routine INTEGER, topic TEXT" },
	[TABLE_HOSTS] = { .name = "hosts", .columns = NAMED },
	[TABLE_CGROUPS] = { .name = "cgroups", .columns = "id INTEGER PRIMARY KEY, path TEXT",
		.added = "container TEXT, pod TEXT, unit TEXT" },
	[TABLE_FILES] = { .name = "files", .is_optional = true,
		.columns = "id INTEGER PRIMARY KEY, path TEXT, build_id TEXT" },
	[TABLE_FRAMES] = { .name = "frames",
		.columns = "id INTEGER PRIMARY KEY, address INTEGER, function TEXT, "
			   "offset INTEGER, module TEXT",
		.added = "file INTEGER REFERENCES files, callee TEXT" },
	[TABLE_SOURCE_LINES] = { .name = "source_lines",
		.columns = "frame INTEGER REFERENCES frames, depth INTEGER, function TEXT, "
			   "file TEXT, line INTEGER" },
	[TABLE_STACKS] = { .name = "stacks",
		.columns = "id INTEGER PRIMARY KEY, shown_depth INTEGER, caller_depth INTEGER, "
			   "caller INTEGER REFERENCES frames" },
	[TABLE_STACK_FRAMES] = { .name = "stack_frames",
		.columns = "stack INTEGER REFERENCES stacks, depth INTEGER, "
			   "frame INTEGER REFERENCES frames" },
	[TABLE_LOCKS] = { .name = "locks",
		.columns = "id INTEGER PRIMARY KEY, address INTEGER, name TEXT, instance TEXT, "
			   "caches TEXT",
		.added = "incarnation INTEGER, path TEXT, inode INTEGER, device INTEGER, "
			 "address_space INTEGER" },
	[TABLE_TASKS] = { .name = "tasks",
		.columns = "id INTEGER PRIMARY KEY, kernel_id INTEGER, birth INTEGER, "
			   "pid INTEGER, comm TEXT" },
	[TABLE_HOLDERS] = { .name = "holders",
		.columns = "id INTEGER PRIMARY KEY, thread INTEGER REFERENCES tasks, "
			   "process INTEGER REFERENCES tasks, "
			   "cgroup INTEGER REFERENCES cgroups, site INTEGER REFERENCES stacks, "
			   "site_kind INTEGER REFERENCES site_kinds, "
			   "context INTEGER REFERENCES contexts",
		.added = "comm TEXT" },
	[TABLE_LINKS] = { .name = "links",
		.columns = "id INTEGER PRIMARY KEY, lock INTEGER REFERENCES locks, "
			   "holder INTEGER REFERENCES holders, stack INTEGER REFERENCES stacks, "
			   "next INTEGER REFERENCES links, type INTEGER REFERENCES lock_types, "
			   "state INTEGER REFERENCES states, observed INTEGER" },
	[TABLE_SUBJECTS] = { .name = "subjects",
		.columns = "id INTEGER PRIMARY KEY, stack INTEGER REFERENCES stacks, "
			   "lock INTEGER REFERENCES locks, thread INTEGER REFERENCES tasks, "
			   "process INTEGER REFERENCES tasks, "
			   "cgroup INTEGER REFERENCES cgroups, "
			   "holder INTEGER REFERENCES holders, host INTEGER REFERENCES hosts, "
			   "cpu INTEGER, node INTEGER, type INTEGER REFERENCES lock_types, "
			   "context INTEGER REFERENCES contexts, lost_keys INTEGER" },
	[TABLE_ATTRIBUTES] = { .name = "attributes", .is_optional = true,
		.columns = "subject INTEGER REFERENCES subjects, key INTEGER REFERENCES keys, "
			   "value TEXT" },
	[TABLE_WAITS] = { .name = "waits", .columns = SUMS,
		.added = WAIT_DETAILS },
	[TABLE_BLAME] = { .name = "blame", .columns = SUMS, .added = HOLDS ", " UNCOUNTED },
	[TABLE_HISTOGRAMS] = { .name = "histograms",
		.columns = "subject INTEGER REFERENCES subjects, "
			   "bucket INTEGER REFERENCES buckets, count INTEGER" },
	[TABLE_REASONS] = { .name = "reasons",
		.columns = "subject INTEGER REFERENCES subjects, "
			   "stack INTEGER REFERENCES stacks, chain INTEGER REFERENCES links, "
			   "wait_ns INTEGER, state INTEGER REFERENCES states" },
	[TABLE_SLOWEST] = { .name = "slowest", .columns = SLOW },
	[TABLE_BLOCKED] = { .name = "blocked",
		.columns = "subject INTEGER PRIMARY KEY REFERENCES subjects, function TEXT, "
			   "at_least_ns INTEGER, ended INTEGER" },
	[TABLE_SAMPLER] = { .name = "sampler", .columns = "hz INTEGER, event TEXT" },
	[TABLE_SPINNING] = { .name = "spinning", .columns = SPINS, .added = WHOSE },
	[TABLE_DEADLOCKS] = { .name = "deadlocks", .is_optional = true,
		.columns = "is_first INTEGER, thread INTEGER REFERENCES tasks, "
			   "process INTEGER REFERENCES tasks, lock INTEGER REFERENCES locks, "
			   "type INTEGER REFERENCES lock_types, stack INTEGER REFERENCES stacks",
		.added = CGROUP ", cpu INTEGER" },
	[TABLE_UNCLASSIFIED] = { .name = "unclassified_sleeps", .is_optional = true,
		.columns = SLEEPS, .added = WHOSE ", estimated_ns INTEGER" },
	[TABLE_BUDGET] = { .name = "budget", .is_optional = true,
		.columns = BUDGET, .added = CGROUP },
	[TABLE_ACTIVITIES] = { .name = "activities", .columns = ACTIVITIES, .is_optional = true },
	[TABLE_STALL] = { .name = "stall", .is_optional = true,
		.columns = SLOW ", trigger_ns INTEGER" },
	[TABLE_INTERVAL_WAITS] = { .name = "interval_waits", .is_optional = true,
		.columns = OF_INTERVAL SUMS ", open_ns INTEGER",
		.added = WAIT_DETAILS },
	[TABLE_INTERVAL_BLAME] = { .name = "interval_blame", .is_optional = true,
		.columns = OF_INTERVAL SUMS ", " HOLDS ", open_ns INTEGER", .added = UNCOUNTED },
	[TABLE_INTERVAL_SPINNING] = { .name = "interval_spinning", .is_optional = true,
		.columns = OF_INTERVAL SPINS, .added = WHOSE },
	[TABLE_INTERVAL_UNCLASSIFIED] = { .name = "interval_unclassified_sleeps", .is_optional = true,
		.columns = OF_INTERVAL SLEEPS, .added = WHOSE ", estimated_ns INTEGER" },
	[TABLE_INTERVAL_BUDGET] = { .name = "interval_budget", .is_optional = true,
		.columns = OF_INTERVAL BUDGET ", " CGROUP },
	[TABLE_INTERVAL_ACTIVITIES] = { .name = "interval_activities", .is_optional = true,
		.columns = OF_INTERVAL ACTIVITIES },
	[TABLE_CHECKSUMS] = { .name = "checksums", .columns = "name TEXT, value INTEGER" },
};
/* clang-format on */

int columns_count(const char *definition)
{
	int nr = 0;

	for (; definition; definition = strchr(definition + 1, ','))
		nr++;
	return nr;
}

const char *columns_name(const char *definition, int index, int *length)
{
	while (index--)
		definition += strcspn(definition, ",") + 1;
	definition += strspn(definition, " ");
	*length = (int)strcspn(definition, " ");
	return definition;
}

const char *checksum_name(enum store_table table, int index, char buffer[CHECKSUM_NAME_SIZE])
{
	const char *column;
	int length;

	if (!index)
		return store_tables[table].name;
	column = columns_name(store_tables[table].added, index - 1, &length);
	snprintf(buffer, CHECKSUM_NAME_SIZE, "%s.%.*s", store_tables[table].name, length, column);
	return buffer;
}

uint64_t checksum_number(uint64_t sum, uint64_t number)
{
	/* Not HASH_MULTIPLIER: this value is part of the file format. */
	sum = (sum + number + 1) * 0x9e3779b97f4a7c15ULL;
	return sum ^ sum >> 32;
}

uint64_t checksum_text(uint64_t sum, const char *text)
{
	for (const char *at = text; at && *at; at++)
		sum = checksum_number(sum, (unsigned char)*at);
	return checksum_number(sum, text ? UINT32_MAX : UINT32_MAX - 1);
}

#define FIGURES                                                         \
	"sum(w.count) AS contended, sum(w.total_ns) AS wait_total_ns, " \
	"max(w.max_ns) AS wait_max_ns, min(w.min_ns) AS wait_min_ns "
#define OF_WAITS     "FROM waits w JOIN subjects s ON s.id = w.subject "
#define IS_LOST(key) "s.lost_keys >> (SELECT id FROM keys WHERE name = '" key "') & 1"
#define WORST_FIRST  "ORDER BY wait_total_ns DESC;"

/* clang-format off */
const char store_views[] =
	"CREATE VIEW frame_names AS SELECT id, CASE WHEN function IS NULL "
	"THEN printf('0x%x', address) ELSE printf('%s+0x%x', function, offset) END "
	"|| coalesce(' [' || module || ']', '') AS name FROM frames;"

	"CREATE VIEW callers AS SELECT " FIGURES ", "
	"CASE WHEN " IS_LOST("type") " THEN '[overflow]' ELSE t.name END AS type, "
	"coalesce(f.name, CASE WHEN " IS_LOST("caller") " THEN '[overflow]' ELSE '[unknown stack]' END) "
	"AS caller " OF_WAITS "LEFT JOIN lock_types t ON t.id = s.type "
	"LEFT JOIN stacks k ON k.id = s.stack LEFT JOIN frame_names f ON f.id = k.caller "
	"GROUP BY 5, 6 " WORST_FIRST

	"CREATE VIEW call_stacks AS SELECT k.id AS stack, x.depth - k.shown_depth AS depth, "
	"f.name AS frame FROM stacks k JOIN stack_frames x ON x.stack = k.id "
	"JOIN frame_names f ON f.id = x.frame WHERE x.depth >= k.shown_depth ORDER BY 1, 2;"

	"CREATE VIEW by_lock AS SELECT " FIGURES ", printf('%016x', l.address) AS address, "
	"l.name AS name, t.family AS type, l.instance AS instance, l.path AS path, "
	"nullif(l.inode, 0) AS inode " OF_WAITS
	"LEFT JOIN locks l ON l.id = s.lock LEFT JOIN lock_types t ON t.id = s.type "
	"GROUP BY l.id, t.family " WORST_FIRST

	"CREATE VIEW by_thread AS SELECT " FIGURES ", t.pid AS tid, t.comm AS comm, "
	"c.name AS context " OF_WAITS "LEFT JOIN tasks t ON t.id = s.thread "
	"JOIN contexts c ON c.id = s.context GROUP BY t.id, c.id " WORST_FIRST

	"CREATE VIEW by_cgroup AS SELECT " FIGURES ", c.path AS cgroup " OF_WAITS
	"LEFT JOIN cgroups c ON c.id = s.cgroup GROUP BY c.id " WORST_FIRST

	"CREATE VIEW by_holder AS SELECT " FIGURES ", sum(w.observed_ns) AS observed_ns, "
	"t.pid AS tid, h.comm AS comm FROM blame w JOIN subjects s ON s.id = w.subject "
	"LEFT JOIN holders h ON h.id = s.holder LEFT JOIN tasks t ON t.id = h.thread "
	"GROUP BY t.id, h.comm, h.context " WORST_FIRST

	"CREATE VIEW by_interval AS SELECT i.start_ns AS start_ns, i.duration_ns AS duration_ns, "
	"l.name AS name, t.family AS type, " FIGURES "FROM interval_waits w "
	"JOIN intervals i ON i.id = w.interval JOIN subjects s ON s.id = w.subject "
	"LEFT JOIN locks l ON l.id = s.lock LEFT JOIN lock_types t ON t.id = s.type "
	"WHERE w.count OR w.uncounted_ns GROUP BY i.id, l.name, t.family ORDER BY i.id, wait_total_ns DESC;"

	"CREATE VIEW debug AS SELECT r.name AS name, f.count AS value FROM failures f "
	"JOIN failure_reasons r ON r.id = f.reason UNION ALL SELECT name, value FROM counters;";
/* clang-format on */
