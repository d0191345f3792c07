# Packages, written to build/dist. Those made from source are of the last commit.
VERSION := $(shell sed -n 's/.*SANDVAULT_VERSION "\(.*\)"/\1/p' lib/base/layout.h)
RELEASE := sandvault-$(VERSION)
BUILT_RELEASE = $(BUILD)/dist/$(RELEASE)-$(PLATFORM)-$(shell uname -m)
SOURCE_RELEASE = $(BUILD)/dist/$(RELEASE).tar.gz
# Where the Homebrew formula fetches the source from.
URL ?= file://$(abspath $(SOURCE_RELEASE))
# The licences of the libraries that are linked statically, where Debian or Homebrew keeps them.
NOTICES = $(wildcard $(patsubst %,/usr/share/doc/lib%-dev/copyright,c6 expat1 jansson pcre2 sodium yaml) \
	$(foreach prefix,$(ARCHIVE_PREFIXES),$(patsubst %,$(prefix)/opt/%/LICEN*,jansson libsodium libyaml pcre2)))

.PHONY: dist source tarball deb formula installer test-packages
dist: source tarball

source:
	@mkdir -p $(BUILD)/dist && git archive --prefix=$(RELEASE)/ -o $(SOURCE_RELEASE) HEAD
	@echo "Wrote $(SOURCE_RELEASE)"

tarball: all
	@rm -rf $(BUILT_RELEASE) && $(MAKE) --no-print-directory install PREFIX=$(BUILT_RELEASE) DESTDIR= >/dev/null
	@mkdir -p $(BUILT_RELEASE)/share/doc/sandvault
	@tail -n +1 LICENSE $(NOTICES) >$(BUILT_RELEASE)/share/doc/sandvault/notices
	@sh mk/tarball.sh $(BUILT_RELEASE) $(BUILT_RELEASE).tar.gz && rm -rf $(BUILT_RELEASE)
	@echo "Wrote $(BUILT_RELEASE).tar.gz"

deb: source
	@sh pkg/debian/build.sh $(SOURCE_RELEASE) $(VERSION) $(BUILD)/dist

formula: source
	@sed -e 1d -e 's|@URL@|$(URL)|' -e "s|@SHA256@|$$(shasum -a 256 $(SOURCE_RELEASE) | cut -c1-64)|" \
		pkg/homebrew/sandvault.rb.in >$(BUILD)/dist/sandvault.rb
	@echo "Wrote $(BUILD)/dist/sandvault.rb"

installer: all
	@rm -rf $(BUILD)/installer && mkdir -p $(BUILD)/dist
	@$(MAKE) --no-print-directory install PREFIX=/usr/local DESTDIR=$(BUILD)/installer >/dev/null
	@sh pkg/macos/build.sh $(BUILD)/installer $(VERSION) $(BUILT_RELEASE).pkg

test-packages: deb formula
	@SANITIZE= tests/isolate.sh '' env DIST=$(BUILD)/dist PYTHONPATH=tests/e2e $(PYTEST) tests/packages
