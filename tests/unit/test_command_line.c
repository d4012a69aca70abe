// SPDX-License-Identifier: BSD-2-Clause
/* From a command line to the bytes of the report, for a profile whose numbers are known. */
#include <json-c/json.h>

#include "base/text.h"
#include "cli/options.h"
#include "cli/parse.h"
#include "hooks/settings.h"
#include "unit.h"

#define ARGV(...) ((char *[]){ "lockstat", __VA_ARGS__, NULL })

static struct arguments given;

static int parse(struct options *options, char **argv)
{
	int argc = 0;

	while (argv[argc])
		argc++;
	return arguments_parse(&given, argc, argv) ?: options_derive(&given, options);
}

static struct profile *sample_profile(void)
{
	struct profile *profile = profile_new(WAITER_KEYS);
	struct subject subject = {
		.stack = STACK(profile, "alloc_fd", "dup"),
		.lock = profile_lock(profile, &(struct lock){ .address = 0xffffffff82a06080,
							      .name = "tasklist_lock" }),
		.thread = profile_task(profile, 1234, 0,
				       &(struct task){ .pid = 1234, .comm = "bash" }),
		.cgroup = profile_cgroup(profile, &(struct cgroup){ .path = "/user.slice" }),
		.type = WAIT_RWLOCK_WRITE,
	};
	struct stats *stats;

	subject.process = subject.thread;
	stats = add_wait(profile, subject, (struct span){ .total = 13640 });
	stats->count = 42;
	stats->total = 192670;
	stats->min = 100;
	return profile;
}

static const char *render(struct profile *profile, char **argv)
{
	static char text[8192];
	FILE *out = fmemopen(text, sizeof(text), "w");
	struct options options;
	struct result *result;

	assert_int_equal(parse(&options, argv), 0);
	result = query_run(&options.query, profile);
	report_write(out, options.format, result, &options.report);
	fclose(out);
	result_free(result);
	arguments_free(&given);
	profile_free(profile);
	return text;
}

#define SAMPLE(...) render(sample_profile(), ARGV(__VA_ARGS__))
#define HEADING	    " contended   total wait     max wait     avg wait "
#define FIGURES	    "        42    192.67 us     13.64 us      4.59 us "

TEST(tables_are_laid_out_as_perfs)
{
	assert_string_equal(SAMPLE("-ab"), HEADING "        type   caller\n\n" FIGURES
						   "    rwlock:W   alloc_fd+0x3f\n");
	assert_string_equal(SAMPLE("-t"),
			    HEADING "         pid   comm\n\n" FIGURES "        1234   bash\n");
	assert_string_equal(SAMPLE("-l"), HEADING "           address   symbol\n\n" FIGURES
						  "  ffffffff82a06080   tasklist_lock (rwlock)\n");
	assert_string_equal(SAMPLE("--lock-cgroup"),
			    HEADING "  cgroup\n\n" FIGURES "  /user.slice\n");
	assert_string_equal(SAMPLE("-qv"), FIGURES "    rwlock:W   alloc_fd+0x3f\n"
						   "\t\t\t0xffffffff8100083f  alloc_fd+0x3f\n"
						   "\t\t\t0xffffffff8100033f  dup+0x3f\n");
}

TEST(the_separated_dialect_is_perfs)
{
	assert_string_equal(SAMPLE("-x,"),
			    "# output: contended, total wait, max wait, avg wait, type, caller\n"
			    "42, 192670, 13640, 4587, rwlock:W, alloc_fd+0x3f\n");
	assert_string_equal(SAMPLE("-x;", "-l", "-F", "wait_min"),
			    "# output: min wait; total wait; address; symbol; type\n"
			    "100; 192670; ffffffff82a06080; tasklist_lock; rwlock\n");
	assert_contains(
		SAMPLE("-x,", "-v"),
		"alloc_fd+0x3f, 0xffffffff8100083f alloc_fd+0x3f: 0xffffffff8100033f dup+0x3f\n"
		"# debug: total=42, bad=0, bad_task=0, bad_stack=0, bad_time=0, bad_data=0, "
		"bad_acquire=0, bad_acquired=0, bad_contended=0, bad_release=0\n");
}

