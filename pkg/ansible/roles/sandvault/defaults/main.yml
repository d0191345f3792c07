---
# Required: a tarball from `make dist`, or a .deb, on the machine that runs Ansible.
sandvault_package: ""

# Who may start sandboxes.
sandvault_users: ["{{ ansible_user | default(ansible_facts.user_id, true) }}"]

# What `sandvault fleet key` prints. With it, the host takes ceilings from `sandvault fleet push-policy`.
sandvault_fleet_key: ""

# A ceiling to install as it is, for a fleet that does not use push-policy.
sandvault_ceiling: ""

# The libraries that a tarball needs. A .deb names its own.
sandvault_install_libraries: true
sandvault_libraries:
  Debian: [libsodium23, libjansson4, libssh-4, libcurl4, ca-certificates]
  RedHat: [libsodium, jansson, libssh, libcurl, openssl-libs, ca-certificates]
  Darwin: [libsodium, jansson, libssh]
