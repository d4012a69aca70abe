/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What the sleeps on each stack are. User space says so for futex calls, and the hooks for the kernel's stacks. */
#pragma once

#include "bpf/common/state.h"

ARRAY_MAP(verdicts, struct verdict); /* by stack */

static __always_inline struct verdict verdict_of(__u32 stack)
{
	const struct verdict *verdict = array_at(&verdicts, stack);

	return (struct verdict){ .word = verdict ? READ_ONCE(verdict->word) : 0 };
}

static __always_inline void set_verdict(__u32 stack, struct verdict verdict)
{
	struct verdict *stored = stack ? array_at(&verdicts, stack) : NULL;

	if (stored)
		WRITE_IF_CHANGED(stored->word, verdict.word);
}

static __always_inline struct verdict present_verdict(const struct sleep *sleep)
{
	return sleep->verdict.class == SLEEP_PENDING ? verdict_of(sleep->stack) : sleep->verdict;
}
