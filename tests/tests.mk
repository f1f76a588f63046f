# Tests, linters and benchmarks. Included by the Makefile.

.PHONY: check test test-full test-parallel test-programs sanitized-programs torture fuzz bench
.PHONY: lint lint-arch lint-arm lint-c lint-shell lint-python lint-javascript format

export PYTHONDONTWRITEBYTECODE := 1
CLANG_VERSION := 22
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
TOOLS := $(BUILD)/tests/unit/differential $(BUILD)/tests/unit/synthesize
CRIPPLED := $(BUILD)/dwell-without-eintr $(BUILD)/dwell-without-transfer

$(UNIT_PROGRAMS) $(TOOLS): %: %.o $(BUILD)/tests/unit/fuzz.o $(LIBRARY_OBJECTS)
	$(LINK)

$(BUILD)/repair-without-%.o: src/trace/repair.c $(BUILD)/src/trace/repair.o
	$(COMPILE) -DWITHOUT_REPAIR=REPAIR_$(shell echo $* | tr a-z A-Z) -c -o $@ $<

$(CRIPPLED): $(BUILD)/dwell-without-%: $(BUILD)/repair-without-%.o $(COMMAND_OBJECTS) \
                                       $(filter-out %/trace/repair.o,$(LIBRARY_OBJECTS))
	$(LINK)

test-programs: $(BUILD)/dwell $(UNIT_PROGRAMS) $(TOOLS) $(CRIPPLED)

sanitized-programs:
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS='-Og -g1 $(SANITIZE)' test-programs

CPU_COUNT := $(shell nproc)
# More workers than CPUs, since many tests mostly sleep.
WORKERS ?= $(shell expr $(CPU_COUNT) + 1)
# $(call RUN_TESTS,build directory,worker count,marker expression). tests/pytest.ini lists the markers.
RUN_TESTS = DWELL=$(1)/dwell $(PYTHON) -m pytest tests -n $(2) -m '$(strip $(3) $(if $(FULL),,and not full))'
# In CI each test runs once: under the sanitizers, unless it is statistical.
SANITIZED_FILTER = $(if $(FULL),,and not plain_only)
PLAIN_FILTER = $(if $(FULL),,and (plain_only or both_builds))

test lint: WERROR := -Werror

check:
	@$(MAKE) -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(CPU_COUNT)) WERROR=-Werror test-programs
	$(call RUN_TESTS,$(BUILD),$(WORKERS),quick)

test-parallel: test-programs
	$(call RUN_TESTS,$(BUILD),$(WORKERS),not serial $(PLAIN_FILTER))

# With -j, the sanitized build and the linters use the CPU time that test-parallel leaves.
test: test-programs
	$(MAKE) test-parallel sanitized-programs lint
	$(call RUN_TESTS,$(BUILD)/sanitized,$(WORKERS),not serial $(SANITIZED_FILTER))
	$(call RUN_TESTS,$(BUILD)/sanitized,0,serial $(SANITIZED_FILTER))
	$(call RUN_TESTS,$(BUILD),0,serial $(PLAIN_FILTER))

VM_GOALS ?= test-vm test-vm-old test-vm-arm
JOIN_PATHS = $(subst $() ,:,$(sort $(realpath $(1))))
test-full: export JAVA_HOMES ?= $(call JOIN_PATHS,$(subst /bin/jstack,,$(wildcard /usr/lib/jvm/*/bin/jstack)))
test-full: export PYTHONS ?= $(call JOIN_PATHS,$(wildcard /usr/bin/python3.1[1-3] /usr/local/bin/python3.1[1-3]))
test-full:
	$(MAKE) FULL=1 test
	for goal in $(VM_GOALS); do env -u JAVA_HOMES -u PYTHONS $(MAKE) $$goal || exit; done

torture: $(BUILD)/dwell
	$(PYTHON) tests/torture.py

FUZZ_SECONDS ?= 300
fuzz:
	$(MAKE) BUILD=build/fuzz CC=clang-$(CLANG_VERSION) CFLAGS='-O1 -g $(SANITIZE) -fsanitize=fuzzer-no-link' \
	    build/fuzz/fuzzer
	mkdir -p build/fuzz/corpus
	cd build/fuzz && G_SLICE=always-malloc ./fuzzer -max_total_time=$(FUZZ_SECONDS) corpus

$(BUILD)/fuzzer: $(BUILD)/tests/unit/fuzz.o $(LIBRARY_OBJECTS)
	$(LINK) -fsanitize=fuzzer

bench: $(BUILD)/dwell $(TOOLS)
	PYTHONPATH=tests $(PYTHON) scripts/bench/main.py $(BENCH)

C_FILES = $(shell find src cmds tests doc -name '*.c' -o -name '*.h' -o -name '*.cc')
ARCH_SOURCES = $(wildcard src/arch/$(ARCH)/*.c)
TIDY_FILES = $(filter-out %.h $(wildcard src/arch/*/*.c),$(C_FILES)) $(ARCH_SOURCES)
# The static analyzer's limit on states per function. Its default, 225000, takes nine times as long.
ANALYZER_NODES := $(if $(FULL),225000,25000)
TIDY := $(BUILD)/tidy-$(ANALYZER_NODES)

# clang-tidy drops -MMD from its arguments, so the .d file is requested through -Wp.
$(TIDY)/%.ok: % $(wildcard .clang-tidy */*/.clang-tidy) | $(GENERATED)
	@mkdir -p $(@D)
	@clang-tidy-$(CLANG_VERSION) --quiet $< -- \
	    $(if $(filter %.cc,$<),-std=gnu++23,$(CPPFLAGS) $(SOURCE_FLAGS) $(WARNINGS)) \
	    -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES) \
	    -Wp,-dependency-file,$(@:.ok=.d),-MT,$@,-MP \
	    >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@

# Arm's own code needs no more than its C library's headers to be compiled and checked anywhere.
ARM_FLAGS := --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include
lint-arch: $(ARCH_SOURCES:%.c=$(BUILD)/%.o) $(ARCH_SOURCES:%=$(TIDY)/%.ok)
lint-arm:
	$(MAKE) BUILD=build/lint-arm CC='clang-$(CLANG_VERSION) $(ARM_FLAGS)' CPPFLAGS='$(ARM_FLAGS)' WERROR=-Werror lint-arch

BLACK := black --quiet --line-length 100 --extend-exclude node_modules

lint: lint-python lint-javascript lint-shell lint-c

lint-c: $(TIDY_FILES:%=$(TIDY)/%.ok) lint-arm test-programs
	clang-format-$(CLANG_VERSION) --dry-run --Werror $(C_FILES)
	scripts/check-includes

lint-shell:
	shellcheck .ci/run scripts/completion/*.bash tests/roots/* $(shell find scripts tests/vm -maxdepth 1 -type f -executable ! -name "*.py")

lint-python:
	$(BLACK) --check --diff tests scripts
	flake8
	MYPYPATH=tests mypy --strict --follow-imports silent --cache-dir $(BUILD)/mypy scripts

lint-javascript:
	tsc --allowJs --checkJs --strict --noEmit --target es2022 src/export/page/*.js
	scripts/lint/node_modules/.bin/eslint --config scripts/lint/eslint.config.mjs --max-warnings 0

format:
	@clang-format-$(CLANG_VERSION) -i $(C_FILES)
	$(BLACK) tests scripts

include tests/vm/vm.mk
