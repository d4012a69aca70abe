// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

typedef struct __user_cap_data_struct capability_sets[_LINUX_CAPABILITY_U32S_3];

static long call(long number, capability_sets sets)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

	return syscall(number, &header, sets);
}

static bool has(unsigned int capability)
{
	capability_sets sets = {};

	return !call(SYS_capget, sets) &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

bool privileges_allow_user_files(void)
{
	return has(CAP_SYS_PTRACE) && (has(CAP_DAC_READ_SEARCH) || has(CAP_DAC_OVERRIDE)) &&
	       (has(CAP_CHECKPOINT_RESTORE) || has(CAP_SYS_ADMIN));
}

bool privileges_allow_tracing(void)
{
	return has(CAP_SYS_ADMIN) || (has(CAP_BPF) && has(CAP_PERFMON));
}

static void keep(capability_sets sets, unsigned int capability)
{
	if (has(capability)) {
		sets[CAP_TO_INDEX(capability)].permitted |= CAP_TO_MASK(capability);
		sets[CAP_TO_INDEX(capability)].effective |= CAP_TO_MASK(capability);
	}
}

int privileges_drop(bool reads_user_files)
{
	capability_sets sets = {};

	keep(sets, CAP_SYSLOG);
	if (reads_user_files) {
		keep(sets, CAP_SYS_PTRACE);
		keep(sets, CAP_DAC_READ_SEARCH);
		keep(sets, CAP_CHECKPOINT_RESTORE);
	}
	/* Without no_new_privs, root would regain all capabilities on exec. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || call(SYS_capset, sets))
		return fail(
			-errno,
			"cannot drop capabilities: %m. Allow capset and prctl in the seccomp filter");
	return 0;
}
