/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The thread that a user lock names as its owner. The lock's words are the traced program's, and may be anything. */
#pragma once

#include "bpf/common/pids.h"
#include "bpf/futexes/call.h"

/* In glibc's mutex and rwlock, counted in 32-bit words from the futex; in musl's, from the word before. */
enum {
	GLIBC_OWNER = 2,
	GLIBC_USERS = 3,
	GLIBC_KIND = 4,
	GLIBC_WRITER = 4,
	MUSL_TYPE = 0
};
#define MAX_MUTEX_KIND	      1024
#define MUSL_TYPES_WITH_OWNER 15

/* From the futex of the GIL's condition back to its last_holder, a PyThreadState. */
#define GIL_LAST_HOLDER	   64
#define THREAD_STATE_WORDS 28

/* Sets the call's owner if thread @id can hold a lock that @task waits for. */
static __always_inline void set_owner(struct futex_call *call, __u64 task, __u32 id)
{
	__u64 owner = id && id < MAX_PIDS ? find_thread(task_own_upid(task), id) : 0;
	__u64 mm = owner && (__u32)peek_field(task_own_upid(owner), struct upid, nr) == id ?
			   peek_field(owner, struct task_struct, mm) :
			   0;

	call->owner_id = id < MAX_PIDS ? id : 0;
	if (mm && (mm == peek_field(task, struct task_struct, mm) ||
		   !(call->word.signature & IS_PRIVATE)))
		call->owner = owner;
}

static __always_inline bool may_store_owner(const struct futex_call *call)
{
	return (call->word.signature & CALL_LOCK_PI) ||
	       !(call->word.signature & (EXPECTS_OTHER | EXPECTS_NEGATIVE));
}

static __always_inline __u32 stored_owner(const struct futex_call *call)
{
	__u32 signature = call->word.signature, in_value = call->value & FUTEX_TID_MASK;
	bool is_second = call->word.address & sizeof(__u32);
	const __u32 *words = call->words;

	if (signature & CALL_LOCK_PI)
		return (is_second ? words[1] : words[0]) & FUTEX_TID_MASK;
	if (signature & EXPECTS_3)
		return signature & CALL_WAIT_BITSET ? words[GLIBC_WRITER] : 0;
	if (is_second)
		return !(signature & EXPECTS_2) && words[MUSL_TYPE] < MAX_MUTEX_KIND &&
				       (words[MUSL_TYPE] & MUSL_TYPES_WITH_OWNER) ?
			       in_value :
			       0;
	/* A malloc arena and a stream have a flag or a pointer where a mutex has its owner. */
	if (words[GLIBC_USERS] - 1 >= MAX_PIDS || words[GLIBC_KIND] >= MAX_MUTEX_KIND)
		return 0;
	return (signature & EXPECTS_2) || words[GLIBC_OWNER] == in_value ? words[GLIBC_OWNER] : 0;
}

/* The call must have its words. */
__noinline int find_owner(struct futex_call *call, __u64 task)
{
	if (!call)
		return 0;
	set_owner(call, task, stored_owner(call));
	if (call->owner)
		call->word.signature |= HAS_OWNER;
	return 0;
}

static __always_inline void read_owner(struct futex_call *call)
{
	__u32 words[NR_FUTEX_WORDS];

	bpf_probe_read_user(words, sizeof(words), (void *)(call->word.address & ~7ULL));
	__builtin_memcpy(call->words, words, sizeof(words));
	find_owner(call, bpf_get_current_task());
}

/* The thread state's layout varies, but from Python 3.11 on its pthread_t is followed by the thread's id. */
__noinline int read_gil_owner(struct futex_call *call)
{
	__u64 state, word, before = 0;

	if (!call)
		return 0;
	state = peek_user((call->word.address & ~7ULL) - GIL_LAST_HOLDER, sizeof(state));
	for (int i = 0; state && i < THREAD_STATE_WORDS; i++, before = word) {
		word = peek_user(state + i * sizeof(word), sizeof(word));
		/* A pthread_t points to its thread's control block, which on x86 starts with its own address. */
		if (before >> 32 && word && word < MAX_PIDS &&
		    peek_user(before, sizeof(before)) == before) {
			set_owner(call, bpf_get_current_task(), word);
			break;
		}
	}
	return 0;
}
