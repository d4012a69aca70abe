// SPDX-License-Identifier: (GPL-2.0-only OR BSD-2-Clause)
/* Never loaded. Its BTF gives user space the names and offsets of the records' members. */
#include "bpf/abi/event_log.h"

union record any_record;
