"""What the released build shared for writing counts as written, though that build kept no list of it."""

import json

import pytest
from builds import before_upgrade


@before_upgrade
def once_shared(machine):
    user = machine.alice
    ephemeral, removed, beside = user.project(), user.project(), user.folder()
    ephemeral.sh("true", "--ephemeral", "--write", beside, check=True)
    removed.sh("true", check=True)
    removed.sv("project", "remove", "--yes", check=True)
    return {"ephemeral": ephemeral.path, "removed": removed.path, "--write": beside, "never": user.folder()}


@pytest.mark.parametrize("kind", ["ephemeral", "removed", "--write", "never"])
def test_what_was_shared_for_writing_is_still_known(once_shared, alice, kind):
    answer = json.loads(alice.sv("why", "--json", once_shared[kind] / "file").stdout)
    assert bool(answer["agent_could_write"]) == (kind != "never")
