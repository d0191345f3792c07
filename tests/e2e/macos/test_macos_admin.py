"""What root does on macOS, against the dscl and launchd of tests/macos_sim. test_accounts.py has the accounts."""

import contextlib
import json
import os
import plistlib
import pwd
import signal
import subprocess
from pathlib import Path

import machine
import pytest
from harness import SOURCE, helper_pid, needs_the_shape, processes_of, temporary_file, wait_for
from layers import CEILING

pytestmark = needs_the_shape


def test_a_uid_that_sandvault_did_not_make_gets_no_session_and_no_signal(project):
    project.run("true", check=True)
    account = pwd.getpwnam(project.info()["account"])
    with subprocess.Popen(["sleep", "60"], user=account.pw_uid) as bystander:
        try:
            machine.call("dscl", ".", "-create", f"/Users/{account.pw_name}", "RealName", "Somebody Else")
            refused = project.run("true")
            assert refused.returncode == 125 and "not an account that sandvault made" in refused.stderr
            assert bystander.poll() is None
            machine.call("dscl", ".", "-create", f"/Users/{account.pw_name}", "RealName", "sandvault")
            project.run("true", check=True)
            assert bystander.wait(30) == -signal.SIGKILL
        finally:
            bystander.kill()


def test_launchd_starts_the_helper_again_and_sessions_outlive_it(project):
    with project.session("read _; echo alive") as session:
        os.kill(first := helper_pid(), signal.SIGKILL)
        wait_for(lambda: project.sv("status").returncode == 0)
        assert helper_pid() != first and session.communicate("\n")[0] == "alive\n"
    wait_for(lambda: not processes_of(pwd.getpwnam(project.info()["account"]).pw_uid))


def test_setup_loads_a_job_that_was_disabled_and_uninstall_unloads_both(root, common):
    root.sv("uninstall", check=True)
    try:
        assert not list(Path("/etc/LaunchDaemons").iterdir()) and common.run("true").returncode == 125
        assert all(machine.call("launchctl", "print", f"system/org.sandvault.{job}") for job in ("helper", "health"))
        machine.call("launchctl", "disable", "system/org.sandvault.helper")
    finally:
        root.sv("setup", check=True)
    common.run("true", check=True)


def test_the_health_job_logs_only_a_problem(root):
    log = Path("/var/log/sandvault/health.log")
    assert plistlib.loads((SOURCE / "launchd/org.sandvault.health.plist").read_bytes())["StartInterval"] == 300
    machine.call("launchctl", "kickstart", "system/org.sandvault.health")
    assert log.read_text() == ""
    with temporary_file("/etc/sandvault/helper.conf", "volume = /home/unmounted\n"):
        machine.call("launchctl", "kickstart", "system/org.sandvault.health")
    assert "unhealthy at 20" in log.read_text() and "mount its volume" in log.read_text()


@pytest.mark.parametrize(
    "ceiling, status",
    [
        (None, 0),
        ({"unconfined": False}, 125),
        ({"network": {"allow": ["example.com"]}}, 125),
        ({"network": {"allow": ["example.com"]}, "unconfined": True}, 0),
    ],
)
def test_the_administrator_can_forbid_running_without_the_sandbox(common, ceiling, status):
    with temporary_file(CEILING, json.dumps(ceiling)) if ceiling else contextlib.nullcontext():
        result = common.sh("true", "--no-sandbox")
        assert result.returncode == status and ("administrator" in result.stderr) == bool(status)
        common.run("true", check=True)


def test_a_projects_own_policy_cannot_turn_the_sandbox_off(project):
    project.write(".sandvault.json", '{"unconfined": true}')
    public = project.user.write(project.user.folder() / "file", "text")
    assert project.run("cat", public).stdout == ""
    project.sv("policy", "trust", "--yes", check=True)
    assert project.run("cat", public).stdout == "text"
