import os

import pytest
from harness import User


def pytest_collection_modifyitems(items):
    """Keeps this machine's part of the rows."""
    part, parts = map(int, os.environ.get("PART", "1/1").split("/"))
    items[:] = items[part - 1 :: parts]


@pytest.fixture(scope="session")
def root():
    if not os.environ.get("ISOLATED"):
        pytest.exit("these tests make accounts and mounts; run them with `make test-tools`", 2)
    User("root").sv("setup", check=True)
