# For the tests of reftable repositories, which Debian's git is too old to make. They are skipped without it.
.PHONY: newer-git
newer-git: build/tools/git/bin/git
build/tools/git/bin/git:
	micromamba create -y -q -p $(abspath build/tools/git) --override-channels -c conda-forge 'git>=2.48'
