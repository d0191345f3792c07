# Each tests/unit/*_test.c is a cmocka program that can call any function of any program. `make unit` runs them all.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c tests/unit/$(PLATFORM)/*_test.c))
UNIT_LIBRARIES += -lcmocka -ljansson -lsodium $(PARSERS) $(ICONV) -pthread

.SECONDEXPANSION:
$(BUILD)/libprograms.a: $$(filter-out %/main.o,$$(sort $$(PROGRAM_OBJECTS)))
	$(call quietly,ar)rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tests/unit/%: $(BUILD)/objects/tests/unit/%.o $(BUILD)/libprograms.a $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,link)$(LINK) -o $@ $^ $(UNIT_LIBRARIES)

$(BUILD)/objects/tests/unit/linux/darwin_acl_test.o: CPPFLAGS += -Itests/macos_sim/include

.PHONY: unit unit-programs
unit-programs: $(UNIT_TESTS)
unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done
