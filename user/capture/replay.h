/* SPDX-License-Identifier: BSD-2-Clause */
/* Running capture on an event log instead of a kernel. It needs no privileges and no threads. */
#pragma once

#include "hooks/config.h"

/* Takes ownership of @profile. One whose is_interval is false is the last. */
typedef int profile_consumer(void *context, struct profile *profile);

/* Replays the log that @config names, which must have @needed_keys. Stops if @consume fails. */
int replay_log(const struct capture_config *config, uint32_t needed_keys, profile_consumer *consume,
	       void *context);
