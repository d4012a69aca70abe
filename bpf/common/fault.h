/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* Fault injection for the tests. In normal runs the verifier removes it as dead code. */
#pragma once

#include "bpf/common/state.h"

static __always_inline bool fault_is_due(enum fault fault)
{
	return settings.fault == fault &&
	       __sync_fetch_and_add(&usage.faults, 1) - settings.fault_after < settings.fault_count;
}
