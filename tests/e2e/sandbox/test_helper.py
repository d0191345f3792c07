"""Who may call the helper, what bad input costs, and what a crash leaves."""

import contextlib
import os
import random
import signal
import socket
from pathlib import Path

import pytest
import wire
from harness import PATIENCE, User, helper_pid, needs_namespaces, processes, processes_of, temporary_file, wait_for

SETTINGS = "/etc/sandvault/helper.conf"


def descendants(pid):
    children = [process for process in processes() if process[1] == pid]
    return children + [process for child in children for process in descendants(child[0])]


def leftovers(session_id):
    groups = Path("/sys/fs/cgroup")
    found = [*Path("/run/sandvault").glob(f"*/{session_id}*"), *groups.glob(f"sandvault/{session_id}")]
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        found += groups.glob(f"{controllers or 'unified'}{path.rstrip('/')}/sandvault-{session_id}")
    return found


def test_a_user_is_refused_until_enrolled_and_needs_no_new_login(root):
    project = User.create("newcomer", enrolled=False).project()
    accounts = Path("/etc/passwd").read_text()
    result = project.run("touch", "ran")
    assert result.returncode == 125 and "sudo sandvault setup --user newcomer" in result.stderr
    assert not (project / "ran").exists() and Path("/etc/passwd").read_text() == accounts
    with project.user.popen("sh", "-c", "read _; sandvault run true", cwd=project.path) as earlier_login:
        root.sv("setup", "--user", "newcomer", check=True)
        earlier_login.communicate("\n", PATIENCE)
    assert earlier_login.returncode == 0


def test_an_agents_account_is_never_a_caller(common, root):
    account = common.info()["account"]
    assert "own accounts" in root.sv("setup", "--user", account).stderr
    root.call("gpasswd", "-a", account, "sandvault", check=True)
    result = User(account).sv("ps")
    root.call("gpasswd", "-d", account, "sandvault", check=True)
    assert result.returncode == 125 and "own accounts" in result.stderr


def test_a_second_user_cannot_touch_a_project_or_a_session(common, bob):
    with common.session() as session:
        assert bob.json("ps") == [] and str(common.path) not in str(bob.json("project", "list"))
        for arguments in (
            ["stop", session.id],
            ["project", "remove", "-y", common.path],
            ["project", "info", common.path],
        ):
            result = bob.sv(*arguments)
            assert result.returncode == 125 and "you have no" in result.stderr
        for kind, value in (("REQUEST_SESSION_CONNECT", session.id), ("REQUEST_PROJECT_CLOSE", str(common.path))):
            assert b"you have no" in wire.call(bob, kind, value)[1]
        trick = f"{session.id}.{common.user.uid}/../{session.id}"
        assert wire.call(bob, "REQUEST_SESSION_CONNECT", trick)[0] == wire.FAILED
        assert wire.call(common.user, "REQUEST_SESSION_CONNECT", session.id)[0] == wire.OK
        assert session.poll() is None


def test_root_checks_each_descriptor_itself(project, bob):
    def open_project(user, flags):
        fd = os.open(project.path, flags)
        try:
            return wire.call(user, "REQUEST_PROJECT_OPEN", 1, descriptors=[fd])
        finally:
            os.close(fd)

    assert b"you do not own it" in open_project(bob, os.O_RDONLY)[1]
    assert b"not open for reading" in open_project(project.user, os.O_PATH)[1]
    assert open_project(project.user, os.O_RDONLY)[0] == wire.OK


BAD_MESSAGES = {
    "truncated": wire.frame("REQUEST_PROJECT_OPEN", b"abc", length=100),
    "oversized": wire.frame("REQUEST_SESSION_START", length=1 << 31),
    "unknown type": wire.frame(9999),
    "meant for root": wire.frame("MONITOR_SESSION_END", wire.fields(1)),
    "other version": wire.frame("REQUEST_CHECK", version=99),
    "missing descriptor": wire.frame("REQUEST_PROJECT_OPEN", wire.fields(1), descriptors=1),
    "garbage": random.Random(2).randbytes(4096),
    "garbage fields": wire.frame("REQUEST_SESSION_START", random.Random(3).randbytes(4096)),
}


