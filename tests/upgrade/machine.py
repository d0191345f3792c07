"""The throwaway machine that is upgraded, with its user, its server and the hosts that it manages."""

import contextlib
import functools
import shutil
from pathlib import Path

import hosts
import origins
from builds import NEW, RELEASED
from harness import User


class Machine(contextlib.ExitStack):
    """What is entered in it lasts until the last test has ended."""

    def install_released(self):
        # The real machine may have a sandvault of its own.
        shutil.rmtree("/usr/local/libexec/sandvault", ignore_errors=True)
        self.root, self.alice = User("root"), User.create("alice", enrolled=False)
        origins.build_internet(Path("/tmp/certificates"))
        self.web = self.enter_context(origins.Server(origins.PUBLIC, 80))
        RELEASED.install()
        self.sudo_setup()

    def upgrade(self):
        NEW.install()
        self.sudo_setup()

    def sudo_setup(self):
        self.root.sv("setup", env={"SUDO_USER": self.alice.name}, check=True)

    def start_hosts(self, count):
        return self.enter_context(hosts.started(count))

    @functools.cached_property
    def rack(self):
        """Two hosts with the released build. The fixture `rack` upgrades the one that is listed under NEW."""
        both = self.start_hosts(2)
        provision(both, RELEASED)
        return dict(zip((RELEASED, NEW), both))


def provision(some_hosts, build):
    status, rows = hosts.fleet("provision", some_hosts, "--package", build.tarball, "--user", "olive")
    assert status == 0, rows
    return rows
