# `make test-upgrade` stores data with the released build, upgrades to this tree's, and uses that data. K is pytest's -k.
RELEASED_COMMIT := 7e3252bd8337bd9a3a6e07942b5cf363f40c2b8e
RELEASED = $(BUILD)/released/$(RELEASED_COMMIT)

# The source goes in source/ and the installed tree in stage/. Without the commit there is no stage/, and `missing`
# holds the reason with which the tests are skipped.
$(RELEASED)/built:
	@rm -rf $(@D) && mkdir -p $(@D)/source
	@if git archive -o $(@D)/source.tar $(RELEASED_COMMIT) 2>$(@D)/missing; then \
		rm $(@D)/missing && tar -xf $(@D)/source.tar -C $(@D)/source && \
		$(MAKE) --no-print-directory -C $(@D)/source install PREFIX=$(abspath $(@D)/stage) \
			DESTDIR= BUILD=build CFLAGS=-Og WERROR= SANITIZE= QUIET=1 >/dev/null && touch $@; \
	fi

.PHONY: test-upgrade
test-upgrade: stage $(RELEASED)/built
	@SANITIZE=$(SANITIZE) tests/isolate.sh '' env BUILD=$(BUILD) RELEASED=$(RELEASED) PYTHONPATH=tests/e2e \
		$(PYTEST) tests/upgrade

# `make shape-released` shows that the tests of a Mac user's first day catch what was wrong with the released commit. It
# builds that commit's macOS shape, and passes if each marked test fails there, for the reason in its mark.
RELEASED_SHAPE = $(RELEASED)-shape
$(RELEASED_SHAPE)/built:
	@rm -rf $(@D) && mkdir -p $(@D)/source
	@git archive -o $(@D)/source.tar $(RELEASED_COMMIT) && tar -xf $(@D)/source.tar -C $(@D)/source
	@$(MAKE) --no-print-directory -C $(@D)/source stage SHAPE=1 STAGE=$(abspath $(@D)/stage) CFLAGS=-Og WERROR= QUIET=1
	@touch $@

.PHONY: shape-released
shape-released: agents $(RELEASED_SHAPE)/built
	@tests/isolate.sh $(abspath $(RELEASED_SHAPE)/stage) env PYTHONPATH=tests/e2e:tests/macos_sim MACOS_SHAPE=1 \
		SHAPE_RELEASED=1 $(PYTHON) tests/macos_sim/machine.py $(PYTEST) -k failed_when_released \
		tests/e2e/macos/test_first_day.py
