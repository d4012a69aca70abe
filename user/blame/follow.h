/* SPDX-License-Identifier: BSD-2-Clause */
/* What each kind of holder event does to the waits and the locks. */
#pragma once

#include "blame/registry.h"

void follow_event(struct blame *blame, const struct holder_event *event);
