"""The released build and this tree's, and the means to run a step while the released one is installed."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import hosts
import pytest
from harness import SOURCE, User

RELEASED_FOLDER = SOURCE / os.environ["RELEASED"]  # mk/upgrade.mk fills it
steps = {}


class Build:
    def __init__(self, name, source, stage):
        self.name, self.source, self.stage = name, source, stage

    def __repr__(self):
        return self.name

    @functools.cached_property
    def tree(self):
        """A copy of the installed files that every user can run.

        Only the new build keeps its symbols. So the two differ even when they are of one commit, and `setup` always
        has programs to replace."""
        tree = Path(shutil.copytree(self.stage, f"/tmp/{self.name}"))
        what = "--strip-debug" if self is NEW else "--strip-all"
        subprocess.run(["strip", what, tree / "bin/sandvault", *tree.glob("libexec/sandvault/*")], check=True)
        return tree

    @functools.cached_property
    def tarball(self):
        return hosts.pack(self.tree, self.name)

    @property
    def program(self):
        return self.tree / "bin/sandvault"

    def install(self):
        """Like `make install`, it copies over what is there and removes nothing."""
        subprocess.run(["cp", "-R", "--remove-destination", f"{self.tree}/.", "/usr/local"], check=True)


RELEASED = Build("released", RELEASED_FOLDER / "source", RELEASED_FOLDER / "stage")
NEW = Build("new", SOURCE, hosts.STAGE)


class UserOfBuild(User):
    """A user whose `sandvault` is that of one build, whichever is installed."""

    def __init__(self, name, build):
        super().__init__(name)
        self.build = build

    def popen(self, *command, env=None, **options):
        env = {"PATH": f"{self.build.program.parent}:/usr/bin:/bin", **(env or {})}
        return super().popen(*command, env=env, **options)


def before_upgrade(step):
    """Makes a fixture of a function that runs before the upgrade, and is given the Machine.

    The fixture's value is what the function returned. If it raised, only the tests that use it fail."""
    assert step.__name__ not in steps, f"two steps are named {step.__name__}"
    steps[step.__name__] = step

    @pytest.fixture(scope="session", name=step.__name__)
    def fixture(upgrade):
        outcome = upgrade[step.__name__]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return fixture