@pytest.mark.parametrize("name", BAD_MESSAGES)
def test_a_bad_message_costs_only_its_own_connection(common, name):
    with common.session("read _; echo alive") as session, wire.connect(common.user) as connection:
        connection.sendall(BAD_MESSAGES[name])
        connection.shutdown(socket.SHUT_WR)
        assert wire.receive(connection)[0] == wire.FAILED
        assert session.communicate("\n", PATIENCE)[0] == "alive\n"
    common.run("true", check=True)


def test_a_stalled_message_delays_nobody_and_is_dropped(common):
    with wire.connect(common.user) as connection:
        connection.sendall(BAD_MESSAGES["truncated"])
        common.run("true", check=True)
        assert b"cut short" in wire.receive(connection)[1]
        assert wire.receive(connection)[0] is None


@pytest.mark.parametrize("victim", ["cli", "guest", "supervisor", "monitor"])
def test_killing_any_one_process_ends_the_session_and_leaves_nothing(common, victim):
    uid = common.info()["uid"]
    with common.session("setsid sleep 99 & sleep 98") as session:
        pid, monitor = next(process[:2] for process in processes_of(uid) if process[3] == "sandvault-guest")
        family = descendants(monitor)
        supervisor = next(process[0] for process in family if process[3] == "sandvault-supervisor")
        assert len(leftovers(session.id)) > 2
        os.kill(
            {"cli": session.pid, "guest": pid, "supervisor": supervisor, "monitor": monitor}[victim], signal.SIGKILL
        )
        assert session.wait(PATIENCE) == (-9 if victim == "cli" else 125)
    wait_for(lambda: not leftovers(session.id) and not processes_of(uid))
    wait_for(lambda: not {monitor, supervisor} & {process[0] for process in processes()})
    common.run("true", check=True)


@needs_namespaces("launchd starts a stopped helper when it is called")
def test_with_no_helper_nothing_runs_and_sessions_carry_on(common, root):
    with common.session("read _; echo alive") as session:
        os.kill(helper_pid(), signal.SIGKILL)
        wait_for(lambda: common.sv("status").returncode == 1)
        result = common.run("touch", "ran")
        assert result.returncode == 125 and "sudo sandvault setup" in result.stderr and not (common / "ran").exists()
        assert "sudo sandvault setup" in common.sv("doctor").stdout
        root.sv("setup", check=True)
        assert [row["id"] for row in common.json("ps")] == [session.id]
        assert session.communicate("\n", PATIENCE)[0] == "alive\n"


def test_a_new_helper_sweeps_up_after_a_crash_of_everything(common, root):
    with common.session() as session:
        for pid in [helper_pid(), *(process[0] for process in descendants(helper_pid()) if process[2] == 0)]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        session.wait(PATIENCE)
        assert leftovers(session.id)
        root.sv("setup", check=True)
    # On macOS a child of the helper sweeps, while the helper already serves.
    wait_for(lambda: not leftovers(session.id))


@pytest.mark.parametrize("program", ["groupadd", "useradd"])
@pytest.mark.parametrize("then", ["exit 1", 'exec "$0.real" "$@"'])
@needs_namespaces("useradd; test_macos_admin.py has dscl")
def test_a_crash_while_an_account_is_made_does_not_block_the_next_start(project, program, then):
    path = Path("/usr/sbin", program)
    folder = project.user.folder()
    (folder / "real").write_bytes(path.read_bytes())
    (folder / "fake").write_text(f"#!/bin/sh\nkill -9 $PPID\n{then.replace('$0.real', str(folder / 'real'))}\n")
    for file in folder.iterdir():
        file.chmod(0o755)
    root = User("root")
    root.call("mount", "-n", "--bind", folder / "fake", path, check=True)
    try:
        assert project.run("true").returncode == 125
    finally:
        root.call("umount", "-n", "--lazy", path, check=True)
    assert project.sh("touch ~/made; id -un").stdout == project.info()["account"] + "\n"


