# The tests under Debian's own kernel, in virtual machines. `scripts/install-deps vm` comes first.
# VM_COMMAND runs in place of the tests, with $DWELL set to the program built for that machine.

.PHONY: test-vm test-vm-6.12 test-vm-old test-vm-arm vm-programs-amd64 vm-programs-arm64

VM := build/vm
VM_TESTS ?= tests/test_stacks.py tests/test_unnoticed.py
VM_COMMAND ?= python3 -m pytest $(VM_TESTS)
VM_SCENARIOS = $(if $(filter file,$(origin VM_COMMAND)),tests/vm/scenarios $(VM_TESTS),$(VM_COMMAND))
VM_CC_amd64 := gcc
VM_CC_arm64 := clang-$(CLANG_VERSION) --target=aarch64-linux-gnu
VM_TRIPLET_amd64 := x86_64-linux-gnu
VM_TRIPLET_arm64 := aarch64-linux-gnu

$(VM)/%/disk: tests/vm/make-root tests/vm/init tests/vm/packages scripts/install-deps
	tests/vm/make-root $* $(@D)

$(VM)/bullseye/initrd: tests/vm/make-root tests/vm/init
	tests/vm/make-root amd64 $(@D) bullseye

# This release has the delayed dequeue bug of doc/kernels.md.
$(VM)/6.12.43/initrd: tests/vm/make-root tests/vm/init
	tests/vm/make-root amd64 $(@D) bookworm-backports linux-image-6.12.43+deb12-amd64

vm-programs-amd64 vm-programs-arm64: vm-programs-%: $(VM)/%/disk
	root=$(CURDIR)/$(VM)/$*/root; PKG_CONFIG_SYSROOT_DIR=$$root \
	    PKG_CONFIG_LIBDIR=$$root/usr/lib/$(VM_TRIPLET_$*)/pkgconfig:$$root/usr/share/pkgconfig \
	    $(MAKE) BUILD=$(VM)/$*/build CC="$(VM_CC_$*) --sysroot=$$root" test-programs

VM_RUN = tests/vm/boot $(1) env DWELL=$(CURDIR)/$(VM)/$(1)/build/dwell PYTHONDONTWRITEBYTECODE=1 \
         BUILT_TARGETS=$(CURDIR)/$(VM)/$(1)/targets PATIENCE_S=300 SLOWNESS=10 PYTEST_ADDOPTS=--timeout=1500

test-vm: vm-programs-amd64
	$(call VM_RUN,amd64) $(VM_SCENARIOS)
ifeq ($(origin VM_COMMAND) $(origin VM_TESTS),file file)
	$(MAKE) test-vm-6.12
endif

test-vm-6.12: VM_TESTS = tests/vm/throttling.py
test-vm-6.12: vm-programs-amd64 $(VM)/6.12.43/initrd
	VM_KERNEL=$(VM)/6.12.43 $(call VM_RUN,amd64) $(VM_COMMAND)

test-vm-old: vm-programs-amd64 $(VM)/bullseye/initrd
	VM_KERNEL=$(VM)/bullseye $(call VM_RUN,amd64) $(VM_SCENARIOS)

test-vm-arm: VM_TESTS += $(patsubst %,tests/test_%.py,arm units jit python source tracing)
test-vm-arm: vm-programs-arm64
	$(call VM_RUN,arm64) $(VM_COMMAND)
