// SPDX-License-Identifier: BSD-2-Clause
/* The settings of the holders' hooks, from the options and a kernel that is made up. */
#include <bpf/btf.h>

#include "bpf/abi/throttle.h"
#include "sources/holders/declare.h"
#include "unit.h"

#define PERCENT(n) ((n) * (1 << SHARE_SHIFT) / 100)

/* The member is at @offset bytes. Returns the id of the structure. */
static int add_struct(struct btf *btf, const char *name, const char *member, int type, int offset)
{
	int id = btf__add_struct(btf, name, 64);

	assert_int_equal(btf__add_field(btf, member, type, 8 * offset, 0), 0);
	return id;
}

static struct holder_settings declared(unsigned int nr_cpus, uint32_t limit,
				       const struct capture_config *config)
{
	struct kernel kernel = { .nr_cpus = nr_cpus,
				 .probed = UINT32_MAX,
				 .btf = btf__new_empty() };
	struct hooks *hooks = hooks_new(&kernel, &(struct settings){ .throttle.limit = limit });
	int word = btf__add_int(kernel.btf, "long", 8, 0);
	struct holder_settings settings;

	add_struct(kernel.btf, "rw_semaphore", "owner", word, 8);
	add_struct(kernel.btf, "rwbase_rt", "rtmutex",
		   add_struct(kernel.btf, "rt_mutex_base", "owner", word, 24), 16);
	holders_declare(hooks, config);
	settings = hooks->settings.holders;
	hooks_free(hooks);
	btf__free(kernel.btf);
	return settings;
}

TEST(a_locks_quota_of_events_would_use_up_the_limit)
{
	const struct capture_config plain = {};

	/* At a microsecond for each, in 67 ms. */
	assert_in_range(declared(1, PERCENT(2), &plain).event_quota, 1340, 1342);
	assert_int_equal(declared(1, PERCENT(1) / 10, &plain).event_quota, THROTTLED_QUOTA);
	assert_int_equal(declared(1, PERCENT(50), &plain).event_quota, 8192);
	assert_int_equal(declared(1, 0, &plain).event_quota, 8192);
	assert_int_equal(
		declared(1, PERCENT(2), &(struct capture_config){ .samples_holders_early = true })
			.event_quota,
		8);
	assert_int_equal(
		declared(1, PERCENT(2), &(struct capture_config){ .debug.holder_quota = 5 })
			.event_quota,
		5);
}

TEST(a_ring_lasts_for_100_ms_unless_all_of_them_would_take_over_32_mb)
{
	static const struct {
		uint32_t nr_cpus, limit, nr_entries;
	} cases[] = {
		{ 2, PERCENT(5), 16384 }, { 2, PERCENT(6), 65536 },  { 8, 0, 65536 },
		{ 9, 0, 32768 },	  { 128, PERCENT(2), 4096 }, { 4096, PERCENT(2), 2048 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(
			declared(cases[i].nr_cpus, cases[i].limit, &(struct capture_config){})
				.nr_entries,
			cases[i].nr_entries);
}

TEST(sites_and_cgroups_are_recorded_only_for_their_keys)
{
	const enum key keys[] = { KEY_HOLDER, KEY_HOLDER_SITE, KEY_HOLDER_STACK,
				  KEY_HOLDER_CGROUP };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const struct holder_settings settings =
			declared(1, 0, &(struct capture_config){ .keys = KEY_BIT(keys[i]) });

		assert_int_equal(!!settings.sites,
				 keys[i] == KEY_HOLDER_SITE || keys[i] == KEY_HOLDER_STACK);
		assert_int_equal(!!settings.cgroups, keys[i] == KEY_HOLDER_CGROUP);
	}
}

TEST(a_kind_of_lock_has_an_owner_field_only_if_the_kernel_has_it)
{
	const uint16_t wanted[MAX_WAIT_KINDS] = { [WAIT_RWSEM_READ] = 8,
						  [WAIT_RWSEM_WRITE] = 8,
						  [WAIT_RT_MUTEX] = 24,
						  [WAIT_RT_READ] = 16 + 24 };
	const struct holder_settings settings = declared(1, 0, &(struct capture_config){});

	for (size_t kind = 0; kind < MAX_WAIT_KINDS; kind++)
		assert_int_equal(settings.owner_offsets[kind], wanted[kind] ?: NO_OWNER_FIELD);
}

RUN_TESTS(T(a_locks_quota_of_events_would_use_up_the_limit),
	  T(a_ring_lasts_for_100_ms_unless_all_of_them_would_take_over_32_mb),
	  T(sites_and_cgroups_are_recorded_only_for_their_keys),
	  T(a_kind_of_lock_has_an_owner_field_only_if_the_kernel_has_it))
