// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/kernel/roles.h"

#include <limits.h>

#include "base/pattern.h"

/* Names here are matched without leading underscores and without a compiler's suffix. */
static const char *const tracing[] = {
	"bpf_trace_run*",	  "bpf_trace_contention_*",
	"traceiter_contention_*", "trace_contention_*",
	"do_trace_contention_*",  "perf_trace_contention_*",
	"perf_trace_lock*",	  "traceiter_lock_*",
	"lock_contended",	  NULL,
};

/* .sched.text has the sleeping locks' functions, but also code that merely takes locks. */
static const char *const in_scheduler_text[] = {
	"*mutex*", "*rwsem*", "rwbase_*", "*rtlock*",  "down*",		"up",
	"up_*",	   "ldsem_*", "percpu_*", "rt_*lock*", "remove_waiter", "mark_wakeup_next_waiter",
	NULL,
};

/* Locking code outside .sched.text and .spinlock.text, and wrappers that may not be inlined. */
static const char *const elsewhere[] = {
	"queued_*_lock_slowpath",
	"native_queued_spin_lock_slowpath",
	"pv_queued_spin_lock_slowpath",
	"resilient_*_lock*",
	"do_raw_*_lock",
	"raw_spin_rq_lock*",
	"rq_lock",
	"rq_lock_irq*",
	"task_rq_lock",
	"double_rq_lock",
	"spin_lock",
	"spin_lock_irq*",
	"spin_lock_bh",
	"atomic_dec_and_*lock*",
	"refcount_dec_and_*lock*",
	"mmap_read_lock",
	"mmap_read_lock_killable",
	"mmap_write_lock*",
	"mmap_*_unlock",
	"inode_lock",
	"inode_lock_shared*",
	"inode_lock_nested",
	"inode_lock_killable",
	"percpu_down_read*",
	"percpu_rwsem_wait",
	"rwsem_down_*",
	"rwsem_wake",
	"rwsem_spin_on_owner",
	"rwsem_optimistic_spin",
	"osq_lock",
	"down_common",
	"up_read",
	"up_write",
	"downgrade_write",
	"rt_spin_*lock*",
	"rt_read_*lock",
	"rt_write_*lock",
	"rt_mutex_slowlock*",
	"rt_mutex_schedule",
	"rtlock_slowlock*",
	NULL,
};

/*
 * Functions that only find a subsystem's lock and return with it held, or that take it only as the
 * slow path of a counter. The wait is attributed to their callers.
 */
/* clang-format off */
static const char *const wrappers[] = {
	/* Memory management */
	"folio_lruvec_lock*", "folio_lruvec_relock*", "compact_folio_lruvec_lock_irqsave",
	"compact_lock_irqsave", "lruvec_lock_irq*", "pte_offset_map_lock", "get_locked_pte",
	"pmd_lock", "pud_lock", "huge_pte_lock", "pmd_trans_huge_lock", "pud_trans_huge_lock",
	"madvise_lock", "lock_mm_and_find_vma", "get_mmap_lock_carefully",
	"upgrade_mmap_lock_carefully", "mmap_read_lock_maybe_expand", "folio_lock_anon_vma_read",
	"anon_vma_lock_*", "i_mmap_lock_*", "hugetlb_vma_lock_read", "hugetlb_vma_lock_write",
	"list_lru_lock*", "lock_list_lru_of_memcg", "swap_cluster_lock", "swap_cluster_get_and_lock*",
	/* File systems */
	"lockref_*", "lock_mount_hash", "lock_rename*", "lock_two_*", "namespace_lock",
	"filemap_invalidate_lock*", "pipe_lock", "pipe_double_lock", "super_lock*",
	"kernfs_open_file_mutex_lock", "kernfs_node_lock", "ext4_lock_group", "btrfs_inode_lock",
	"btrfs_tree_lock*", "btrfs_tree_read_lock*", "btrfs_lock_root_node",
	"btrfs_read_lock_root_node", "xfs_ilock", "xfs_ilock_*_map_shared", "xfs_ilock_iocb",
	"xfs_buf_lock", "fuse_lock_inode",
	/* Networking */
	"lock_sock", "lock_sock_nested", "lock_sock_fast", "sockopt_lock_sock", "rtnl_lock",
	"rtnl_lock_killable", "rtnl_lock_interruptible", "rtnl_net_lock*", "genl_lock", "nfnl_lock",
	"unix_state_double_lock", "unix_table_double_lock", "nf_conntrack_lock",
	"nf_conntrack_double_lock", "netif_tx_lock", "sch_tree_lock",
	/* Tasks, time and cgroups */
	"lock_task_sighand", "lock_timer", "lock_timer_base", "lock_hrtimer_base", "double_lock_irq",
	"double_lock_balance", "futex_q_lock", "futex_q_lockptr_lock", "cgroup_rstat_lock",
	"cgroup_rstat_cpu_lock", "css_rstat_lock", "css_rstat_cpu_lock", "cgroup_lock",
	"cgroup_attach_lock", "cgroup_kn_lock_live", "cpuset_lock", "cpuset_full_lock",
	"cpuset_callback_lock_irq", "cpus_read_lock", "cpus_write_lock", "timekeeper_lock_irqsave",
	"perf_event_ctx_lock_nested", "jump_label_lock", "cond_resched_lock",
	"cond_resched_rwlock_*",
	/* Others */
	"tty_lock", "tty_lock_interruptible", "tty_write_lock", "tty_ldisc_lock",
	"tty_ldisc_ref_wait", "console_lock", "shm_lock", "sem_lock", "htab_lock_bucket",
	"bpf_res_spin_lock*", "irq_get_desc_lock",
	NULL,
};
/* clang-format on */

