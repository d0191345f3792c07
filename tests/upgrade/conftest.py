"""Every test runs after one upgrade. What it needs from the released build is made by a `before_upgrade` step."""

import os

import pytest
from builds import NEW, RELEASED_FOLDER, steps
from harness import HELPER_LOG, SANITIZER_REPORT
from machine import Machine, provision


def pytest_sessionstart():
    if not os.environ.get("ISOLATED"):
        pytest.exit("these tests make accounts and mounts; run them with `make test-upgrade`", 2)


def pytest_collection_modifyitems(items):
    missing = RELEASED_FOLDER / "missing"
    if missing.exists():
        cause = missing.read_text().partition("\n")[0]
        for item in items:
            item.add_marker(pytest.mark.skip(f"needs a full clone, to build the released commit: {cause}"))


@pytest.fixture(scope="session")
def machine():
    with Machine() as machine:
        machine.install_released()
        yield machine


@pytest.fixture(scope="session", autouse=True)
def upgrade(request, machine):
    """Runs the steps that the chosen tests use, and then upgrades. Gives each step's outcome by its name."""
    wanted = {name for test in request.session.items for name in test.fixturenames}
    outcomes = {}
    for name, step in steps.items():
        if name in wanted:
            try:
                outcomes[name] = step(machine)
            except Exception as failure:
                outcomes[name] = failure
    machine.upgrade()
    yield outcomes
    log = HELPER_LOG.read_text(errors="replace")
    assert not SANITIZER_REPORT.search(log), log


@pytest.fixture(scope="session")
def alice(machine):
    return machine.alice


@pytest.fixture(scope="session")
def rack(machine, upgrade):
    """A host for each build. Both began with the released one."""
    provision([machine.rack[NEW]], NEW)
    return machine.rack
