# SPDX-License-Identifier: BSD-2-Clause
# Installation and packaging.

PREFIX ?= /usr/local
SOURCE_NAME := lockstat-$(VERSION)
SHIPPED := Makefile README.md CHANGELOG.md LICENSE .ci .clang-format .clang-tidy .gitignore bpf docs scripts tests user

.PHONY: install uninstall static deb rpm image dist
INSTALLED := bin/lockstat share/man/man1/lockstat.1 share/bash-completion/completions/lockstat \
	share/zsh/site-functions/_lockstat lib/systemd/system/lockstat.service

install: $(O)/lockstat
	install -Dm755 $< '$(DESTDIR)$(PREFIX)/bin/lockstat'
	install -Dm644 docs/lockstat.1 '$(DESTDIR)$(PREFIX)/share/man/man1/lockstat.1'
	install -Dm644 scripts/packaging/completion.bash \
		'$(DESTDIR)$(PREFIX)/share/bash-completion/completions/lockstat'
	install -Dm644 scripts/packaging/completion.zsh \
		'$(DESTDIR)$(PREFIX)/share/zsh/site-functions/_lockstat'
	sed 's|=/usr/bin/|=$(PREFIX)/bin/|' scripts/packaging/lockstat.service | \
		install -Dm644 /dev/stdin '$(DESTDIR)$(PREFIX)/lib/systemd/system/lockstat.service'

uninstall:
	rm -f $(foreach file,$(INSTALLED),'$(DESTDIR)$(PREFIX)/$(file)')

static: $(O)/static/lockstat

KERNEL_LINES := user/symbols/kernel/lines.c user/symbols/kernel/debug_files.c user/symbols/debuginfod.c

# For the kernel's debug files libdw loads debuginfod at run time, which a static program cannot do. The
# linker warns about dlopen() and name lookups in SQLite and libevent, but lockstat never reaches that code.
$(O)/static/lockstat: $(sort $(filter-out $(KERNEL_LINES:%.c=$(O)/%.o),$(OBJECTS)) $(O)/scripts/packaging/no_kernel_lines.o) \
		$(O)/static/libeu.a
	$(call say,LINK)
	$(Q)mkdir -p $(@D) && $(CC) $(ALL_CFLAGS) -static $(LDFLAGS) -o $@ $(filter %.o,$^) \
		$(shell $(PKG_CONFIG) --static --libs $(LIBRARIES)) $(filter %.a,$^) $(OTHER_LDLIBS) $(LDLIBS)

$(O)/static/libeu.a: $(O)/scripts/packaging/eu_search.o
	$(call say,AR)
	$(Q)mkdir -p $(@D) && $(AR) rcs $@ $^

deb: $(O)/lockstat
	$(Q)rm -rf $(O)/deb
	$(Q)$(MAKE) -s install DESTDIR=$(O)/deb/debian/lockstat PREFIX=/usr
	$(Q)scripts/packaging/build-deb $(VERSION) $(O)

# The static program fits any distribution's libraries.
rpm: $(O)/static/lockstat $(O)/lockstat
	$(Q)rm -rf $(O)/rpm
	$(Q)$(MAKE) -s install DESTDIR=$(O)/rpm/files PREFIX=/usr
	$(Q)install -s $< $(O)/rpm/files/usr/bin/lockstat
	$(Q)scripts/packaging/build-rpm $(VERSION) $(O)

image: $(O)/static/lockstat
	$(Q)scripts/packaging/build-image $(VERSION) $(O)

dist:
	$(Q)mkdir -p $(O) && tar -czf $(O)/$(SOURCE_NAME).tar.gz --sort=name --owner=0 --group=0 \
		--exclude=__pycache__ --transform='s|^|$(SOURCE_NAME)/|' $(SHIPPED)
