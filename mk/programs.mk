# The programs on the start path. What each may link is part of the design: see docs/architecture.md.
CLI_FOLDERS := cli $(filter-out cli/ssh,$(call subfolders,cli))
$(eval $(call program,bin/sandvault,$(CLI_FOLDERS),-ljansson -lsodium $(PCRE2) $(ICONV) -pthread))
$(eval $(call program,libexec/sandvault/sandvault-helper,helper/root,))
$(eval $(call program,libexec/sandvault/sandvault-supervisor,helper/supervisor,-ljansson -lsodium $(ICONV)))
# The guest is loaded while the caller waits, which takes half as long with no shared library.
STATIC_GUEST ?= $(if $(SANITIZE)$(filter darwin,$(PLATFORM)),,$(if $(wildcard $(shell $(CC) -print-file-name=libc.a 2>/dev/null)),-static-pie))
$(eval $(call program,libexec/sandvault/sandvault-guest,helper/inside/guest,$(STATIC_GUEST)))
