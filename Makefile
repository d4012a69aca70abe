# SPDX-License-Identifier: BSD-2-Clause
# `make` builds build/lockstat. O= chooses another folder, WERROR=1 makes warnings fatal,
# SANITIZE=1 adds ASan and UBSan, and SANITIZE=thread adds TSan.

VERSION := 0.2.0
O ?= build
CLANG ?= clang
PKG_CONFIG ?= pkg-config
# Debian keeps bpftool out of users' PATH, and Ubuntu's wrapper knows only the running kernel's.
BPFTOOL ?= $(lastword bpftool $(wildcard /usr/sbin/bpftool /usr/lib/linux-tools/*/bpftool))

# By their pkg-config names. libiberty has none. scripts/check-tools knows the package of each.
LIBRARIES := libbpf libelf libdw json-c sqlite3 libzstd zlib ncursesw libevent
OTHER_LDLIBS := -liberty -lm

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow $(if $(WERROR),-Werror)
SANITIZERS := $(if $(filter thread,$(SANITIZE)),-fsanitize=thread,-fsanitize=address -fsanitize=undefined)
CFLAGS ?= -O2 -g
ALL_CPPFLAGS := -D_GNU_SOURCE -DLOCKSTAT_VERSION='"$(VERSION)"' -I. -Iuser -isystem $(O)/bpf \
	$(filter-out -D_XOPEN%,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES) 2>/dev/null)) -DNCURSES_WIDECHAR $(CPPFLAGS)
ALL_CFLAGS := -std=gnu11 -pthread $(WARNINGS) -Wmissing-prototypes $(CFLAGS) \
	$(if $(SANITIZE),$(SANITIZERS) -fno-sanitize-recover=all)
ALL_LDLIBS := $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) $(OTHER_LDLIBS) $(LDLIBS)

TRIPLET := $(subst -pc-,-,$(subst -unknown-,-,$(shell $(CC) -dumpmachine)))
BPF_ARCH := $(if $(filter aarch64%,$(TRIPLET)),arm64,x86)
BPF_CFLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g $(WARNINGS) -D__TARGET_ARCH_$(BPF_ARCH) -I. \
	-idirafter /usr/include/$(TRIPLET) -idirafter /usr/$(TRIPLET)/include \
	$(shell $(PKG_CONFIG) --cflags libbpf)

SOURCES := $(wildcard user/*/*.c user/*/*/*.c)
OBJECTS := $(SOURCES:%.c=$(O)/%.o)
GENERATED := $(patsubst %,$(O)/bpf/%.skel.h,hooks hooks_direct hooks_slab inspect event_log) \
	$(patsubst %,$(O)/bpf/%.list,syscalls route_messages interface_ioctls)

ifndef V
Q := @
say = $(if $(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-6s %s\n' $(1) $@)
endif

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(O)/lockstat

$(O)/lockstat: $(O)/user/cli/main.o $(O)/liblockstat.a
	$(call say,LINK)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

$(O)/liblockstat.a: $(filter-out %/main.o,$(OBJECTS))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(filter $(O)/user/hooks/% $(O)/user/eventlog/% $(O)/user/kernel/%,$(OBJECTS)): $(GENERATED)

$(O)/user/output/html.o: $(wildcard user/output/page/*)

# Nothing is compiled before this has passed.
$(O)/tools-checked: scripts/check-tools
	$(Q)$< '$(PKG_CONFIG)' '$(CLANG)' '$(BPFTOOL)' '$(CC) $(LDFLAGS)' && mkdir -p $(@D) && touch $@

$(O)/%.o: %.c Makefile | $(O)/tools-checked
	$(call say,CC)
	$(Q)mkdir -p $(@D) && $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

# Block placement can make a loop fall through to its head, which verifiers before 6.6 reject.
define compile_bpf
	$(call say,BPF)
	$(Q)mkdir -p $(@D) && $(CLANG) $(BPF_CFLAGS) $(1) -mllvm -disable-block-placement \
		-MMD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.dwarf $<
	$(Q)$(BPFTOOL) gen object $@ $@.dwarf && rm $@.dwarf
endef

$(O)/%.bpf.o: %.bpf.c Makefile | $(O)/tools-checked
	$(call compile_bpf)

# Variants of the hooks for newer kernels. An object must not refer to a kfunc that the kernel lacks.
$(O)/bpf/hooks_direct.bpf.o: bpf/hooks.bpf.c Makefile | $(O)/tools-checked
	$(call compile_bpf,-DHAVE_RDONLY_CAST)

$(O)/bpf/hooks_slab.bpf.o: bpf/hooks.bpf.c Makefile | $(O)/tools-checked
	$(call compile_bpf,-DHAVE_RDONLY_CAST -DHAVE_GET_KMEM_CACHE)

$(O)/%.skel.h: $(O)/%.bpf.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen skeleton $< name $(notdir $*)_bpf > $@

# The macros of the header $(1) that match $(2), each rewritten as $(3).
define list_macros
	$(call say,LIST)
	$(Q)mkdir -p $(@D) && $(CC) -dM -E -include $(1) -x c /dev/null | sed -En 's/^#define $(2) .*/$(3)/p' | sort > $@
endef

$(O)/bpf/syscalls.list: Makefile
	$(call list_macros,asm/unistd.h,__NR_([a-z0-9_]+),SYSCALL(\1))

$(O)/bpf/route_messages.list: Makefile
	$(call list_macros,linux/rtnetlink.h,(RTM_(NEW|DEL|GET|SET)[A-Z]+),CONSTANT(\1))

$(O)/bpf/interface_ioctls.list: Makefile
	$(call list_macros,linux/sockios.h,(SIOC[GS]IF[A-Z]+),CONSTANT(\1))

clean:
	rm -rf $(O)

include scripts/packaging/package.mk
-include tests/tests.mk
-include $(shell find $(O) -name '*.d' 2>/dev/null)
