/* SPDX-License-Identifier: BSD-2-Clause */
/* The settings, tables and programs of bpf/holders/. */
#pragma once

#include "hooks/config.h"
#include "hooks/hooks.h"

void holders_declare(struct hooks *hooks, const struct capture_config *config);
