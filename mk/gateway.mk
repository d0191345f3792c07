# Off the start path, and the only program that links libcurl.
$(eval $(call program,libexec/sandvault/sandvault-gateway,helper/gateway,-lcurl -ljansson -lsodium $(ICONV) -pthread))
UNIT_LIBRARIES += -lcurl
