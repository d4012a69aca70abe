/* SPDX-License-Identifier: BSD-2-Clause */
/* The settings, tables and programs of bpf/holders/. */
#pragma once

#include "hooks/config.h"
#include "hooks/hooks.h"

void holders_declare(struct hooks *hooks, const struct capture_config *config);

/* The most events that one CPU is expected to write in a second. */
uint64_t peak_event_rate(const struct settings *settings);
