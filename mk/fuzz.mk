# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, with seeds in tests/fuzz/seeds/NAME. `make fuzz` runs each for
# FUZZ_SECONDS; ONLY picks some by name. What they learn, and any input that fails, is kept under build/fuzz.
FUZZ_SECONDS ?= 3
FUZZ_SEED ?= 1
FUZZERS = $(or $(ONLY),$(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c)))

FUZZ_BUILD := --no-print-directory SANITIZE=1 BUILD=build/fuzz CC=clang CFLAGS='-g1 -fsanitize=fuzzer-no-link'

.PHONY: fuzz fuzzers
fuzz:
	@$(MAKE) $(FUZZ_BUILD) $(FUZZERS:%=fuzz-%)

# Builds them, and runs none.
fuzzers:
	@$(MAKE) $(FUZZ_BUILD) $(FUZZERS:%=build/fuzz/tests/fuzz/%_fuzz)

.SECONDEXPANSION:
$(BUILD)/tests/fuzz/%: $(BUILD)/objects/tests/fuzz/%.o $(BUILD)/libprograms.a $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,link)$(LINK) -fsanitize=fuzzer -o $@ $^ $(UNIT_LIBRARIES)

fuzz-%: $(BUILD)/tests/fuzz/%_fuzz
	@mkdir -p $(BUILD)/corpus/$*
	@$< -max_total_time=$(FUZZ_SECONDS) -seed=$(FUZZ_SEED) -timeout=20 -artifact_prefix=$(BUILD)/$*- \
		$(BUILD)/corpus/$* tests/fuzz/seeds/$* >$(BUILD)/$*.log 2>&1 || { tail -n 60 $(BUILD)/$*.log; exit 1; }
	@echo "fuzz $*: $$(grep '^Done' $(BUILD)/$*.log)"
