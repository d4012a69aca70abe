// SPDX-License-Identifier: BSD-2-Clause
#include "hooks/attributes.h"

#include <assert.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/if_tun.h>
#include <linux/kvm.h>
#include <linux/loop.h>
#include <linux/perf_event.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <linux/userfaultfd.h>

#include "base/text.h"

#define NAME_SIZE 64

/* Writes the value's name. */
typedef void attribute_namer(const struct attribute_value *value, struct symbols *symbols,
			     char name[NAME_SIZE]);

static void name_number(const struct attribute_value *value, struct symbols *symbols,
			char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "%llu", value->words[0]);
}

static void name_comm(const struct attribute_value *value, struct symbols *symbols,
		      char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "%.*s", (int)sizeof(*value),
		 value->words[0] ? (const char *)value : "swapper");
}

/* A list ends with a NULL name. */
struct constant {
	uint32_t value;
	const char *name;
};

#define CONSTANT(name) { name, #name },
#define SYSCALL(name)  { __NR_##name, #name },

/* clang-format off */
/* The Makefile generates the lists from the system's headers. */
static const struct constant syscalls[] = {
#include "syscalls.list"
	{}
};

static const struct constant route_messages[] = {
#include "route_messages.list"
	{}
};

static const struct constant ioctls[] = {
#include "interface_ioctls.list"
	CONSTANT(TCGETS) CONSTANT(TCSETS) CONSTANT(TCSETSW) CONSTANT(TCSETSF) CONSTANT(TCFLSH)
	CONSTANT(TIOCGWINSZ) CONSTANT(TIOCSWINSZ) CONSTANT(TIOCGPGRP) CONSTANT(TIOCSPGRP)
	CONSTANT(TIOCSCTTY) CONSTANT(TIOCGPTN) CONSTANT(TIOCSPTLCK) CONSTANT(FIONREAD)
	CONSTANT(FIONBIO) CONSTANT(FIOCLEX) CONSTANT(SIOCETHTOOL) CONSTANT(SIOCADDRT) CONSTANT(SIOCDELRT)
	CONSTANT(SIOCBRADDIF) CONSTANT(SIOCBRDELIF) CONSTANT(TUNSETIFF) CONSTANT(FIFREEZE)
	CONSTANT(FITHAW) CONSTANT(FITRIM) CONSTANT(FICLONE) CONSTANT(FICLONERANGE)
	CONSTANT(FIDEDUPERANGE) CONSTANT(FS_IOC_GETFLAGS) CONSTANT(FS_IOC_SETFLAGS)
	CONSTANT(FS_IOC_FIEMAP) CONSTANT(BLKGETSIZE64) CONSTANT(BLKFLSBUF) CONSTANT(BLKDISCARD)
	CONSTANT(BLKZEROOUT) CONSTANT(BLKRRPART) CONSTANT(LOOP_SET_FD) CONSTANT(LOOP_CLR_FD)
	CONSTANT(LOOP_CONFIGURE) CONSTANT(PERF_EVENT_IOC_ENABLE) CONSTANT(PERF_EVENT_IOC_DISABLE)
	CONSTANT(UFFDIO_COPY) CONSTANT(UFFDIO_REGISTER) CONSTANT(UFFDIO_WRITEPROTECT)
	CONSTANT(KVM_RUN) CONSTANT(KVM_SET_USER_MEMORY_REGION) CONSTANT(KVM_GET_DIRTY_LOG)
	{}
};
/* clang-format on */

static const char *constant_name(const struct constant *list, uint32_t value)
{
	while (list->name && list->value != value)
		list++;
	return list->name;
}

static const char *exception_name(struct symbols *symbols, uint64_t entry_code)
{
	const struct symbol *symbol = symtab_find(symbols_table(symbols), entry_code - 1);
	const char *function = symbol ? symbol->name : "";

	if (is_function(function, "asm_exc_page_fault"))
		return "[fault]";
	if (starts_with(function, "asm_sysvec_") || is_function(function, "asm_common_interrupt"))
		return "[after interrupt]";
	return "[exception]";
}

/* Appends ":REQUEST", as a number if the request has no name. */
static void add_request(const struct syscall_value *call, char *end, size_t room)
{
	uint32_t protocol = call->detail >> 32, request = call->detail;
	const char *name = NULL;

	if (call->entry == ENTERED_BY_IOCTL)
		name = constant_name(ioctls, request);
	else if (protocol == NETLINK_ROUTE)
		name = constant_name(route_messages, request);
	if (name)
		snprintf(end, room, ":%s", name);
	else if (call->entry == ENTERED_BY_IOCTL)
		snprintf(end, room, ":%#x", request);
	else
		snprintf(end, room, request ? ":netlink-%u:%#x" : ":netlink-%u", protocol, request);
}

const char *syscall_name(uint32_t number)
{
	return constant_name(syscalls, number);
}

static void name_syscall(const struct attribute_value *value, struct symbols *symbols,
			 char name[NAME_SIZE])
{
	const struct syscall_value *call = &value->syscall;
	const char *known = syscall_name(call->number);

	if (call->entry == ENTERED_AS_KTHREAD)
		known = "[kthread]";
	else if (call->entry == ENTERED_AS_IO_WORKER)
		known = "[io_uring]";
	else if (call->entry == ENTERED_BY_EXCEPTION)
		known = exception_name(symbols, call->detail);

	if (call->entry == ENTERED_BY_COMPAT_SYSCALL)
		snprintf(name, NAME_SIZE, "compat_syscall_%u", call->number);
	else if (known)
		snprintf(name, NAME_SIZE, "%s", known);
	else
		snprintf(name, NAME_SIZE, "syscall_%u", call->number);
	if (call->entry == ENTERED_BY_IOCTL || call->entry == ENTERED_BY_NETLINK)
		add_request(call, name + strlen(name), NAME_SIZE - strlen(name));
}

static const struct {
	const char *key;
	attribute_namer *name;
} attributes[] = {
	[ATTRIBUTE_NODE] = { "node", name_number },
	[ATTRIBUTE_COMM] = { "comm", name_comm },
	[ATTRIBUTE_SYSCALL] = { "syscall", name_syscall },
};

_Static_assert(ARRAY_SIZE(attributes) == NR_ATTRIBUTES, "each attribute needs a line above");

uint32_t attributes_for(uint32_t keys)
{
	uint32_t set = 0, covered = 0;

	for (int i = 0; i < NR_ATTRIBUTES; i++) {
		int key = key_named(attributes[i].key);

		assert(key >= 0 && "an attribute must be named after its key");
		covered |= KEY_BIT(key);
		if (keys & KEY_BIT(key))
			set |= 1U << i;
	}
	assert(covered == ATTRIBUTE_KEYS && "each KEY_IS_ATTRIBUTE needs an attribute");
	return set;
}

const struct attributes *name_attributes(struct profile *profile, struct symbols *symbols,
					 const struct row_attributes *row)
{
	char names[NR_ATTRIBUTES][NAME_SIZE];
	struct attributes named = {};

	for (int i = 0; i < NR_ATTRIBUTES; i++) {
		int key = key_named(attributes[i].key);

		if (profile->keys & KEY_BIT(key)) {
			attributes[i].name(&row->values[i], symbols, names[i]);
			named.values[key] = names[i];
		}
	}
	return profile_attributes(profile, &named, profile->keys);
}
