# `make test` runs every test. `make e2e ONLY="streams helper"` and `make bench ONLY=start` pick files by name, and
# `make e2e ONLY=policy/` a whole area. K passes pytest's -k. PARTS=2 deals the files out to that many throwaway machines, which run side by side.
PYTHON ?= /usr/bin/python3
STAGE = $(abspath $(BUILD)/stage)
ISOLATED = SANITIZE=$(SANITIZE) tests/isolate.sh $(STAGE) env BUILD=$(BUILD) PYTHONPATH=tests/e2e:tests/macos_sim $(BOOT)
PYTEST = $(PYTHON) -m pytest -q -rs -p no:cacheprovider --tb=short $(if $K,-k '$K') $(PYTEST_FLAGS)
E2E_FILES = $(foreach name,$(ONLY),$(or $(wildcard tests/e2e/*/test_$(name).py),$(wildcard tests/e2e/$(name)), \
	$(error there is no tests/e2e/*/test_$(name).py and no folder tests/e2e/$(name))))
BENCHMARKS = $(if $(ONLY),$(ONLY:%=tests/bench/bench_%.py),$(wildcard tests/bench/bench_*.py))

.PHONY: test stage e2e bench try
test:
	@sh mk/dependencies.sh test
ifeq ($(PLATFORM),darwin)
	@$(MAKE) --no-print-directory unit mac
else
	@$(MAKE) --no-print-directory agents || echo "The real agents are not installed, so their tests will be skipped."
	@$(MAKE) --no-print-directory unit e2e
endif

# A Mac has no throwaway copy of itself. These use what `make quickstart` installed, as you, in a folder of their own.
# A test that needs root or the stand-ins is skipped.
.PHONY: mac
mac:
	@PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests/e2e:tests/macos_sim pytest -q -rs -p no:cacheprovider --tb=short tests/e2e/macos

stage: all
	@rm -rf $(STAGE) && $(MAKE) --no-print-directory install PREFIX=$(STAGE) DESTDIR= >/dev/null

PARTS ?= 1
# pytest forks for each command that it runs. With this it gives large blocks back once they are freed, and so stays small.
LEAN_HEAP := env MALLOC_MMAP_THRESHOLD_=262144
e2e: stage
	@seq $(PARTS) | xargs -P $(PARTS) -I{} env PART={}/$(PARTS) \
		$(ISOLATED) $(LEAN_HEAP) $(PYTEST) $(if $(ONLY),$(E2E_FILES),tests/e2e)

# The same suite against the macOS back end, built for Linux: see tests/macos_sim/build.mk.
# `shape-core` keeps to the files in which the back end differs most.
SHAPE_CORE := macos processes ios macos_admin volume streams terminal confinement sharing helper hidden ceiling limits network \
	broker git overlay ephemeral detach verify accounts leftovers
.PHONY: shape shape-core
shape:
	@$(MAKE) --no-print-directory SHAPE=1 e2e

shape-core:
	@$(MAKE) --no-print-directory SHAPE=1 e2e ONLY='$(SHAPE_CORE)'

bench: stage build/peers/installed
	@sh mk/dependencies.sh bench
	@set -e; for benchmark in $(BENCHMARKS); do $(ISOLATED) $(PYTHON) $$benchmark; done

# A root shell, or CMD, on a throwaway machine where sandvault is set up and the user alice is enrolled.
try: stage
	@$(ISOLATED) sh -c '$(PYTHON) -c "import harness; harness.User.create(\"alice\")" && exec "$$@"' - $(or $(CMD),bash)

.PHONY: soak
SOAK_SECONDS ?= 3600
SOAK_SESSIONS ?= 2000
soak: stage
	@$(ISOLATED) $(PYTHON) tests/soak/soak.py $(SOAK_SECONDS) $(SOAK_SESSIONS)
