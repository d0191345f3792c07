# What agents and shells need, and the real agents for the tests.
$(eval $(call program,libexec/sandvault/sandvault-enter,helper/inside/enter,-ljansson $(ICONV)))
EMBEDDED += $(wildcard helper/inside/guest/seed_files/* pkg/completions/*)
INSTALLED_DATA += pkg/completions/sandvault.bash:share/bash-completion/completions/sandvault \
	pkg/completions/sandvault.zsh:share/zsh/site-functions/_sandvault \
	pkg/completions/sandvault.fish:share/fish/vendor_completions.d/sandvault.fish

# `make agents` downloads about 1.5G from npm. Without it, the tests that need them are skipped.
.PHONY: agents
agents: build/agents/installed
build/agents/installed: tests/agents/package.json
build/peers/installed: tests/bench/package.json
build/agents/installed build/peers/installed build/everyday/installed:
	@mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && umask 022 && npm install --no-audit --no-fund --no-package-lock --loglevel=error
	@touch $@
