# `make` builds build/dwell. README.md describes the other targets.

MAKEFLAGS += --no-builtin-rules

VERSION := 0.1.0
BUILD ?= build
PYTHON ?= /usr/bin/python3

PACKAGES := glib-2.0 sqlite3 libdw libelf libunwind-ptrace libunwind-generic readline jansson \
            capstone ncursesw liblzma zlib libdeflate libzstd libprotobuf-c
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
COMPILER := $(if $(findstring clang,$(shell $(CC) --version)),clang,gcc)
OLDEST_gcc := 16
OLDEST_clang := 22
# Some structs are compared as bytes. clang zeroes their padding unasked.
FLAGS_gcc := -fzero-init-padding-bits=all

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow \
            -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes -Wmissing-prototypes $(WERROR)
PACKAGE_FLAGS := $(patsubst -I%,-isystem %,$(filter -I%,$(shell pkg-config --cflags $(PACKAGES))))
SOURCE_FLAGS := -std=gnu23 -D_GNU_SOURCE -DDWELL_VERSION='"$(VERSION)"' -Isrc -I$(BUILD)/generated \
                $(PACKAGE_FLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(FLAGS_$(COMPILER)) -fstack-protector-strong \
          $(CPPFLAGS) $(CFLAGS) -MMD -MP
# libgcc comes first because libunwind exports its _Unwind_* names too.
LIBS := -lgcc_s $(shell pkg-config --libs $(PACKAGES)) -liberty -lpfm -lm -pthread
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed,--build-id $(LIBS)

LIBRARY_SOURCES := $(wildcard src/*/*.c src/runtime/*/*.c src/arch/$(ARCH)/*.c)
PROTOCOLS := $(patsubst src/export/%.proto,$(BUILD)/generated/%.pb-c.c,$(wildcard src/export/*.proto))
LIBRARY_OBJECTS := $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(PROTOCOLS:.c=.o)
COMMAND_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard cmds/*.c))
SYSCALL_LISTS_x86_64 := unistd_64 unistd_32
SYSCALL_LISTS_aarch64 := unistd
GENERATED := $(SYSCALL_LISTS_$(ARCH):%=$(BUILD)/generated/%.inc) $(PROTOCOLS)

.PHONY: all clean check-compiler
.SECONDARY:
all: $(BUILD)/dwell

$(BUILD)/dwell: $(COMMAND_OBJECTS) $(LIBRARY_OBJECTS)
	$(LINK)

check-compiler:
	@version=$$($(CC) -dumpversion); [ "$${version%%.*}" -ge $(OLDEST_$(COMPILER)) ] || { \
	    echo "$(CC) is $(COMPILER) $$version, but dwell needs gcc $(OLDEST_gcc) or clang $(OLDEST_clang)." \
	         "Name one in CC, as in CC=clang-$(OLDEST_clang)." >&2; false; }

$(GENERATED): | check-compiler

$(BUILD)/%.o: %.c Makefile | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/generated/%.pb-c.c: src/export/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(COMPILE) -c -o $@ $<

# Some numbers are defined as other macros, so the list goes through the preprocessor again.
$(BUILD)/generated/unist%.inc:
	@mkdir -p $(@D)
	$(CC) -E -dM -include asm/unist$*.h - </dev/null | \
	    sed -n '/_syscalls \|_arch_specific/!s/^#define \(__NR_\([a-z0-9_]*\)\) .*/[\1] = "\2",/p' | \
	    $(CC) -E -P -imacros asm/unist$*.h - >$@

$(BUILD)/ledgerd: doc/examples/ledgerd.c
	$(CC) -O2 -g -D_GNU_SOURCE -pthread -o $@ $<

include scripts/packaging.mk
include tests/tests.mk

clean:
	rm -rf build

-include $(shell find $(BUILD) -path $(VM) -prune -o -name '*.d' -print 2>/dev/null)
