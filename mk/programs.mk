# The programs on the start path. What each may link is part of the design: see docs/architecture.md.
CLI_FOLDERS := cli $(filter-out cli/ssh,$(call subfolders,cli))
# Loading these two as shared libraries would make a start some 5% slower.
CLI_LIBRARIES ?= $(foreach name,jansson sodium,$(call static_if_possible,$(name)))
$(eval $(call program,bin/sandvault,$(CLI_FOLDERS),$(CLI_LIBRARIES) $(PARSERS) $(ICONV) -pthread))
$(eval $(call program,libexec/sandvault/sandvault-helper,helper/root,))
$(eval $(call program,libexec/sandvault/sandvault-supervisor,helper/supervisor,-ljansson -lsodium $(ICONV)))
# The guest is loaded while the caller waits, which takes half as long with no shared library.
STATIC_GUEST ?= $(if $(SANITIZE)$(filter darwin,$(PLATFORM)),,$(if $(wildcard $(shell $(CC) -print-file-name=libc.a 2>/dev/null)),-static-pie))
$(eval $(call program,libexec/sandvault/sandvault-guest,helper/inside/guest,$(STATIC_GUEST)))