/*
 * Locking functions in which a sleep is not a wait for a kernel lock. The waiter of a PI futex
 * sleeps in the last two.
 */
static const char *const not_waiting[] = {
	"*unlock*", "up", "up_*", "*wake*", "*proxy*", "rt_mutex_schedule", NULL,
};

struct pattern {
	const char *text;
	size_t literal; /* the length of the prefix before any wildcard */
	enum role role;
};

/* The patterns indexed by the first byte of a match, since there are 100,000 functions to try. */
struct pattern_index {
	vec(struct pattern) by_initial[UCHAR_MAX + 1];
};

static void index_patterns(struct pattern_index *index, const char *const *patterns, enum role role)
{
	for (; *patterns; patterns++) {
		const struct pattern pattern = { .text = *patterns,
						 .literal = strcspn(*patterns, "*"),
						 .role = role };

		for (int initial = 0; initial <= UCHAR_MAX; initial++)
			if (!pattern.literal || initial == (unsigned char)*pattern.text)
				vec_push(&index->by_initial[initial], pattern);
	}
}

static enum role listed_role(const struct pattern_index *index, const char *name)
{
	name += strspn(name, "_");
	vec_for_each(pattern, &index->by_initial[(unsigned char)*name])
		if (!strncmp(name, pattern->text, pattern->literal) &&
		    function_matches(name, pattern->text))
			return pattern->role;
	return ROLE_CALLER;
}

static enum role classify(const struct symtab *table, const struct pattern_index *index,
			  const struct symbol *symbol)
{
	if (!symbol->is_text)
		return ROLE_CALLER;
	if (symbol->module) {
		bool is_wrapper = listed_role(index, symbol->name) == ROLE_WRAPPER;

		return is_wrapper ? ROLE_WRAPPER : ROLE_CALLER;
	}
	if (symtab_within(table, MARK_LOCK_START, symbol->address))
		return ROLE_LOCKING;
	if (symtab_within(table, MARK_SCHED_START, symbol->address)) {
		bool is_locking = function_is_one_of(symbol->name, in_scheduler_text);

		return is_locking ? ROLE_LOCKING : ROLE_CALLER;
	}
	return listed_role(index, symbol->name);
}

void assign_roles(struct symtab *table)
{
	struct pattern_index index = {};

	index_patterns(&index, tracing, ROLE_TRACING);
	index_patterns(&index, elsewhere, ROLE_LOCKING);
	index_patterns(&index, wrappers, ROLE_WRAPPER);
	vec_for_each(symbol, &table->symbols)
		symbol->role = classify(table, &index, symbol);
	for (size_t i = 0; i < ARRAY_SIZE(index.by_initial); i++)
		vec_free(&index.by_initial[i]);
}

bool takes_lock_in(const struct stack *stack, const char *const *patterns)
{
	for (uint32_t i = 0; stack && i <= stack->caller; i++)
		if (function_is_one_of(stack->frames[i]->function, patterns))
			return true;
	return false;
}

uint64_t inner_rt_mutex_offset(uint8_t type, const struct stack *stack)
{
	static const char *const outer[] = { "rwbase_*_lock", "down_read*",	"down_write*",
					     "rt_read_lock",  "rt_write_lock*", NULL };

	return type == WAIT_RT_MUTEX && takes_lock_in(stack, outer) ? INNER_RT_MUTEX_OFFSET : 0;
}

bool waits_for_lock(const struct symtab *table, const struct symbol *symbol)
{
	return role_of(symbol) == ROLE_LOCKING && !function_is_one_of(symbol->name, not_waiting) &&
	       !symtab_within(table, MARK_LOCK_START, symbol->address);
}

bool is_part_of_release(const char *function)
{
	static const char *const releasing[] = {
		"*trace*_contended_release",
		"*trace*_mmap_lock*",
		"mmap_lock_*trace_*",
		"*trace*_sched_wak*",
		"*queued_spin_release*",
		"*_unlock*",
		"percpu_up_*",
		"try_to_wake_up",
		"*wake_up*",
		"*_wake_function",
		"rwsem_*wake",
		"*wake_bit*",
		"wake_page_function",
		"unlock_page",
		"unlock_buffer",
		"release_sock",
		"sockopt_release_sock",
		NULL,
	};

	return function_is_one_of(function, releasing);
}

bool is_part_of_sleep(const char *function)
{
	/* clang-format off */
	static const char *const sleeping[] = {
		"*trace*_sched_switch", "schedule", "schedule_timeout*", "schedule_preempt_disabled",
		"schedule_hrtimeout*", "io_schedule*", "*wait_for_common*", "wait_for_completion*",
		"folio_wait_bit*", "folio_lock*", "lock_page*", "bit_wait*", "*wait_on_bit*", "lock_buffer",
		"wait_transaction_*", "add_transaction_credits", "start_this_handle", "jbd2_*journal_start",
		"ext4_journal_start_sb", "*get_write_access", "vma_start_*", "vma_enter_locked",
		"wait_rcu_gp", "synchronize_*rcu*", "rcu_barrier*", NULL,
	};
	/* clang-format on */

	return function_is_one_of(function, sleeping);
}
