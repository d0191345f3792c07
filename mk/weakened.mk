# For the tests of `sandvault verify` and one benchmark, and never installed: the product's own objects, linked so that
# calls which build a wall go through tests/weakened/, where a test can leave that wall out.
define weakened
e2e bench test-vm: $(BUILD)/weakened/$1
$(BUILD)/weakened/$1: $(OBJECTS_$1) $(BUILD)/objects/tests/weakened/$2.o $(LIBRARY)
	@mkdir -p $$(@D)
	$$(call quietly,link)$$(LINK) $$$$(sed -n 's/^WRAP([^,]*, *\([a-z_]*\),.*/-Wl,--wrap=\1/p' tests/weakened/$2.c) \
		-o $$@ $$^ $(LIBRARIES_$1)
endef

ifeq ($(PLATFORM),linux)
$(eval $(call weakened,sandvault,cli))
$(eval $(call weakened,sandvault-helper,helper))
$(eval $(call weakened,sandvault-guest,guest))
$(eval $(call weakened,sandvault-supervisor,supervisor))
endif
