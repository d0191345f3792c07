"""The administrator's ceiling."""

import json
import shutil
from pathlib import Path

import pytest
from harness import temporary_file
from layers import CEILING, ceiling, policy_option


@pytest.fixture(scope="module")
def blind(alice):
    """A copy of the command that looks for the ceiling in the wrong place, so that only the service can apply it."""
    program = Path(shutil.which("sandvault")).read_bytes()
    assert CEILING.encode() in program
    return alice.write("blind", program.replace(CEILING.encode(), b"/etc/sandvault/absent.json"), 0o755)


@pytest.fixture(params=["installed", "modified"])
def command(request, blind):
    return "sandvault" if request.param == "installed" else blind


def test_a_request_above_the_ceiling_exits_125_and_one_within_it_runs(common, alice, command):
    lent, kept = alice.folder(), alice.folder()
    alice.call("ln", "-s", kept, lent / "link", check=True)
    caps = {
        "files": {"read": [f"~/{lent.name}"], "write": [str(common.path)]},
        "network": {"allow": ["*.corp.example"]},
        "limits": {"time": "1h"},
    }
    within = ["--read", lent, "--allow", "git.corp.example", "--timeout", "30m"]
    above = [["--read", kept], ["--read", lent / "link"], ["--write", lent], ["--allow", "*"], ["--timeout", "2h"]]
    with ceiling(**caps):
        assert common.call(command, "run", *within, "echo", "ran").stdout == "ran\n"
        for flags in above:
            result = common.call(command, "run", *flags, "echo", "ran")
            assert (result.returncode, result.stdout, "ceiling" in result.stderr) == (125, "", True), flags


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_the_confined_service_reads_a_ceiling_by_its_byte_order_mark(common, blind, encoding):
    with temporary_file(CEILING, '\ufeff// \U0001f512\r\n{"limits": {"time": "1h"}}\r\n'.encode(encoding)):
        within = common.call(blind, "run", "--timeout", "30m", "echo", "ran")
        above = common.call(blind, "run", "--timeout", "2h", "echo", "ran")
    assert within.stdout == "ran\n", within.stderr
    assert above.returncode == 125
    assert "ceiling has 1h" in above.stderr


def test_the_project_itself_must_lie_under_the_ceiling(project, alice, command):
    with ceiling(files={"read": [str(project.path)], "write": ["~/work"]}):
        alice.call("ln", "-sfn", project.path, "work", check=True)
        for home in alice.home, project.path.parent.parent:
            result = project.call(command, "run", "true", env={"HOME": str(home)})
            assert (result.returncode, "outside files.write" in result.stderr) == (125, True)
        assert project.call(command, "run", "--read-only", "true").returncode == 0


def test_a_limit_binds_a_session_that_asked_for_none(common, command):
    with ceiling(limits={"time": "100ms"}):
        assert common.call(command, "run", "sleep", "50").returncode == 124


def test_a_long_grace_does_not_undo_the_limit_on_time(common, alice, command):
    def run_with_grace(grace):
        path = alice.write(alice.folder() / "policy.json", json.dumps({"limits": {"grace": grace}}))
        return common.call(command, "run", "--policy", path, "true").returncode

    with ceiling(limits={"time": "1h"}):
        assert (run_with_grace("1m"), run_with_grace("100h")) == (0, 125)
    with ceiling(limits={"time": "1h", "grace": "100h"}):
        assert run_with_grace("100h") == 0


def test_nothing_in_a_hidden_folder_can_be_shared(common, alice, command):
    key = alice.write(alice.folder() / ".ssh/key", "hush")
    assert common.call(command, "run", "--read", key, "cat", key).stdout == "hush"
    with ceiling(files={"hide": [".ssh"]}):
        result = common.call(command, "run", "--read", key, "cat", key)
        assert (result.returncode, result.stdout) == (125, "")


def test_show_does_not_cancel_the_administrators_hide(project, alice):
    project.write("a.pem", "hush")
    flags = policy_option(alice, files={"show": ["*.pem"]})
    assert project.sh("cat a.pem", *flags).stdout == "hush"
    with ceiling(files={"hide": ["*.pem"]}):
        assert project.sh("cat a.pem; echo ran", *flags).stdout == "ran\n"
        assert "only an administrator" in project.sv("why", *flags, "a.pem").stdout


def test_defaults_are_clamped_quietly(common):
    def hosts():
        rules = common.json("policy", "show")
        return {rule["value"] for rule in rules if rule["key"] in ("network.allow", "network.read")}

    everything = hosts()
    with ceiling(network={"allow": ["pypi.org", "a.example"]}):
        assert hosts() == {"pypi.org"}
        assert common.sh("echo ran", "--preset", "github").stderr == ""
        assert "ceiling" in common.sv("why", "crates.io").stdout
    with ceiling(extends=["base"]):
        assert hosts() == everything
        assert common.sh("true", "--allow", "a.example").returncode == 125


def test_secrets_and_approvals_are_under_the_ceiling_too(common, alice, command):
    def run_with_secret(url):
        path = alice.write(alice.folder() / "policy.json", json.dumps({"secrets": {"KEY": {"url": url}}}))
        return common.call(command, "run", "--policy", path, "true", env={"KEY": "value"}).returncode

    with ceiling(network={"allow": ["a.example"]}):
        assert (run_with_secret("https://a.example"), run_with_secret("https://b.example")) == (0, 125)
        assert "ceiling" in common.call(command, "secret", "set", "K", "--url", "https://b.example", input="x").stderr
        result = common.call(command, "run", "sandvault", "ask", "--allow", "b.example")
        assert (result.returncode, "ceiling" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("text", "mode", "message"),
    [
        ('{"limts": {}}', 0o644, f"{CEILING}:1: limts"),
        ("", 0o644, "is empty"),
        pytest.param(json.dumps({"files": {"hide": ["~" + "/a" * 59]}}), 0o644, "in place of ~", id="long pattern"),
        ("{}", 0o666, "root's alone"),
        ("{}", 0o600, "chmod 644"),
    ],
)
def test_a_ceiling_that_cannot_be_believed_stops_every_session(common, command, text, mode, message):
    with temporary_file(CEILING, text) as path:
        path.chmod(mode)
        result = common.call(command, "run", "echo", "ran")
    assert (result.returncode, result.stdout) == (125, "")
    assert message in result.stderr


def test_doctor_finds_a_ceiling_that_stops_every_session(common):
    with ceiling(network={"allow": []}):
        common.sv("doctor", check=True)
    with ceiling(netwrk={}):
        result = common.sv("doctor")
    assert result.returncode == 1 and 'did you mean "network"' in result.stdout
