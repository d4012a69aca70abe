/* SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause) */
/* What a source can record about a wait, besides its kind, its context and its attributes. */
#pragma once

enum subject_part {
	PART_STACK = 1 << 0,
	PART_LOCK = 1 << 1,
	PART_INCARNATION = 1 << 2, /* with PART_LOCK: a reused address is a new lock */
	PART_THREAD = 1 << 3,
	PART_PROCESS = 1 << 4,
	PART_CGROUP = 1 << 5,
	PART_CPU = 1 << 6,
};
