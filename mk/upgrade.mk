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