def test_first_runs_at_the_same_moment_get_one_account_for_each_project(alice):
    projects = [alice.project() for _ in range(4)]
    script = 'touch ~/$$ "$SANDVAULT_SHARED/x" && id -u'
    runs = [alice.popen("sandvault", "run", "sh", "-c", script, cwd=each.path, umask=0o077) for each in projects * 2]
    uids = [run.communicate(timeout=PATIENCE)[0] for run in runs]
    assert [run.returncode for run in runs] == [0] * 8 and uids[:4] == uids[4:] and len(set(uids)) == 4
    assert "sv-" not in Path("/etc/subuid").read_text()


def test_each_caller_has_a_cap_on_sessions_and_projects(common, project, bob):
    with temporary_file(SETTINGS, "\ufeff# limits\r\nMax_Sessions = 1\r\nmax_projects=1 \r\n"):
        with common.session():
            assert "max_sessions" in common.run("true").stderr
            assert "max_sessions" not in bob.sv("run", "true").stderr
        assert common.run("true").returncode == 0
        assert "max_projects" in project.run("true").stderr
    assert project.run("true").returncode == 0


def test_a_mistake_in_the_settings_stops_every_session_and_is_named(common):
    with temporary_file(SETTINGS, "\nmax_session = 3\n"):
        result = common.run("true")
        assert result.returncode == 125 and "helper.conf:2: unknown key 'max_session'" in result.stderr


def test_settings_saved_as_utf16_are_refused_with_the_cause(common):
    with temporary_file(SETTINGS, "max_sessions = 3\n".encode("utf-16")):
        result = common.run("true")
        assert result.returncode == 125
        assert "helper.conf is not UTF-8: it has a NUL byte, as UTF-16 does" in result.stderr


# Refuses one system call to the helper and all that it starts, as a kernel without the feature would.
WITHOUT_CALL = """
import ctypes, os, struct, sys
code = struct.pack("HBBI" * 4, 0x20, 0, 0, 0, 0x15, 0, 1, int(sys.argv[1]), 6, 0, 0, 0x50026, 6, 0, 0, 0x7fff0000)
program = struct.pack("HP", 4, ctypes.cast(code, ctypes.c_void_p).value)
assert ctypes.CDLL(None).prctl(22, 2, program) == 0
os.execvp("sandvault", ["sandvault", "setup"])
"""
CALLS = {
    "x86_64": {"Landlock": 444, "seccomp": 317, "namespace": 272},
    "aarch64": {"Landlock": 444, "seccomp": 277, "namespace": 97},
}


@pytest.mark.parametrize("feature", ["Landlock", "seccomp", "namespace"])
@needs_namespaces("the kernel's features")
def test_a_missing_kernel_feature_is_named_and_nothing_runs(common, root, feature):
    root.sv("uninstall", check=True)
    try:
        assert feature in root.call("/usr/bin/python3", "-c", WITHOUT_CALL, CALLS[os.uname().machine][feature]).stderr
        result = common.run("touch", "ran")
        assert result.returncode == 125 and feature in result.stderr and not (common / "ran").exists()
        assert common.sv("status").returncode == 1
    finally:
        root.sv("uninstall", check=True)
        root.sv("setup", check=True)
    common.run("true", check=True)


def test_the_agent_is_sent_no_descriptor_that_it_could_leave_unread(common):
    script = f"""
import os, socket
link = socket.socket(socket.AF_UNIX)
link.connect(os.environ["AGENT_ROOT"] + "/.supervisor")
link.sendall({wire.frame("INSIDE_TOOL")!r})
assert socket.recv_fds(link, 8, 1)[:2] == ({wire.frame(wire.OK)!r}, [])
link.sendall({wire.frame("INSIDE_TOOL", wire.fields(0, "", 0))!r})
print(link.makefile().read())
"""
    assert common.python(script, check=True).stdout.startswith('{"tools"')


def test_a_number_in_quotes_and_a_range_that_is_used_up_are_named(root, alice, common):
    with temporary_file(SETTINGS, 'first_uid = "70000"\n'):
        assert "quotes" in common.run("true").stderr
    with temporary_file(SETTINGS, f"first_uid = {common.info()['uid']}\nlast_uid = {common.info()['uid']}\n"):
        status = alice.sv("status")
    assert status.returncode != 0
    assert "last_uid" in status.stdout + status.stderr
    assert alice.sv("status").returncode == 0
