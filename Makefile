# Targets for people: quickstart, all (the default), install, test, bench, lint, format, clean.
# Each further mk/*.mk adds its own programs and targets.

PREFIX ?= /usr/local
PLATFORM ?= $(if $(filter Darwin,$(shell uname -s)),darwin,linux)
# SANITIZE=1 builds and tests with ASan and UBSan, in a folder of its own.
BUILD ?= $(if $(SANITIZE),build/sanitize,build)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wundef \
	-Wno-unused-parameter -Wno-missing-field-initializers $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -I. -D_GNU_SOURCE -D_DARWIN_C_SOURCE -D_FILE_OFFSET_BITS=64
HARDENING := -fPIE -fstack-protector-strong $(if $(SANITIZE),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
SANITIZERS := $(if $(SANITIZE),-O1 -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
COMPILE_linux := -fstack-clash-protection -ffunction-sections -fdata-sections
# Homebrew's libraries are outside the compiler's own search on Apple silicon.
HOMEBREW := $(if $(filter darwin,$(PLATFORM)),$(firstword $(wildcard /opt/homebrew)))
COMPILE_darwin := $(HOMEBREW:%=-isystem %/include)
LINK_darwin := $(HOMEBREW:%=-L%/lib) -Wl,-dead_strip
# On Linux iconv is part of the C library.
ICONV = $(if $(filter darwin,$(PLATFORM)),-liconv)
# Few sessions need these, so each is linked statically where there is an archive: a start then need not load it.
static_if_possible = $(or $(if $(filter linux,$(PLATFORM)),$(wildcard $(shell $(CC) -print-file-name=lib$1.a 2>/dev/null))),-l$1)
PARSERS ?= $(foreach name,pcre2-8 yaml expat,$(call static_if_possible,$(name)))
# A user can write Homebrew's prefix, so what root and the service accounts run must load nothing from it.
archives_darwin = $(foreach word,$1,$(or $(firstword $(wildcard $(foreach name,$(filter -ljansson -lsodium -lpcre2-8 -lyaml -lssl -lcrypto,$(word)), \
	$(patsubst %,%/lib/$(name:-l%=lib%.a),$(ARCHIVE_PREFIXES))))),$(word)))
archives_linux = $1
ARCHIVE_PREFIXES ?= $(if $(filter Darwin,$(shell uname -s)),$(HOMEBREW_PREFIX) $(HOMEBREW) /usr/local /opt/local)
LINK_linux := -pie -Wl,-z,relro,-z,now,--as-needed,--gc-sections
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(COMPILE_$(PLATFORM)) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS)
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LINK_$(PLATFORM)) $(LDFLAGS)
# V=1 shows each command, and QUIET=1 not even its target.
quietly = $(if $(V),,@$(if $(QUIET),,echo '  $1 $@';))

# The C files of some folders, with those of their subfolder for this platform.
sources = $(sort $(call substitute,$(foreach folder,$1,$(wildcard $(folder)/*.c $(folder)/$(PLATFORM)/*.c))))
substitute = $1
objects = $(patsubst %.c,$(BUILD)/objects/%.o,$(call sources,$1))
subfolders = $(filter-out %/linux %/darwin,$(patsubst %/,%,$(wildcard $1/*/)))
LIBRARY = $(BUILD)/libsandvault.a

# $(call program,PATH,FOLDERS,LIBRARIES): a program, built at the path that it has under PREFIX.
define program
PROGRAMS += $1
PROGRAM_OBJECTS += $(call objects,$2)
OBJECTS_$(notdir $1) := $(call objects,$2)
LIBRARIES_$(notdir $1) := $3
$(BUILD)/$1: $(call objects,$2) $(LIBRARY)
	@mkdir -p $$(@D)
	$$(call quietly,link)$$(LINK) -o $$@ $$^ $$(call archives_$(PLATFORM),$3)
endef

ifeq ($(origin SHAPE),command line)
include tests/macos_sim/build.mk
endif

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
include $(sort $(wildcard mk/*.mk))

.PHONY: all install clean
all: $(addprefix $(BUILD)/,$(PROGRAMS))

$(BUILD)/objects/%.o: %.c
	@mkdir -p $(@D)
	$(call quietly,cc)$(COMPILE) -MMD -MP -c -o $@ $<

EMBEDDED += $(wildcard policies/*.* policies/*/*.* launchd/*.plist pkg/systemd/*)
$(BUILD)/embedded.c: mk/embed.sh $(EMBEDDED) $(sort $(dir $(EMBEDDED)))
	@mkdir -p $(@D)
	$(call quietly,embed)sh mk/embed.sh $(sort $(EMBEDDED)) >$@

$(LIBRARY): $(call objects,$(call subfolders,lib)) $(BUILD)/objects/$(BUILD)/embedded.o
	$(call quietly,ar)rm -f $@ && $(AR) qcs $@ $^

# INSTALLED_DATA holds SOURCE:PATH pairs, each PATH under PREFIX.
install: all
	$(if $(BOOT),$(if $(filter $(STAGE),$(DESTDIR)$(PREFIX)),,$(error the macOS shape is only for tests)))
	@set -e; umask 022; put() { mkdir -p "$${3%/*}"; install -m "$$1" "$$2" "$$3"; }; \
	for path in $(PROGRAMS); do put 755 "$(BUILD)/$$path" "$(DESTDIR)$(PREFIX)/$$path"; done; \
	for pair in $(INSTALLED_DATA); do put 644 "$${pair%%:*}" "$(DESTDIR)$(PREFIX)/$${pair#*:}"; done
	@echo "Installed in $(DESTDIR)$(PREFIX)."

clean:
	rm -rf build

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
