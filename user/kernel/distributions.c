// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/distributions.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/macros.h"
#include "base/pattern.h"
#include "base/text.h"

#define MAX_FILE_SIZE 65536
#define VALUE_SIZE    64

/* clang-format off */
static const struct {
	const char *const *releases; /* patterns for ID and VERSION_ID */
	const char *remedy;
} distributions[] = {
	{ ANY_OF("ubuntu 22.04"), "Install linux-generic-hwe-22.04, or your cloud's rolling kernel such as linux-aws, and reboot" },
	{ ANY_OF("ubuntu 18.04", "ubuntu 20.04"), "This release of Ubuntu has no such kernel. Upgrade to 24.04, or to 22.04 with linux-generic-hwe-22.04" },
	{ ANY_OF("debian 11"), "Install linux-image-6.1-amd64 or linux-image-6.1-arm64 and reboot, or upgrade to Debian 12" },
	{ ANY_OF("amzn 2"), "Amazon Linux 2 has no such kernel. Move to Amazon Linux 2023" },
	{ ANY_OF("ol 9*"), "Install kernel-uek of UEK 8, and reboot" },
	{ ANY_OF("rhel 8*", "rhel 9*", "rocky 8*", "rocky 9*", "almalinux 8*", "almalinux 9*", "centos 8", "centos 9"),
	  "Update the kernel and try again. If it still lacks it, install ELRepo's kernel-ml, or upgrade to release 10" },
	{ ANY_OF("sles 15*", "opensuse-leap 15*"), "Upgrade to 15 SP6 or Leap 15.6, or later" },
};
/* clang-format on */

static void read_value(const char *text, const char *name, char value[VALUE_SIZE])
{
	*value = '\0';
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += strspn(line, "\n");
		if (!starts_with(line, name))
			continue;
		line += strlen(name);
		line += strspn(line, "\"'");
		snprintf(value, VALUE_SIZE, "%.*s", (int)strcspn(line, "\"'\r\n"), line);
	}
}

const char *newer_kernel_remedy(void)
{
	char *text = read_file("/etc/os-release", MAX_FILE_SIZE, NULL);
	char id[VALUE_SIZE], version[VALUE_SIZE], release[2 * VALUE_SIZE];

	read_value(text, "ID=", id);
	read_value(text, "VERSION_ID=", version);
	free(text);
	snprintf(release, sizeof(release), "%s %s", id, version);
	for (size_t i = 0; i < ARRAY_SIZE(distributions); i++)
		if (name_is_one_of(release, distributions[i].releases))
			return distributions[i].remedy;
	return "Install such a kernel, built with CONFIG_BPF_EVENTS=y";
}
