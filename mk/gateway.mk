# Off the start path, and the only program that links libcurl and OpenSSL.
$(eval $(call program,libexec/sandvault/sandvault-gateway,helper/gateway,-lcurl -lssl -lcrypto -ljansson -lsodium $(ICONV) -pthread))
UNIT_LIBRARIES += -lcurl -lssl -lcrypto
