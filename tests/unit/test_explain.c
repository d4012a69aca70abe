// SPDX-License-Identifier: BSD-2-Clause
/* Which findings there are, and their advice. */
#include "analysis/advice.h"
#include "analysis/explain.h"
#include "base/units.h"
#include "unit.h"

static size_t nr_findings(int nr_waits, uint64_t spinning)
{
	struct profile *profile = profile_new(ALWAYS_KEYS | STACK_KEYS | LOCK_KEYS);
	const struct subject subject = {
		.stack = STACK(profile, "fdget_pos"),
		.lock = profile_lock(profile, &(struct lock){ .name = "file.f_pos_lock" }),
		.type = WAIT_MUTEX,
	};
	struct explanation *explanation;
	struct result *result;
	size_t nr;

	profile->duration = 10 * NS_PER_SEC;
	profile_add_run(profile, &(struct run){ .duration = profile->duration });
	profile->stall =
		(struct stall){ NS_PER_SEC, { .subject = subject, .length = 2 * NS_PER_SEC } };
	for (int i = 0; i < nr_waits; i++)
		add_wait(profile, subject, (struct span){ .total = 2 * NS_PER_SEC });
	if (spinning)
		vec_push(&profile->rows,
			 spin_row(&(struct subject){ .stack = subject.stack, .type = WAIT_MUTEX },
				  1, spinning));
	result = query_run(&(struct query){}, profile);
	explanation = explain(result);
	nr = explanation->findings.nr;
	assert_true(nr && explanation->findings.items[0].is_stall);
	explanation_free(explanation);
	result_free(result);
	profile_free(profile);
	return nr;
}

TEST(a_lock_whose_only_wait_is_the_stall_is_one_finding)
{
	assert_int_equal(nr_findings(1, 0), 1);
}

TEST(other_waits_and_spinning_keep_their_finding)
{
	assert_int_equal(nr_findings(2, 0), 2);
	assert_int_equal(nr_findings(1, NS_PER_SEC), 2);
}

static struct result *result_of_one_wait(struct profile *profile, const char *name,
					 enum wait_kind type)
{
	profile->duration = NS_PER_SEC;
	profile_add_run(profile, &(struct run){ .duration = profile->duration });
	add_wait(profile,
		 (struct subject){ .stack = STACK(profile, "caller"),
				   .lock = profile_lock(profile, &(struct lock){ .name = name }),
				   .type = type },
		 (struct span){ .total = NS_PER_MS });
	return query_run(&(struct query){}, profile);
}

TEST(spinning_on_a_spinlock_is_not_charged_to_its_callers_mutex)
{
	struct profile *profile = profile_new(ALWAYS_KEYS | STACK_KEYS | LOCK_KEYS);
	struct result *result;
	struct explanation *explanation;

	vec_push(&profile->rows, spin_row(&(struct subject){ .stack = STACK(profile, "caller"),
							     .type = WAIT_SPINLOCK },
					  1, NS_PER_SEC));
	result = result_of_one_wait(profile, "unix_sock.iolock", WAIT_MUTEX);
	explanation = explain(result);
	assert_int_equal(explanation->findings.items->subject.type, WAIT_SPINLOCK);
	explanation_free(explanation);
	result_free(result);
	profile_free(profile);
}

TEST(a_programs_mutex_gets_no_advice_for_the_kernels_lock_of_that_name)
{
	struct finding finding = { .subject = { .lock = &(struct lock){ .name = "file_lock" },
						.type = WAIT_FILE_LOCK } };

	assert_non_null(advice_for(&finding).lock);
	finding.subject.type = WAIT_USER_MUTEX;
	assert_null(advice_for(&finding).lock);
}

TEST(the_flag_that_takes_cgroup_mutex_is_not_advised_against_it)
{
	struct finding finding = { .subject.lock = &(struct lock){ .name = "cgroup_mutex" } };

	assert_null(strstr(advice_for(&finding).remedy, "CLONE_INTO_CGROUP"));
	finding.subject.lock = &(struct lock){ .name = "cgroup_threadgroup_rwsem" };
	assert_contains(advice_for(&finding).remedy, "CLONE_INTO_CGROUP");
}

RUN_TESTS(T(the_flag_that_takes_cgroup_mutex_is_not_advised_against_it),
	  T(spinning_on_a_spinlock_is_not_charged_to_its_callers_mutex),
	  T(a_programs_mutex_gets_no_advice_for_the_kernels_lock_of_that_name),
	  T(a_lock_whose_only_wait_is_the_stall_is_one_finding),
	  T(other_waits_and_spinning_keep_their_finding))