TEST(the_debug_section_appears_when_something_was_bad)
{
	struct profile *profile = sample_profile();

	profile->rows.items[0].stats.count = 278;
	profile->failures[FAILURE_TASK] = 1;
	assert_contains(render(profile, ARGV("-a")),
			"\n\n=== output for debug ===\n\nbad: 1, total: 279\nbad rate: 0.36 %\n"
			"histogram of failure reasons\n       task: 1\n      stack: 0\n"
			"       time: 0\n       data: 0\nhistogram of events caused bad sequence\n"
			"    acquire: 0\n   acquired: 0\n  contended: 0\n    release: 0\n");
}

TEST(shorthands_combine_and_lists_add_up)
{
	assert_string_equal(SAMPLE("-tl", "--lock-cgroup", "-x,", "-F", "failed spin", "-Fshare",
				   "-k", "contended,share"),
			    "# output: failed, spin, share, contended, pid, comm, address, symbol, "
			    "type, cgroup\n"
			    "0, 0, 100.00, 42, 1234, bash, ffffffff82a06080, tasklist_lock, "
			    "rwlock, /user.slice\n");
}

TEST(csv_quotes_and_disarms)
{
	struct profile *profile = sample_profile();

	profile_task(profile, 1234, 0, &(struct task){ .pid = 1234, .comm = "@a,\"b\";=c" });
	assert_string_equal(render(profile, ARGV("--format=csv", "-t", "-F", "wait_total")),
			    "wait_total_ns,tid,thread\r\n192670,1234,\"'@a,\"\"b\"\"\\x3b=c\"\r\n");
}

static void assert_member(json_object *report, const char *path, const char *json)
{
	json_object *value;

	assert_int_equal(json_pointer_get(report, path, &value), 0);
	assert_string_equal(json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN), json);
}

TEST(json_keeps_the_parts_of_a_key_apart)
{
	json_object *report = json_tokener_parse(
		SAMPLE("--output=x.json", "--by", "caller,lock,process,context"));

	assert_member(report, "/format_version", "1");
	assert_member(report, "/rows/0/wait_min_ns", "100");
	assert_member(report, "/rows/0/caller/function", "\"alloc_fd\"");
	assert_member(report, "/rows/0/caller/offset", "63");
	assert_member(report, "/rows/0/lock/address", "\"0xffffffff82a06080\"");
	assert_member(report, "/rows/0/process", "{\"pid\":1234,\"comm\":\"bash\"}");
	assert_member(report, "/rows/0/context", "\"task\"");
	assert_member(report, "/debug/total", "42");
	json_object_put(report);
}

TEST(options_end_at_the_first_plain_word)
{
	struct options options;
	char **argv = ARGV("-bC0,2-4", "-Y", "rwsem,mutex:spin", "stress-ng", "--mmap", "-t");

	assert_int_equal(parse(&options, argv), 0);
	assert_ptr_equal(given.command, argv + 4);
	assert_false(options.traces_command);
	assert_memory_equal(options.capture.cpus.items, ((uint64_t[]){ 0, 2, 3, 4 }), 32);
	assert_int_equal(options.capture.types, WAIT_KIND_BIT(WAIT_RWSEM_READ) |
							WAIT_KIND_BIT(WAIT_RWSEM_WRITE) |
							WAIT_KIND_BIT(WAIT_MUTEX));
	arguments_free(&given);

	assert_int_equal(parse(&options, ARGV("--", "top")), 0);
	assert_true(options.traces_command);
	arguments_free(&given);
}

