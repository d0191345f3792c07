"""Every command, flag, policy key, preset and Python name of the released build is in the new one."""

import itertools
import json
import string
import subprocess
import sys

import pytest
from builds import NEW, RELEASED
from interface import ask, flags_by_command


def test_every_command_is_there():
    assert ("policy", "trust") in flags_by_command(RELEASED)
    assert flags_by_command(RELEASED).keys() - flags_by_command(NEW).keys() == set()


def test_every_flag_has_its_letter_and_takes_a_value_as_it_did():
    def flags(build):
        """A flag may gain a letter, so each spelling counts by itself."""
        return {
            (" ".join(command), spelling, flag.name, flag.takes_value)
            for command, flags in flags_by_command(build).items()
            for flag in flags
            for spelling in flag.spellings
        }

    assert {("run", "-C", "--directory", True), ("run", "--overlay", "--overlay", False)} <= flags(RELEASED)
    assert sorted(flags(RELEASED) - flags(NEW)) == []


@pytest.mark.parametrize("build", [RELEASED, NEW], ids=repr)
def test_the_parser_takes_every_released_flag(build):
    """With --help a command line is read, and nothing is done. The released build is the control."""
    refusals = []
    for command, flags in flags_by_command(RELEASED).items():
        words = []
        for flag in flags:
            for spelling in flag.spellings:
                words += [spelling, "1"] if flag.takes_value else [spelling]
        result = ask(build, *command, "--help", *words)
        if result.returncode != 0:
            refusals.append((command, result.stderr))
    assert refusals == []
    assert ask(build, "run", "--help", "--no-such-flag").returncode == 125


def test_every_short_name_of_a_command_means_what_it_did():
    """No help lists them, so each word of one or two letters is tried."""

    def meaning(build, word):
        return ask(build, word, "--help").stdout.partition(":")[0]

    words = map("".join, itertools.product(string.ascii_lowercase, ["", *string.ascii_lowercase]))
    released = {word: command for word in words if (command := meaning(RELEASED, word))}
    assert released["s"] == "sandvault shell"
    assert {word: meaning(NEW, word) for word in released} == released


def allowed_by(schema, path=""):
    """Each key of a schema, with each type and each constant that it may have."""
    found = {(path, "is a key")}
    types = schema.get("type", [])
    found |= {(path, f"may be of type {name}") for name in ([types] if isinstance(types, str) else types)}
    found |= {(path, f"may be {value!r}") for value in schema.get("enum", [])}
    below = [(f"{path}.{key}", part) for key, part in schema.get("properties", {}).items()]
    below += [(f"{path}.*", part) for part in schema.get("patternProperties", {}).values()]
    below += [(f"{path}.*", schema.get("additionalProperties")), (f"{path}[]", schema.get("items"))]
    below += [(path, part) for part in schema.get("anyOf", []) + schema.get("oneOf", [])]
    for name, part in below:
        if isinstance(part, dict):
            found |= allowed_by(part, name)
    return found


def test_every_policy_key_takes_what_it_did():
    released, new = (allowed_by(json.loads(ask(build, "policy", "schema").stdout)) for build in (RELEASED, NEW))
    assert (".secrets.*.allow[]", "may be of type string") in released
    assert sorted(released - new) == []


def test_every_preset_is_there(alice):
    names = [path.stem for path in (RELEASED.source / "policies/presets").glob("*.json")]
    assert "node" in names
    assert [name for name in names if alice.sv("policy", "show", "--preset", name).returncode != 0] == []


def test_every_installed_file_keeps_its_path():
    released, new = ({path.relative_to(build.tree) for path in build.tree.rglob("*")} for build in (RELEASED, NEW))
    assert released - new == set()


LIST_PUBLIC_NAMES = """
import inspect, sandvault

for name in sandvault.__all__:
    value = getattr(sandvault, name)
    print(name)
    for member in {*vars(value), *getattr(value, "__dataclass_fields__", ())}:
        if member == "__init__" or not member.startswith("_"):
            print(f"{name}.{member}")
            if inspect.isfunction(method := getattr(value, member, None)):
                for parameter in inspect.signature(method).parameters:
                    print(f"{name}.{member}({parameter})")
"""


def test_every_public_name_and_parameter_of_the_python_client_is_there():
    def names(build):
        command = [sys.executable, "-c", LIST_PUBLIC_NAMES]
        return set(subprocess.check_output(command, cwd=build.source / "pkg/python", text=True).split())

    assert "Sandbox.run(timeout)" in names(RELEASED)
    assert sorted(names(RELEASED) - names(NEW)) == []


USE_THE_CLIENT = """
from sandvault import Sandbox

with Sandbox() as sandbox:
    sandbox.files.write("file", "written")
    print(sandbox.run("cat file").check().stdout)
"""


def test_the_released_python_client_drives_the_new_build(alice):
    released_client = {"PYTHONPATH": str(RELEASED.source / "pkg/python")}
    result = alice.project().call(sys.executable, "-c", USE_THE_CLIENT, env=released_client)
    assert result.stdout == "written\n", result.stderr
