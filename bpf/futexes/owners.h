/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* The thread that a user lock names as its owner. The lock's words are untrusted user memory. */
#pragma once

#include "bpf/common/pids.h"
#include "bpf/futexes/call.h"

#define MAX_MUTEX_KIND 1024

/* The thread @id, if it can hold a lock that @task waits for in a call with that @signature. Else 0. */
__noinline __u64 find_owner_task(__u64 task, __u32 id, __u32 signature)
{
	__u64 owner = id && id < MAX_PIDS ? find_thread(task_own_upid(task), id) : 0, mm;

	if (!owner || (__u32)peek_field(task_own_upid(owner), struct upid, nr) != id)
		return 0;
	mm = peek_field(owner, struct task_struct, mm);
	if (!mm || (mm != peek_field(task, struct task_struct, mm) && (signature & IS_PRIVATE)))
		return 0;
	return owner;
}

static __always_inline void set_owner(struct futex_call *call, __u64 task, __u32 id)
{
	call->owner_id = id < MAX_PIDS ? id : 0;
	call->owner = find_owner_task(task, id, call->word.signature) ?: call->owner;
}

static __always_inline bool may_store_owner(const struct futex_call *call)
{
	return (call->word.signature & (CALL_LOCK_PI | ON_OBJECT)) ||
	       !(call->word.signature & (EXPECTS_OTHER | EXPECTS_NEGATIVE));
}

static __always_inline __u32 word_of(const struct futex_call *call, __u64 index)
{
	barrier_var(index);
	return index < NR_FUTEX_WORDS ? call->words[index] : 0;
}

/* The owner of a mutex that is laid out as type, then futex. */
static __always_inline __u32 owner_in_futex(const struct futex_call *call)
{
	__u32 type = call->words[0];

	if ((call->word.signature & EXPECTS_2) || type >= MAX_MUTEX_KIND ||
	    !(type & settings.runtimes.types_with_owner))
		return 0;
	return call->value & FUTEX_TID_MASK;
}

/* The owner of a mutex that starts with its futex. Other locks have a flag or a pointer there. */
static __always_inline __u32 owner_after_futex(const struct futex_call *call)
{
	const volatile struct mutex_words *at = &settings.runtimes.mutex;
	__u32 owner = word_of(call, at->owner);

	if (word_of(call, at->users) - 1 >= MAX_PIDS || word_of(call, at->kind) >= MAX_MUTEX_KIND)
		return 0;
	if (!(call->word.signature & EXPECTS_2) && owner != (call->value & FUTEX_TID_MASK))
		return 0;
	return owner;
}

static __always_inline __u32 stored_owner(const struct futex_call *call)
{
	bool is_second = call->word.address & sizeof(__u32);
	__u32 signature = call->word.signature;

	if (signature & ON_OBJECT)
		return call->owner_id;
	if (signature & CALL_LOCK_PI)
		return word_of(call, is_second) & FUTEX_TID_MASK;
	if (signature & EXPECTS_3)
		return signature & CALL_WAIT_BITSET ? word_of(call, settings.runtimes.writer_word) :
						      0;
	return is_second ? owner_in_futex(call) : owner_after_futex(call);
}

/* call->words must have been read. */
__noinline int find_owner(struct futex_call *call, __u64 task)
{
	if (!call)
		return 0;
	set_owner(call, task, stored_owner(call));
	if (call->owner)
		call->word.signature |= HAS_OWNER;
	return 0;
}

static __always_inline void read_futex_words(struct futex_call *call)
{
	__u32 words[NR_FUTEX_WORDS];

	if (call->word.signature & ON_OBJECT)
		return;
	bpf_probe_read_user(words, sizeof(words), (void *)(call->word.address & ~7ULL));
	__builtin_memcpy(call->words, words, sizeof(words));
}

__noinline int read_owner(struct futex_call *call)
{
	if (call) {
		read_futex_words(call);
		find_owner(call, bpf_get_current_task());
	}
	return 0;
}

/* The id that the lock has in its owner's place. It need not be a thread's. */
__noinline int read_owner_id(struct futex_call *call)
{
	if (!call)
		return 0;
	read_futex_words(call);
	return stored_owner(call);
}

/* Finds the owner by the struct lock_probe of @rule, if that says how. */
__noinline int probe_owner(struct futex_call *call, __u32 rule)
{
	const volatile struct lock_probe *probe = &settings.runtimes.probes[rule % MAX_SLEEP_RULES];
	__u64 state, word, before = 0;

	if (!call || !probe->owner_words)
		return 0;
	state = peek_user((call->word.address & ~7ULL) + probe->owner_at, sizeof(state));
	for (int i = 0; state && i < MAX_PROBE_WORDS && i < probe->owner_words;
	     i++, before = word) {
		word = peek_user(state + i * sizeof(word), sizeof(word));
		/* A pthread_t points to the TCB, which on x86 starts with its own address. */
		if (before >> 32 && word && word < MAX_PIDS &&
		    peek_user(before, sizeof(before)) == before) {
			set_owner(call, bpf_get_current_task(), word);
			break;
		}
	}
	return 0;
}
