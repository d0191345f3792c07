"""A newer macOS refuses a rule of the profile, and with it the whole profile."""

import pytest
from harness import MACOS, ON_A_MAC, temporary_file

pytestmark = pytest.mark.skipif(ON_A_MAC or not MACOS, reason="in the shape alone: its Seatbelt can be told to refuse")


def refusing(*texts):
    return temporary_file("/run/shape/seatbelt-refuses", "\n".join(texts))


@pytest.fixture(scope="module")
def secretive(alice):
    project = alice.project()
    project.write(".env", "KEY=secret")
    project.write(".sandvault.json", '{"files": {"hide": [".env"]}}')
    project.write("plain", "text")
    return project


def test_on_macos_27_a_session_starts_without_a_word(secretive):
    with refusing("(with errno ENOTSUP)"):
        result = secretive.run("cat", "plain", ".env", options=["--quiet"])
    assert result.stdout == "text"
    assert "Permission denied" in result.stderr
    assert "refuses" not in result.stderr


def test_each_refused_allow_rule_is_left_out_and_named_and_the_rest_holds(secretive):
    with refusing("ipc-sysv-shm", "kern.grade_cputype", "(with errno ENOTSUP)"):
        result = secretive.sh("cat plain .env; ipcmk -M 1")
    assert result.stdout == "text"
    assert "this macOS refuses a rule, so the session goes without it: (allow ipc-sysv-shm)" in result.stderr
    assert "kern.grade_cputype" in result.stderr
    assert result.stderr.count("this macOS refuses") == 2
    secretive.sh("ipcrm -m $(ipcmk -M 1 | tr -cd 0-9)", check=True)


@pytest.mark.parametrize(
    "modifier, error", [("(with errno", "Operation not permitted"), ("(with message", "Permission denied")]
)
def test_a_denial_holds_without_a_modifier_that_is_refused(secretive, modifier, error):
    with refusing(modifier):
        result = secretive.sh("cat plain .env 2>&1")
    assert result.stdout == f"textcat: .env: {error}\n"
    assert f"this macOS refuses {modifier}" in result.stderr


@pytest.mark.parametrize("wall", ["system-fcntl", "file-write-setugid", "file-read-xattr", '"localhost:5432"'])
def test_a_refused_wall_stops_the_session(secretive, wall):
    with refusing(wall):
        result = secretive.run("cat", "plain")
    assert (result.returncode, result.stdout) == (125, "")
    assert "a wall cannot be built on this macOS" in result.stderr
    assert wall in result.stderr


def test_the_error_names_the_wall_and_not_a_rule_that_could_be_left_out(secretive):
    with refusing("ipc-sysv-shm", "system-fcntl"):
        result = secretive.run("true")
    assert result.returncode == 125
    assert "system-fcntl" in result.stderr
    assert "ipc-sysv-shm" not in result.stderr
