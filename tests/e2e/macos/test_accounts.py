"""How accounts are made, kept and used again on macOS, against a directory that can be told to fail."""

import json
import os
import pwd
import re
from pathlib import Path

import pytest
from directory import BUSY, CALLS, FAULTS, HANGS, KILLED, NOT_PERMITTED, SILENT
from harness import SOURCE, User, needs_the_shape, numbers, temporary_file

pytestmark = needs_the_shape

RETIRED = "sandvault (retired)"
NO_DSIMPORT = (["dsimport"], NOT_PERMITTED)
NO_HOME_BY_DSCL = (["dscl", "NFSHomeDirectory"], NOT_PERMITTED)
NO_DELETION = (["-delete"], NOT_PERMITTED)


def failing(*faults, times=1000):
    return temporary_file(FAULTS, json.dumps([[words, error, times] for words, error in faults]))


def account_of(project, *options):
    return pwd.getpwuid(int(project.sh("id -u", *options, check=True).stdout))


def ephemeral_uid(project, *options, script="true"):
    return int(project.sh(f"id -u; {script}", "--ephemeral", *options, check=True).stdout)


def calls_about(account):
    return [line for line in CALLS.read_text().splitlines() if account.pw_name in line]


def assert_is_whole(account):
    assert account.pw_gid == account.pw_uid
    assert account.pw_shell == "/usr/bin/false"
    assert account.pw_dir.endswith(f"/homes/{account.pw_name}")
    assert account.pw_name not in os.popen("getent group staff").read()


@pytest.fixture
def caller(root):
    """Someone with no emptied accounts, and whose emptied accounts no other test meets."""
    return User.create(f"caller{next(numbers)}")


def test_each_account_is_made_hidden_by_one_dsimport(project):
    for account in (account_of(project), pwd.getpwnam("_sandvault-gateway")):
        assert "IsHidden" in "".join(call for call in calls_about(account) if call.startswith("dsimport I"))
        assert not [call for call in calls_about(account) if call.startswith("dscl")]
    assert_is_whole(account_of(project))


def test_a_home_with_dsimports_own_separators_in_its_path_is_written_whole(root, project):
    volume = Path("/home/one,two\\three")
    volume.mkdir()
    with temporary_file("/etc/sandvault/helper.conf", Path("/etc/sandvault/helper.conf").read_text()):
        with failing((["-create"], NOT_PERMITTED)):
            root.sv("setup", "--volume", volume, check=True)
            assert Path(account_of(project).pw_dir).parent == volume / "homes"
        project.sv("project", "remove", "--yes", check=True)


@pytest.mark.parametrize(
    "faults",
    [
        [NO_DSIMPORT],
        [(["dsimport"], SILENT)],
        [(["dsimport"], HANGS)],
        [(["dsimport", "NFSHomeDirectory"], NOT_PERMITTED)],
        [(["dsimport", "UserShell"], KILLED), NO_HOME_BY_DSCL],
        [NO_DSIMPORT, (["dscl", "IsHidden"], KILLED)],
        [NO_DSIMPORT, (["dscl", "PrimaryGroupID"], BUSY)],
    ],
    ids=["refused", "silent", "hung", "half made", "home written", "IsHidden killed", "busy"],
)
def test_dscl_makes_the_account_when_dsimport_does_not(project, faults):
    with failing(*faults, times=2):
        account = account_of(project)
    assert "pool" not in account.pw_name
    assert_is_whole(account)


def test_the_reserve_serves_when_neither_may_and_setup_tops_it_up(root, caller):
    def start():
        with failing(NO_DSIMPORT, NO_HOME_BY_DSCL):
            return caller.project(git=False).sh("id -un")

    assert "5 spare accounts are in reserve." in root.sv("setup", check=True).stdout
    before = {user.pw_name for user in pwd.getpwall()}
    names = {start().stdout.strip() for _ in range(5)}
    assert len(names & before) == 5
    assert {user.pw_name for user in pwd.getpwall()} == before
    refused = start()
    assert refused.returncode == 125
    assert "-14120" in refused.stderr
    assert "sudo sandvault setup" in refused.stderr
    root.sv("setup", check=True)
    with failing(NO_DSIMPORT, NO_HOME_BY_DSCL):
        stuck = caller.json("project", "list")[-1]["path"]
        assert caller.sv("run", "-C", stuck, "--", "id", "-un", check=True).stdout.startswith("sv-pool-")
        # One is missing now, and cannot be made.
        assert root.sv("setup", "--accounts", "1").returncode == 125
        assert "warning: the reserve" in root.sv("setup", check=True).stderr
    # dsimport finishes what dscl left half made.
    with failing((["dscl"], NOT_PERMITTED)):
        assert "5 spare accounts" in root.sv("setup", check=True).stdout
        assert_is_whole(account_of(caller.project(git=False)))


