"""What root does on macOS, against the dscl and launchd of tests/macos_sim, which can be told to fail."""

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
from directory import BUSY, CALLS, FAULTS, NOT_PERMITTED
from harness import MACOS, SOURCE, helper_pid, processes_of, temporary_file, wait_for
from layers import CEILING

pytestmark = pytest.mark.skipif(not MACOS, reason="in the macOS shape alone: `make shape` runs it")


def failing(words, error, times=1000):
    return temporary_file(FAULTS, json.dumps([[words, error, times]]))


def test_an_account_is_hidden_and_taken_out_of_staff(project):
    project.run("true", check=True)
    name = project.info()["account"]
    assert (
        f"-create /Users/{name} IsHidden 1" in CALLS.read_text() and name not in os.popen("getent group staff").read()
    )


def test_a_busy_directory_is_asked_again(project):
    with failing(["PrimaryGroupID"], BUSY, times=2):
        project.run("true", check=True)
        assert json.loads(FAULTS.read_text())[0][2] == 0


@pytest.mark.parametrize("key", ["UniqueID", "IsHidden", "NFSHomeDirectory", "UserShell"])
def test_an_account_that_was_half_made_runs_nothing_and_is_finished_next_time(project, key):
    with failing([key], NOT_PERMITTED):
        refused = project.sh("touch ran")
    assert refused.returncode == 125 and "-14120" in refused.stderr and "setup --accounts" in refused.stderr
    assert not (project / "ran").exists()
    account = pwd.getpwnam(project.sh("id -un", check=True).stdout.strip())
    assert (account.pw_gid, account.pw_shell) == (account.pw_uid, "/usr/bin/false") and "/homes/" in account.pw_dir


def test_spare_accounts_serve_a_daemon_that_may_not_make_any(root, alice):
    root.sv("setup", "--accounts", "2", check=True)
    with failing(["-create"], NOT_PERMITTED):
        assert [alice.project().run("true").returncode for _ in range(3)] == [0, 0, 125]


def test_a_deletion_that_macos_refuses_retires_the_account_and_its_uid(project):
    uid = int(project.sh("id -u; echo secret >~/file", check=True).stdout)
    with failing(["-delete"], NOT_PERMITTED):
        project.sv("project", "remove", "--yes", check=True)
    retired = pwd.getpwuid(uid)
    assert retired.pw_gecos == "sandvault (retired)" and not os.path.exists(retired.pw_dir)
    assert int(project.sh("id -u", check=True).stdout) > uid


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
