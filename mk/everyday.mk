# `make test-tools` runs tests/everyday/commands.txt, and takes K and PARTS. It first installs the tools, from Debian,
# npm and conda-forge.
.PHONY: test-tools everyday-tools
everyday-tools: build/everyday/installed build/tools/everyday/bin/gradle
	@sh mk/dependencies.sh everyday

build/everyday/installed: tests/everyday/package.json
build/tools/everyday/bin/gradle:
	micromamba create -y -q -p $(abspath build/tools/everyday) --override-channels -c conda-forge \
		go-nocgo gradle jujutsu lefthook rust uv

test-tools: stage everyday-tools
	@seq $(PARTS) | xargs -P $(PARTS) -I{} env PART={}/$(PARTS) $(ISOLATED) $(PYTEST) tests/everyday

# The real gh and aws, and the newest Python, which is the strictest about certificates.
# The tests see this tree at another path, so the aws script must not name its interpreter by this one.
.PHONY: clients
clients: build/tools/clients/bin/aws.py
build/tools/clients/bin/aws.py:
	rm -rf build/tools/clients
	micromamba create -y -q -p $(abspath build/tools/clients) --override-channels -c conda-forge gh awscli 'python>=3.13'
	mv $(@D)/aws $@
	printf '#!/bin/sh\nexec "$${0%%/*}/python" "$$0.py" "$$@"\n' >$(@D)/aws
	chmod 755 $(@D)/aws
