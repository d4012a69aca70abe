// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"

typedef struct __user_cap_data_struct capability_sets[_LINUX_CAPABILITY_U32S_3];

static long call(long number, capability_sets sets)
{
	return syscall(number,
		       &(struct __user_cap_header_struct){ .version = _LINUX_CAPABILITY_VERSION_3 },
		       sets);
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

int privileges_drop(void)
{
	capability_sets sets = {};

	if (has(CAP_SYSLOG)) {
		sets[CAP_TO_INDEX(CAP_SYSLOG)].permitted = CAP_TO_MASK(CAP_SYSLOG);
		sets[CAP_TO_INDEX(CAP_SYSLOG)].effective = CAP_TO_MASK(CAP_SYSLOG);
	}
	/* Without no_new_privs, root would regain all capabilities on exec. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || call(SYS_capset, sets))
		return fail(
			-errno,
			"cannot drop capabilities: %m. Allow capset and prctl in the seccomp filter");
	return 0;
}
