EMBEDDED += cli/audit/report.css
$(eval $(call program,libexec/sandvault/sandvault-recorder,helper/recorder,-ljansson -lsodium $(ICONV)))
$(eval $(call program,libexec/sandvault/sandvault-probe,helper/inside/probe,-ljansson -lsodium))
EMBEDDED += $(wildcard cli/doctor/$(PLATFORM)/*.sh)