def test_an_account_that_stays_in_staff_runs_without_that_group(project):
    with failing((["dseditgroup", "staff"], NOT_PERMITTED)):
        uid, groups = project.python("import os; print(os.getuid(), os.getgroups())", check=True).stdout.split(" ", 1)
    name = pwd.getpwuid(int(uid)).pw_name
    assert name in os.popen("getent group staff").read()
    assert groups == f"[{uid}]\n"
    assert f"{name} stays in the group staff" in Path("/var/log/sandvault/helper.log").read_text()


def test_a_lasting_projects_account_is_retired_and_serves_nobody_again(caller):
    project = caller.project(git=False)
    uid = account_of(project).pw_uid
    with failing(NO_DELETION):
        project.sv("project", "remove", "--yes", check=True)
        assert pwd.getpwuid(uid).pw_gecos == RETIRED
        assert not os.path.exists(pwd.getpwuid(uid).pw_dir)
        assert ephemeral_uid(project) > uid
        assert account_of(project).pw_uid > uid


def test_a_project_is_removed_even_if_dscl_may_do_nothing(project):
    uid = account_of(project).pw_uid
    with failing((["-delete"], HANGS), (["dscl"], NOT_PERMITTED)):
        project.sv("project", "remove", "--yes", check=True)
    assert account_of(project).pw_uid > uid


def test_ephemeral_sessions_use_one_emptied_account_again(caller, bob):
    first, second = caller.project(git=False), caller.project(git=False)
    with failing(NO_DELETION):
        uid = ephemeral_uid(first, script='touch made ~/note "$SANDVAULT_SHARED/note"')
        assert ephemeral_uid(second, script='test ! -e ~/note && test ! -e "$SANDVAULT_SHARED/note"') == uid
        assert ephemeral_uid(second, "--overlay") == uid
        assert (first / "made").stat().st_uid == caller.uid
        assert str(uid) not in first.call("getfacl", "-Rn", ".", check=True).stdout
        with second.session("read _", "--ephemeral"):
            assert len(caller.json("project", "list")) == 1
            assert ephemeral_uid(first) != uid
        assert account_of(first).pw_uid != uid
    assert sum("-delete" in call for call in calls_about(pwd.getpwuid(uid))) == 1
    assert ephemeral_uid(bob.project(git=False)) != uid


def test_a_session_with_no_sandbox_neither_takes_nor_leaves_an_emptied_account(caller):
    project = caller.project(git=False)
    with failing(NO_DELETION):
        emptied = ephemeral_uid(project)
        unconfined = ephemeral_uid(project, "--no-sandbox")
    assert unconfined != emptied
    assert pwd.getpwuid(unconfined).pw_gecos == RETIRED


@pytest.mark.parametrize("mishap", ["moved", "replaced", "killed", "left in tmp"])
def test_an_account_that_may_still_be_named_somewhere_is_retired(caller, mishap):
    project, other = caller.project(git=False), caller.folder()
    script = "mkdir -m 777 /tmp/$SANDVAULT_SESSION; id -u; read _"
    with failing(NO_DELETION):
        with project.session(script, "--ephemeral", "--write", other) as session:
            uid = int(session.stdout.readline())
            if mishap in ("moved", "replaced"):
                other.rename(f"{other}.old")
            if mishap == "replaced":
                caller.mkdir(other)
            if mishap == "left in tmp":
                caller.write(f"/tmp/{session.id}/mine", "")
            if mishap != "killed":
                session.communicate("\n")
        assert ephemeral_uid(project) != uid
    assert pwd.getpwuid(uid).pw_gecos == RETIRED


def test_the_quickstarts_demonstration_uses_up_no_uid(caller):
    script = (SOURCE / "mk/quickstart.sh").read_text()
    script = "set -eu; sandvault=sandvault\n" + script[script.index("demo=") :]
    with failing(NO_DELETION):
        outputs = [caller.call("sh", "-c", script, check=True).stdout for _ in range(2)]
    assert len({re.search("ran as +(.*)", output)[1] for output in outputs}) == 1
    assert "could      write in the project" in outputs[1]
