# Installing and packaging. Included by the Makefile; doc/install.md describes the targets.

.PHONY: install uninstall deb static test-packages

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/dwell
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions

PAGES := $(wildcard doc/*.md doc/*.png)
EXAMPLE_PROGRAMS := $(wildcard doc/examples/*.c)
EXAMPLE_SCRIPTS := $(filter-out %.c,$(wildcard doc/examples/*))

$(BUILD)/dwell.1: $(BUILD)/dwell
	$< --manual >$@.new
	mv $@.new $@

install: $(BUILD)/dwell $(BUILD)/dwell.1
	install -D $(BUILD)/dwell "$(DESTDIR)$(BINDIR)/dwell"
	install -Dm644 $(BUILD)/dwell.1 "$(DESTDIR)$(MANDIR)/man1/dwell.1"
	install -Dm644 scripts/completion/dwell.bash "$(DESTDIR)$(BASHDIR)/dwell"
	install -Dm644 scripts/completion/dwell.zsh "$(DESTDIR)$(ZSHDIR)/_dwell"
	install -Dm644 -t "$(DESTDIR)$(DOCDIR)" $(PAGES)
	install -Dm644 -t "$(DESTDIR)$(DOCDIR)/examples" $(EXAMPLE_PROGRAMS)
	install -D -t "$(DESTDIR)$(DOCDIR)/examples" $(EXAMPLE_SCRIPTS)

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/dwell" "$(DESTDIR)$(MANDIR)/man1/dwell.1" \
	    "$(DESTDIR)$(BASHDIR)/dwell" "$(DESTDIR)$(ZSHDIR)/_dwell" \
	    $(patsubst doc/%,"$(DESTDIR)$(DOCDIR)/%",$(PAGES) $(EXAMPLE_PROGRAMS) $(EXAMPLE_SCRIPTS))
	for folder in "$(DESTDIR)$(DOCDIR)/examples" "$(DESTDIR)$(DOCDIR)"; do \
	    [ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

DEB_FLAGS = "$(1)=$$(DEB_BUILD_MAINT_OPTIONS=hardening=+all dpkg-buildflags --get $(1))"
deb:
	rm -rf $(BUILD)/deb/debian
	$(MAKE) BUILD=$(BUILD)/deb $(foreach name,CFLAGS CPPFLAGS LDFLAGS,$(call DEB_FLAGS,$(name))) \
	    DESTDIR=$(BUILD)/deb/debian/dwell PREFIX=/usr ZSHDIR=/usr/share/zsh/vendor-completions install
	scripts/make-deb $(BUILD)/deb $(VERSION) $(BUILD)

# libiberty comes before readline, so that its xmalloc serves both and they do not clash. The
# linker's warnings about getpwuid and its kin are answered by src/standalone.c.
STATIC_LIBS = -liberty -lpfm -Wl,--start-group $(shell pkg-config --static --libs $(PACKAGES)) \
              -Wl,--end-group -Wl,--wrap=dlopen,--wrap=__libc_dlopen_mode,--wrap=setlocale
static: $(BUILD)/dwell-static
$(BUILD)/dwell-static: $(COMMAND_OBJECTS) $(LIBRARY_OBJECTS) $(BUILD)/src/standalone.o
	$(CC) $(CFLAGS) $(LDFLAGS) -static -Wl,--strip-debug,--build-id -o $@ $^ $(STATIC_LIBS)

PROOFS ?= static deb clone newer
test-packages: $(filter static deb,$(PROOFS)) $(BUILD)/ledgerd
	for proof in $(PROOFS); do tests/roots/prove $$proof $(BUILD) $(VERSION) || exit; done
