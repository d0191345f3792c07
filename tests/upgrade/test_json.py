"""Every field that the released build prints with --json is printed by the new one, with the same type."""

import answers
import pytest
from builds import NEW, RELEASED, before_upgrade
from interface import flags_by_command


@before_upgrade
def released_answers(machine):
    return answers.collect(machine, RELEASED)


@pytest.fixture(scope="module")
def new_answers(machine):
    return answers.collect(machine, NEW)


def fields(value, path=""):
    """The path and the type of a value and of all that it holds."""
    found = {(path, type(value).__name__)}
    if isinstance(value, dict):
        for key, member in value.items():
            found |= fields(member, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            found |= fields(item, f"{path}[]")
    return found


def fields_by_command(all_answers):
    return {
        field for command, documents in all_answers.items() for each in documents for field in fields(each, command)
    }


def test_every_released_command_with_json_is_asked(released_answers):
    with_json = {
        " ".join(command)
        for command, flags in flags_by_command(RELEASED).items()
        if "--json" in [flag.name for flag in flags]
    }
    assert with_json == released_answers.keys()


def test_every_released_list_is_seen_with_an_item(released_answers):
    """An empty list would hide the fields of its items."""
    released = fields_by_command(released_answers)
    paths = {path for path, _ in released}
    empty = [path for path, kind in released if kind == "list" and f"{path}[]" not in paths]
    # An audit record is cut off at a depth above the items of a tool's own policy.
    assert sorted(path for path in empty if not path.startswith("audit log.session.policy.rules.tools.")) == []


def test_every_released_field_is_there_with_its_type(released_answers, new_answers):
    assert sorted(fields_by_command(released_answers) - fields_by_command(new_answers)) == []
