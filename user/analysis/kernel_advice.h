/* SPDX-License-Identifier: BSD-2-Clause */
/* What the kernel's locks protect, and what to try. runtimes/ has the advice for user locks. */
#pragma once

#include "runtimes/runtimes.h"

/* The first advice for which @fits is true, or NULL. */
const struct lock_advice *kernel_find_advice(advice_test *fits, const void *context);
