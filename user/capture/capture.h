/* SPDX-License-Identifier: BSD-2-Clause */
/* Tracing the running kernel into profiles. The collector drives it once it has started. */
#pragma once

#include "capture/collector.h"
#include "hooks/config.h"
#include "hooks/tables.h"
#include "locks/names.h"

/* Loads and attaches. @config and @kernel must outlive the capture. */
struct capture *capture_new(const struct capture_config *config, struct kernel *kernel);
void capture_free(struct capture *capture);

struct hooks *capture_hooks(const struct capture *capture);

/* The ids of the tasks that were selected at the start, in lockstat's pid namespace. */
const struct number_list *capture_targets(const struct capture *capture);

/* @symbols and @namer must outlive the capture. @namer may be NULL if locks need no names. */
void capture_start(struct capture *capture, struct symbols *symbols, struct lock_namer *namer);

/* Pass the capture as the context of these operations. */
extern const struct collector_ops capture_ops;
