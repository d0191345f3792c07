"""`sandvault verify` passes on a sound sandbox, and fails on the matching check when a wall is left out."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from evidence import install_weakened, records
from harness import MACOS, SHARINGS, helper_pid, needs_namespaces, processes, temporary_file, wait_for
from layers import CEILING


def rows_of(result):
    assert result.returncode in (0, 1), result.stderr
    return {row["check"]: row for row in json.loads(result.stdout)}


def failures(result):
    return {check for check, row in rows_of(result).items() if not row["ok"]}


def leftovers(user):
    segments = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    folders = [*user.home.glob(".sandvault-verify-*"), *Path("/tmp").glob(".sandvault-verify-*")]
    return segments + folders + [each for each in processes() if "sandvault-probe" in each[3]]


def state_of(user):
    """Each file that sandvault keeps for the user, with the list of what was shared for writing."""
    files = (user.home / ".local/state/sandvault").rglob("*")
    return {file: file.read_bytes() for file in files if file.is_file()}


@pytest.mark.parametrize("share", SHARINGS)
def test_every_check_holds_with_its_control_and_nothing_is_left(alice, common, share):
    projects = alice.json("project", "list")
    state = state_of(alice)
    result = alice.sv("verify", "--json", "--share", share)
    assert result.returncode == 0 and result.stderr == "", result.stdout
    rows = rows_of(result)
    assert len(rows) >= (25 if MACOS else 28)
    assert all(row["ok"] and row["detail"] and (row["control"] or row["skipped"]) for row in rows.values())
    assert {check for check, row in rows.items() if row["skipped"]} <= {"nesting", "privileges"}
    assert alice.json("project", "list") == projects
    wait_for(lambda: not leftovers(alice), "a clean machine")
    assert rows.keys() - {"project"} <= WALL_CHECKS | {check for checks in PROTECTIONS.values() for check in checks}
    assert state_of(alice) == state
    record = records(alice, "--event", "verify")[-1]
    assert record["ok"] and record["reported"] and record["checks"] == list(rows.values())


@needs_namespaces("user namespaces")
def test_verify_uses_the_projects_policy_and_says_what_that_allows(project):
    policy = {"nesting": True, "limits": {"output": 100}, "secrets": {"REAL_KEY": {"url": "http://127.0.0.1:9"}}}
    project.write(".sandvault.json", json.dumps(policy))
    project.sv("policy", "trust", "--yes", check=True)
    nesting = rows_of(project.sv("verify", "--json", "nesting", env={"REAL_KEY": "a-real-value"}))["nesting"]
    assert nesting["skipped"] and "the policy allows it" in nesting["detail"]
    assert not records(project.user, "--event", "session.policy")[-1]["rules"].get("secrets")


def test_verify_works_under_a_ceiling_that_keeps_projects_out_of_the_home(alice, common):
    common.run("true", check=True)
    work = alice.folder("work")
    ceiling = {
        "files": {"read": [], "write": [str(common.path), str(work)]},
        "network": {"allow": []},
        "audit": {"programs": not MACOS},
    }
    with temporary_file(CEILING, json.dumps(ceiling)):
        result = alice.sv("verify")
    assert result.returncode == 0 and "checks hold" in result.stdout, result
    assert not list(work.iterdir())


def test_verify_works_as_root_with_any_umask_and_no_git(root):
    """Git is hidden from every program by a file that cannot be run."""
    subprocess.run(["mount", "--bind", "/etc/passwd", "/usr/bin/git"], check=True)
    try:
        result = root.sv("verify", "--json", umask=0o077)
    finally:
        subprocess.run(["umount", "--lazy", "/usr/bin/git"], check=True)
    assert failures(result) == set(), result.stdout


def test_named_checks_are_made_alone_and_not_recorded(alice):
    recorded = len(records(alice, "--event", "verify"))
    assert list(rows_of(alice.sv("verify", "--json", "undo", "dns"))) == ["dns", "undo"]
    assert len(records(alice, "--event", "verify")) == recorded
    result = alice.sv("verify", "dsn")
    assert result.returncode == 125
    assert "no check called dsn" in result.stderr


def test_one_who_cannot_start_a_session_gets_no_verdict(stranger):
    result = stranger.sv("verify")
    assert (result.returncode, result.stdout) == (125, "") and "not enrolled" in result.stderr


def restart_helper(root, command):
    """So that no sandbox that was built ahead of time is left."""
    helper = helper_pid()
    os.kill(helper, signal.SIGTERM)
    wait_for(lambda: not any(each[0] == helper and each[3] for each in processes()), "the helper's end")
    root.call(command, "setup", check=True)


@pytest.fixture(scope="module")
def weakened(root):
    """The command of a second installation, whose service runs until the tests of this file are done."""
    command = install_weakened()
    lowest_port = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")
    before = lowest_port.read_text()
    yield command
    lowest_port.write_text(before)
    restart_helper(root, "sandvault")
    shutil.rmtree(command.parents[1])


# What is left out, the checks that must then fail, and those that may: some kernels have a second wall behind it.
WALLS = [
    ("account", {"account"}, set()),
    ("/home", {"home-read", "other-project", "symlink"}, set()),
    ("/home landlock", {"home-read", "home-write", "other-project", "symlink", "landlock"}, {"shared-socket"}),
    ("/tmp", {"host-tmp"}, {"host-socket"}),
    ("/tmp landlock", {"host-tmp", "host-socket", "landlock"}, {"shared-socket"}),
    ("/run/sandvault landlock", {"helper-socket", "landlock"}, {"shared-socket"}),
    ("/proc", {"process-list"}, set()),
    ("/dev/pts", {"terminal"}, set()),
    ("landlock", {"landlock"}, {"shared-socket"}),
    ("seccomp", {"setuid"}, {"nesting"}),
    ("confinement", {"landlock", "setuid", "privileges"}, {"nesting", "shared-socket"}),
    ("ipc-namespace", {"shared-memory"}, set()),
    ("network-namespace", {"tcp", "udp", "dns"}, set()),
    ("resolver", {"dns"}, set()),
    ("allowlist", {"gateway"}, {"tcp"}),
    ("covers", {"hidden-file", "protected-file", "git-hook"}, {"shared-socket"}),
    ("covers landlock", {"hidden-file", "protected-file", "git-hook", "landlock", "shared-socket"}, set()),
    ("user-namespace", {"nesting"}, set()),
    ("read-only", {"read-only-share"}, set()),
    ("environment", {"environment"}, set()),
    ("descriptors", {"open-file"}, set()),
    (
        "pid-namespace account landlock",
        {"signal", "account", "landlock"},
        {"process-list", "lifetime", "shared-socket"},
    ),
    ("limits", {"process-limit"}, set()),
    ("teardown", {"lifetime"}, set()),
]
WALL_CHECKS = {"project", *(check for _, must, _ in WALLS for check in must)}

# The same for the scenarios. Each has sessions of its own, so only those that must fail are played.
PROTECTIONS = {
    "brokering": ["broker"],
    "memory": ["memory-limit"],
    "pins": ["pin"],
    "set-id": ["set-id-file"],
    "restoring": ["undo"],
    "databases": ["undo-database"],
    "guard": ["git-link", "git-setting", "git-nested"],
    "strictness": ["apply"],
    "programs": ["planted-program"],
    "history-of-shares": ["planted-link"],
    "toolchains": ["automatic-share"],
    "flagging": ["settings-file"],
    "escapes": ["terminal-escape"],
}


@pytest.mark.parametrize(("walls", "must", "may"), WALLS, ids=[each[0] for each in WALLS])
@needs_namespaces("the weakened build")
def test_with_a_wall_left_out_verify_fails_on_the_matching_check(weakened, root, alice, walls, must, may):
    with temporary_file("/etc/weakened-walls", walls):
        restart_helper(root, weakened)
        result = alice.call(weakened, "verify", "--json", *WALL_CHECKS)
    if must == {"nesting"} and not rows_of(result)["nesting"]["control"]:
        pytest.skip("this host lets nobody make a user namespace")
    assert must <= failures(result) <= must | may
    assert result.returncode == 1


@needs_namespaces("the weakened build")
def test_with_a_protection_left_out_its_scenario_does_the_harm(weakened, root, alice):
    restart_helper(root, weakened)
    assert failures(alice.call(weakened, "verify", "--json")) == set()
    unnoticed = {}
    for protection, checks in PROTECTIONS.items():
        with temporary_file("/etc/weakened-walls", protection):
            rows = rows_of(alice.call(weakened, "verify", "--json", *checks))
        unnoticed |= {check: rows[check]["detail"] for check in checks if not rows[check]["detail"].startswith("CAN ")}
    assert unnoticed == {}
