# ps, pgrep and pkill for a macOS session. On Linux the system's own work inside, and only the fuzzer links these files.
ifeq ($(PLATFORM),darwin)
$(eval $(call program,libexec/sandvault/sandvault-ps,helper/inside/ps,))
else
PROGRAM_OBJECTS += $(call objects,helper/inside/ps)
endif
