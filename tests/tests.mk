# SPDX-License-Identifier: BSD-2-Clause
# Test programs and the targets that run them. scripts/test installs what they need.

UNIT_TESTS := $(patsubst %.c,$(O)/%,$(wildcard tests/unit/test_*.c))
UNIT_HELPERS := $(patsubst %.c,$(O)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

PYTEST := /usr/bin/python3 -B -m pytest
WITHOUT_ROOT := -n auto tests/replay tests/files

# Builds in the subfolder $(1), with the BPF programs of this build.
make_in = $(MAKE) O=$(O)/$(1) GENERATED='$(GENERATED)' CPPFLAGS='-isystem $(O)/bpf'

.PHONY: test-programs unit-programs unit bench

unit-programs: $(UNIT_TESTS)

test-programs: $(O)/lockstat $(O)/tests/workload unit-programs

# Static, so that it runs in the guests too.
$(O)/tests/workload: $(patsubst %.c,$(O)/%.o,$(filter-out %.bpf.c,$(wildcard tests/workloads/*.c)))
	$(call say,LINK)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) $(if $(SANITIZE),,-static) -o $@ $^

# Programs to be traced, built as distributions build them.
PROGRAMS := $(O)/tests/programs
OPTIMIZED := -O2 -g -D_GNU_SOURCE -fomit-frame-pointer -fno-optimize-sibling-calls -pthread

.PHONY: traced-programs
traced-programs: $(addprefix $(PROGRAMS)/,busy chain chain-cc chain-rs chain-go jit library.so allocator-shared allocator-linked openmp \
	hang locks locks-cc locks-rs locks-static locks-musl locks-mold stalls \
	spins resources libraries-cc libraries-libcxx misjudged migrated outslept java/libstages.so java/Shop.class lines-cc lines-rs $(if $(filter x86,$(BPF_ARCH)),compat))

$(PROGRAMS)/%: tests/programs/%.c
	$(Q)mkdir -p $(@D) && gcc $(OPTIMIZED) -pie -fPIE -o $@ $<

$(addprefix $(PROGRAMS)/,chain chain-cc jit): tests/programs/memfd.h

$(addprefix $(PROGRAMS)/,busy chain locks locks-static locks-musl locks-mold migrated outslept): tests/programs/cpus.h tests/programs/sleeps.h

$(PROGRAMS)/stalls: $(wildcard tests/programs/stalls*) tests/programs/cpus.h tests/programs/sleeps.h
	$(Q)mkdir -p $(@D) && gcc $(OPTIMIZED) -o $@ $(filter %.c,$^)

$(PROGRAMS)/allocator-shared: ALLOCATOR := -ljemalloc
$(PROGRAMS)/allocator-linked: ALLOCATOR := -l:libjemalloc_pic.a -lm
$(PROGRAMS)/allocator-shared $(PROGRAMS)/allocator-linked: tests/programs/allocator.c
	$(Q)mkdir -p $(@D) && $(CC) -O2 -g -pthread -o $@ $< $(ALLOCATOR)

$(PROGRAMS)/openmp: tests/programs/openmp.c
	$(Q)mkdir -p $(@D) && $(CC) -O2 -g -fopenmp -o $@ $<

$(PROGRAMS)/compat: tests/programs/compat.c
	$(Q)mkdir -p $(@D) && gcc -m32 -static -nostdlib -fno-pie -o $@ $<

$(PROGRAMS)/%-static: tests/programs/%.c
	$(Q)mkdir -p $(@D) && gcc $(OPTIMIZED) -static -o $@ $<

$(PROGRAMS)/%-musl: tests/programs/%.c
	$(Q)mkdir -p $(@D) && musl-gcc $(OPTIMIZED) -o $@ $<

# mold, like lld, pads the RELRO segment over the start of the next, where initialized variables lie.
$(PROGRAMS)/%-mold: tests/programs/%.c
	$(Q)mkdir -p $(@D) && gcc $(OPTIMIZED) -fuse-ld=mold -fno-zero-initialized-in-bss -o $@ $<

# Cargo takes parking_lot from Debian's packages, and writes its lock file beside the copies.
$(PROGRAMS)/locks-rs: tests/programs/locks.rs tests/programs/Cargo.toml
	$(Q)mkdir -p $@.cargo && cp $^ $@.cargo && cd $@.cargo && MAKEFLAGS= cargo build -q --offline --release \
		--config 'source.crates-io.replace-with="debian"' \
		--config 'source.debian.directory="/usr/share/cargo/registry"' && cp target/release/locks ../$(@F)

$(PROGRAMS)/locks-cc: LIBRARY := absl_synchronization
$(PROGRAMS)/libraries-cc: LIBRARY := absl_base

$(addprefix $(PROGRAMS)/,spins resources libraries-cc libraries-libcxx): tests/programs/rounds.h

$(PROGRAMS)/%-libcxx: tests/programs/%.cc
	$(Q)mkdir -p $(@D) && clang++ -std=c++17 -stdlib=libc++ -O2 -gdwarf-4 -pthread -o $@ $<

$(PROGRAMS)/%.so: tests/programs/%.c
	$(Q)mkdir -p $(@D) && gcc $(OPTIMIZED) -shared -fPIC -s -o $@ $<

$(PROGRAMS)/%-cc: tests/programs/%.cc
	$(Q)mkdir -p $(@D) && g++ $(OPTIMIZED) -o $@ $< $(if $(LIBRARY),$(shell $(PKG_CONFIG) --libs $(LIBRARY)))

$(PROGRAMS)/%-rs: tests/programs/%.rs
	$(Q)mkdir -p $(@D) && MAKEFLAGS= rustc -O -g -o $@ $<

$(PROGRAMS)/%-go: tests/programs/%.go
	$(Q)mkdir -p $(@D) && GOCACHE=$(abspath $(O))/go go build -ldflags='-s -w' -o $@ $<

JAVA_HOME_OF_DEBIAN := /usr/lib/jvm/default-java
JNI_FLAGS := $(addprefix -isystem $(JAVA_HOME_OF_DEBIAN)/include,/ /linux)

$(PROGRAMS)/java/Stages.class: $(addprefix tests/programs/java/,Stages.java Locks.java Chain.java Churn.java)
	$(Q)javac --release 11 -d $(@D) $^

$(PROGRAMS)/java/Shop.class: tests/programs/java/Shop.java
	$(Q)javac --release 11 -proc:none -nowarn -cp "$$(cat tests/programs/java/shop.classpath)" -d $(@D) $<

$(PROGRAMS)/java/libstages.so: tests/programs/java/stages.c $(PROGRAMS)/java/Stages.class
	$(Q)gcc $(OPTIMIZED) $(JNI_FLAGS) -shared -fPIC -o $@ $<

.PHONY: core-readers
core-readers: $(O)/tests/cores/read_core $(PROGRAMS)/java/Stages.class

CORE_OBJECTS := $(O)/tests/cores/core.o $(O)/tests/cores/describe.o

$(O)/tests/cores/read_core: %: %.o $(CORE_OBJECTS) $(O)/liblockstat.a
	$(call say,LINK)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

$(UNIT_TESTS): %: %.o $(UNIT_HELPERS) $(O)/liblockstat.a
	$(call say,LINK)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS) -lcmocka

$(O)/tests/unit/test_user_names: LDFLAGS += -Wl,-z,pack-relative-relocs

unit: $(UNIT_TESTS)
	$(Q)failed=0; for test in $^; do $$test || failed=1; done; exit $$failed

# The sanitizer's shadow memory does not fit the widest address-space randomization.
.PHONY: unit-threads tsan
unit-threads: $(GENERATED)
	+$(Q)$(call make_in,tsan) SANITIZE=thread $(O)/tsan/tests/unit/test_collector-alone
	$(Q)setarch -R $(O)/tsan/tests/unit/test_collector-alone

# Without the library, most of which it does not need.
$(O)/tests/unit/test_collector-alone: $(O)/tests/unit/test_collector.o $(UNIT_HELPERS) \
	$(filter $(addprefix $(O)/user/,base/% runtimes/% profile/% capture/collector.o capture/interval_queue.o),$(OBJECTS))
	$(call say,LINK)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS) -lcmocka

tsan: $(GENERATED)
	+$(Q)$(call make_in,tsan) SANITIZE=thread

# One build under ASan and UBSan serves the unit tests, the replays and the fuzzers.
make_sanitized = $(call make_in,sanitized) CC=$(CLANG) SANITIZE=1 CFLAGS='-O1 -g -fsanitize=fuzzer-no-link'

.PHONY: sanitized sanitized-programs
sanitized-programs: $(GENERATED)
	+$(Q)$(make_sanitized) all unit-programs fuzzers

sanitized: sanitized-programs
	+$(Q)$(make_sanitized) unit
	$(Q)LOCKSTAT=$(abspath $(O))/sanitized/lockstat $(PYTEST) -n auto tests/replay

COVERED := user/blame user/analysis user/profile
LEAST_COVERAGE := 90
make_coverage = $(call make_in,coverage) CFLAGS='-O0 -g --coverage'

.PHONY: coverage
coverage: all core-readers
	+$(Q)$(make_coverage) all unit-programs
	$(Q)find $(O)/coverage -name '*.gcda' -delete
	+$(Q)$(make_coverage) unit
	$(Q)LOCKSTAT=$(abspath $(O))/coverage/lockstat $(PYTEST) $(WITHOUT_ROOT)
	$(Q)failed=0; for folder in $(COVERED); do \
		gcovr --filter $$folder/ --fail-under-line $(LEAST_COVERAGE) $(O)/coverage/$$folder || failed=1; \
	done; exit $$failed

# CASE= picks cases as pytest's -k does, and RUNS= says how often each is measured.
.PHONY: accuracy
accuracy:
	$(Q)PYTEST_ADDOPTS="$(if $(CASE),-k '$(CASE)') $(if $(RUNS),--runs $(RUNS))" scripts/test accuracy

$(O)/tests/bench/measure.o: ALL_CPPFLAGS += -isystem $(O)/tests/bench
$(O)/tests/bench/measure.o: $(O)/tests/bench/empty.skel.h
$(O)/tests/bench/measure: $(O)/tests/bench/measure.o
	$(call say,LINK)
	$(Q)$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(ALL_LDLIBS)

bench: $(O)/lockstat $(O)/tests/workload $(addprefix $(PROGRAMS)/,locks spins resources stages-go java/Shop.class) $(O)/tests/bench/measure
	$(Q)tests/bench/run $(O) $(BENCH)

# Each target gets the same inputs every time, unless FUZZ_SECONDS says how long to look for new ones.
FUZZERS := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_LIMIT := $(if $(FUZZ_SECONDS),-max_total_time=$(FUZZ_SECONDS),-seed=1 -runs=3000)

# The slowest start first.
FUZZ ?= jvm python go $(filter-out runtime,$(FUZZERS))

.PHONY: fuzz fuzzers
fuzz: sanitized-programs $(PROGRAMS)/java/Stages.class $(PROGRAMS)/stages-go
	$(Q)tests/fuzz/run '$(FUZZ_LIMIT)' $(FUZZ)

fuzzers: $(FUZZERS:%=$(O)/tests/fuzz/fuzz_%)

$(O)/tests/fuzz/fuzz_runtime: $(CORE_OBJECTS)

$(FUZZERS:%=$(O)/tests/fuzz/fuzz_%): %: %.o $(O)/tests/fuzz/fuzz.o $(O)/liblockstat.a
	$(call say,LINK)
	$(Q)$(CC) $(ALL_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(ALL_LDLIBS)

TIDY_BPF := $(wildcard bpf/*.bpf.c tests/*/*.bpf.c)
TIDY_HOST := $(filter-out $(TIDY_BPF),$(wildcard user/*/*.c user/*/*/*.c scripts/*/*.c tests/*/*.c))
TIDY_INPUTS := .clang-tidy Makefile tests/tests.mk

.PHONY: tidy
tidy: $(patsubst %.c,$(O)/tidy/%.passed,$(TIDY_BPF) $(TIDY_HOST))

# A file that has passed is analyzed again when it or one of its headers changes.
define run_tidy
	$(Q)mkdir -p $(@D) && $(CLANG) $(1) -M -MP -MT $@ -MF $(@:.passed=.headers) $<
	$(Q)clang-tidy --quiet $< -- $(1) -fno-caret-diagnostics && touch $@
endef

$(TIDY_BPF:%.c=$(O)/tidy/%.passed): $(O)/tidy/%.passed: %.c $(TIDY_INPUTS)
	$(call run_tidy,$(BPF_CFLAGS) -DHAVE_RDONLY_CAST -DHAVE_GET_KMEM_CACHE)

# The analyzer assumes that no function of a system header frees anything, but libbpf's do.
$(TIDY_HOST:%.c=$(O)/tidy/%.passed): $(O)/tidy/%.passed: %.c $(TIDY_INPUTS) | $(GENERATED) $(O)/tests/bench/empty.skel.h
	$(call run_tidy,$(ALL_CPPFLAGS) -isystem $(O)/tests/bench -std=gnu11 --no-system-header-prefix=bpf/)

# Only for this goal: .ci/run builds the tests while these are being written.
ifneq ($(filter tidy,$(MAKECMDGOALS)),)
-include $(shell find $(O)/tidy -name '*.headers' 2>/dev/null)
endif

# KERNEL= names a machine of tests/vm/guest.py, and CASE= picks tests as pytest's -k does.
.PHONY: vmtest vmtest-arm64 vmtest-built vmshell
vmtest:
	$(Q)tests/vm/run --full $(if $(KERNEL),--machines $(KERNEL)) $(if $(CASE),-k '$(CASE)')

vmtest-arm64:
	$(Q)tests/vm/run --full --machines arm64,arm64-runtimes $(if $(CASE),-k '$(CASE)')

# These build their kernels first.
vmtest-built:
	$(Q)tests/vm/run --full --machines frame-pointers,lockdep $(if $(CASE),-k '$(CASE)')

vmshell:
	$(Q)tests/vm/run --shell $(or $(KERNEL),6.12)

.PHONY: test-debian-13
test-debian-13: dist
	$(Q)tests/debian-13 $(O)/$(SOURCE_NAME).tar.gz
