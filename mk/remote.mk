# libssh is in a program of its own, off the start path.
$(eval $(call program,libexec/sandvault/sandvault-ssh,cli/ssh,-lssh $(ICONV)))
EMBEDDED += pkg/ansible/roles/sandvault/files/provision.sh

# For the test of pkg/nomad, which is skipped without it. This is conda-forge's last under the Mozilla licence.
.PHONY: nomad
nomad: build/tools/nomad/bin/nomad
build/tools/nomad/bin/nomad:
	micromamba create -y -q -p $(abspath build/tools/nomad) --override-channels -c conda-forge nomad=1.6.3
