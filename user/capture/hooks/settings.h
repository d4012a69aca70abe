/* SPDX-License-Identifier: BSD-2-Clause */
/* Deriving the BPF programs' read-only settings from the user's options. */
#pragma once

#include "capture/config.h"
#include "kernel/cgroups.h"
#include "kernel/kernel.h"
#include "symbols/kernel/symtab.h"

/* @cgroups may be NULL if @config has no use for them. */
int settings_fill(struct settings *settings, const struct capture_config *config,
		  struct kernel *kernel, const struct cgroups *cgroups);

/* Tells the hooks where the tracing and locking functions are, so that they can find the caller. */
void control_set_locking_code(struct control *control, const struct symtab *table);
