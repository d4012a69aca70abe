/* SPDX-License-Identifier: BSD-2-Clause */
/* What to install where the kernel is too old. */
#pragma once

/* A sentence for the distribution in /etc/os-release, without its full stop. */
const char *newer_kernel_remedy(void);