TEST(a_bad_value_is_named_with_its_option)
{
	static char *const cases[][2] = {
		{ "-C", "3-1" },    { "-C", "1-" },	   { "-p", "-5" },
		{ "--tid", "12x" }, { "-E", "0" },	   { "-M", "99999999" },
		{ "-x", "." },	    { "-F", "wait" },	   { "--by", "foo" },
		{ "-d", "0" },	    { "--format", "xml" }, { "--max-stack", "0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct options options;
		const char *message;
		int err;

		err = parse(&options, ARGV(cases[i][0], cases[i][1]));
		message = taken_error();
		assert_int_equal(err, -EINVAL);
		assert_contains(message, cases[i][0]);
		assert_contains(message, cases[i][1]);
		assert_contains(message, ". Give ");
		arguments_free(&given);
	}
}

TEST(recursion_misses_alone_bring_no_debug_section)
{
	struct profile *profile = sample_profile();

	profile->diagnostics[DIAG_SKIPPED_BEGIN] = profile->diagnostics[DIAG_SKIPPED_HOLDER] = 2;
	assert_null(strstr(render(profile, ARGV("-a")), "debug"));
}

TEST(values_are_taken_as_people_type_them)
{
	struct options options;

	assert_int_equal(parse(&options, ARGV("-Y", "Mutex,rwsem:w", "--format", "JSON", "--by",
					      "pid,tid", "-d", "1min", "-I", "1sec", "--min-wait",
					      "1µs", "-M", "64k", "-p", "12\n34\n")),
			 0);
	assert_int_equal(options.capture.types,
			 WAIT_KIND_BIT(WAIT_MUTEX) | WAIT_KIND_BIT(WAIT_RWSEM_WRITE));
	assert_string_equal(options.format->name, "json");
	assert_int_equal(options.query.by.bits, KEY_BIT(KEY_PROCESS) | KEY_BIT(KEY_THREAD));
	assert_int_equal(given.duration, 60000000000);
	assert_int_equal(options.interval, 1000000000);
	assert_int_equal(options.capture.min_wait, 1000);
	assert_int_equal(options.capture.nr_rows, 65536);
	assert_int_equal(options.capture.pids.nr, 2);
	assert_memory_equal(options.capture.pids.items, ((uint64_t[]){ 12, 34 }), 16);
	arguments_free(&given);
}

static uint32_t nr_rows_on(unsigned int nr_cpus, char **argv)
{
	struct kernel kernel = { .nr_cpus = nr_cpus, .probed = UINT32_MAX };
	struct settings settings;
	struct options options;

	assert_int_equal(parse(&options, argv), 0);
	assert_int_equal(settings_fill(&settings, &options.capture, &kernel, NULL), 0);
	arguments_free(&given);
	return settings.nr_rows;
}

TEST(a_command_gets_rows_for_threads_that_do_not_exist_yet)
{
	/* The threads that this machine has now can raise it. */
	assert_in_range(nr_rows_on(2, ARGV("--explain", "server")), 49152, 131072);
	assert_in_range(nr_rows_on(2, ARGV("--explain", "-a", "server")), 49152, 131072);
	assert_int_equal(nr_rows_on(64, ARGV("--explain", "server")), 131072);
	assert_int_equal(nr_rows_on(2, ARGV("--explain", "-M", "1k", "server")), 1024);
}

RUN_TESTS(T(recursion_misses_alone_bring_no_debug_section), T(values_are_taken_as_people_type_them),
	  T(tables_are_laid_out_as_perfs), T(the_separated_dialect_is_perfs),
	  T(the_debug_section_appears_when_something_was_bad),
	  T(shorthands_combine_and_lists_add_up), T(csv_quotes_and_disarms),
	  T(json_keeps_the_parts_of_a_key_apart), T(options_end_at_the_first_plain_word),
	  T(a_bad_value_is_named_with_its_option),
	  T(a_command_gets_rows_for_threads_that_do_not_exist_yet))
