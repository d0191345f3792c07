# `make lint` checks every file that git knows; `make lint FILES="a.c b.py"` checks those alone.
FILES ?= $(wildcard $(shell git ls-files --cached --others --exclude-standard 2>/dev/null))
C_FILES = $(filter %.c %.h,$(FILES))
PYTHON_FILES = $(filter %.py,$(FILES))
SHELL_FILES = $(filter %.sh .ci/run %/postinst %/prerm %/postrm %/postinstall,$(FILES))
# `make cross-lint` has the darwin/ files.
TIDY_FILES = $(foreach file,$(filter %.c,$(FILES)),$(if $(findstring /darwin/,$(file)),,$(file)))
# How far the analyser follows a function's paths. Clang's own depth, 225000, takes six times as long.
ANALYSER_NODES ?= 25000
TIDY_FLAGS = $(LANGUAGE) $(WARNINGS) -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(ANALYSER_NODES)
each = $(if $2,$1 $2,true)

.PHONY: lint layers format
# Always the whole tree, since a cycle takes more than one file.
layers:
	@$(PYTHON) mk/layers.py $$(find cli helper lib -name '*.[ch]')

lint: layers
	@$(call each,clang-format --dry-run --Werror,$(C_FILES))
	@$(call each,shellcheck -x,$(SHELL_FILES))
	@$(call each,ruff check --quiet,$(PYTHON_FILES))
	@$(call each,ruff format --quiet --check,$(PYTHON_FILES))
	@$(call each,mypy --strict --cache-dir=/dev/null,$(filter-out tests/%,$(PYTHON_FILES)))
	@printf '%s\n' $(TIDY_FILES) | xargs -P "$$(getconf _NPROCESSORS_ONLN)" -I{} \
		clang-tidy --quiet {} -- $(TIDY_FLAGS) -Itests/macos_sim/include

format:
	@$(call each,clang-format -i,$(C_FILES))
	@$(call each,ruff format --quiet,$(PYTHON_FILES))
