/* SPDX-License-Identifier: BSD-2-Clause */
/* Deriving the BPF programs' read-only settings from the user's options. */
#pragma once

#include "hooks/config.h"
#include "kernel/cgroups.h"
#include "kernel/kernel.h"
#include "symbols/kernel/symtab.h"

static inline uint32_t power_of_two_from(uint32_t least)
{
	uint32_t power = 1;

	while (power < least)
		power *= 2;
	return power;
}

/* Fills the settings that all sources share. @cgroups may be NULL if @config does not need it. */
int settings_fill(struct settings *settings, const struct capture_config *config,
		  struct kernel *kernel, struct cgroups *cgroups);

/* Tells the hooks where the tracing and locking functions are, so that they can find the caller. */
void control_set_locking_code(struct control *control, const struct symtab *table);
