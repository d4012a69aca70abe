// SPDX-License-Identifier: BSD-2-Clause
/* When a stall's lock has a finding of its own beside the stall's. */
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
	profile->stall = (struct stall){ NS_PER_SEC, { subject, .length = 2 * NS_PER_SEC } };
	for (int i = 0; i < nr_waits; i++)
		add_wait(profile, subject, (struct span){ .total = 2 * NS_PER_SEC });
	if (spinning)
		vec_push(&profile->spinning.spins,
			 (struct spin){ subject.stack, 1, spinning, WAIT_MUTEX });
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

RUN_TESTS(T(a_lock_whose_only_wait_is_the_stall_is_one_finding),
	  T(other_waits_and_spinning_keep_their_finding))
