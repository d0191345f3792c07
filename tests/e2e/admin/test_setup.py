"""Installing, checking and removing. Whatever ends with no sandvault runs on a throwaway machine of its own."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import SOURCE, helper_pid, needs_namespaces, temporary_file


def on_a_fresh_machine(script):
    """With the programs installed, `setup` not yet run, and a sudoer named dana."""
    prelude = """
        set -eux; useradd -l -m -s /bin/bash dana; echo 'dana ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/dana
        as() { runuser -u dana -- env PATH=/usr/local/bin:/usr/bin:/bin sh -euc "cd; $1"; }
    """
    command = [SOURCE / "tests/isolate.sh", SOURCE / os.environ["BUILD"] / "stage", "bash", "-c", prelude + script]
    result = subprocess.run(command, env={**os.environ, "SCRATCH": "/tmp"}, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_setup_again_changes_nothing(common, root):
    def state():
        files = [Path("/etc/passwd"), Path("/etc/group"), *Path("/var/lib/sandvault/programs").iterdir()]
        return helper_pid(), [file.stat().st_mtime_ns for file in files]

    before = state()
    root.sv("setup", "--user", "alice", check=True)
    assert state() == before


def test_setup_and_uninstall_need_root_and_a_real_user(alice, root):
    for command in ("setup", "uninstall"):
        result = alice.sv(command)
        assert result.returncode == 125 and f"sudo sandvault {command}" in result.stderr
    assert "no user 'nobody-here'" in root.sv("setup", "--user", "nobody-here").stderr


def test_status_and_doctor_tell_a_healthy_host_from_a_broken_one(common, stranger, root):
    assert common.json("status")["healthy"] and all(row["ok"] for row in common.json("doctor"))
    result = stranger.sv("doctor")
    assert result.returncode == 1 and "sudo sandvault setup --user stranger" in result.stdout
    Path("/var/lib/sandvault/programs/sandvault-guest").unlink()
    result = common.sv("doctor")
    assert result.returncode == 1 and "sandvault-guest is missing" in result.stdout
    assert common.run("true").returncode == 125
    root.sv("setup", check=True)
    common.run("true", check=True)


def test_status_exits_1_while_a_broken_ceiling_stops_every_session(common):
    for text, statuses in (("{}", (0, 0)), ("{", (1, 125))):
        with temporary_file("/etc/sandvault/policy.json", text):
            assert (common.sv("status").returncode, common.run("true").returncode) == statuses


def test_a_new_ceiling_is_checked_as_a_ceiling_and_not_against_the_old(common):
    with temporary_file("/etc/sandvault/policy.json", '{"limits": {"time": "1h"}}'):
        for text, status in (('{"limits": {"time": "2h"}}', 0), ('{"files": {"read": ["."]}}', 1), ("", 1)):
            new = common.user.write("new-ceiling.json", text)
            assert common.sv("policy", "check", "--ceiling", new).returncode == status


def test_uninstall_ends_sessions_and_keeps_the_homes(project, root):
    with project.session("echo kept >~/file; echo; sleep 99") as session:
        session.stdout.readline()
        root.sv("uninstall", check=True)
        try:
            assert session.wait(60) == 143 and not Path("/run/sandvault").exists()
            assert project.run("true").returncode == 125
        finally:
            root.sv("setup", check=True, umask=0o077, env={"PATH": "/usr/local/bin", "LANG": "tr_TR.UTF-8"})
    assert project.sh("cat ~/file").stdout == "kept\n"


@needs_namespaces("a second throwaway machine, with useradd and systemd")
def test_purge_leaves_no_account_acl_or_file_and_the_work_survives():
    on_a_fresh_machine("""
        everything() {
            cat /etc/{passwd,group,subuid}
            # Not the source tree, in which another build may be going on.
            find /etc /var/{lib,log} /run /home -path /run/source -prune -o -name '*sandvault*' -print
        }
        everything >/tmp/before
        as 'sudo sandvault setup; mkdir -p one/.git two/.git'
        as 'sandvault run -C one --share acl sh -c "umask 077; mkdir d; echo work >d/file; touch ~/file"'
        as 'sandvault shell two -- sh -c "echo work >file"; sandvault run true'
        useradd -l -m gone; sandvault setup --user gone; runuser -u gone -- sandvault run -C / sh -c 'touch ~/file'
        userdel --force --remove gone
        ! as 'sudo sandvault uninstall --purge' || exit
        as 'sudo sandvault uninstall --purge --yes; test "$(cat one/d/file two/file | xargs)" = "work work"'
        everything | diff /tmp/before -
        test -z "$(find /home/dana ! -user dana; getfacl -Rsp /home/dana; pgrep sandvault-)"
    """)


@pytest.mark.skipif(bool(os.environ.get("SANITIZE")), reason="quickstart builds without the sanitizers")
@pytest.mark.parametrize("user", ["dana", "root"])
@needs_namespaces("a second throwaway machine, with useradd and systemd")
def test_quickstart_installs_sets_up_and_shows_a_sandbox(user):
    output = on_a_fresh_machine(f"""
        rm -rf /usr/local/bin/sandvault /usr/local/libexec/sandvault
        mkdir /tmp/clone; tar -c --exclude=./.git --exclude='./build/[!o]*' . | tar -x -C /tmp/clone
        chown -R {user} /tmp/clone
        runuser -u {user} -- env MAKEFLAGS= make -C /tmp/clone quickstart
        rm -rf /tmp/clone
        runuser -u {user} -- sandvault doctor
    """)
    assert "could      write in the project" in output and output.count("could not") == 3


@needs_namespaces("a second throwaway machine, with useradd and systemd")
def test_with_systemd_the_helper_is_a_unit(common, root):
    fake = root.write("/tmp/systemctl", '#!/bin/sh\necho "$@" >>/tmp/systemctl.log\n', 0o755)
    if not Path("/usr/bin/systemctl").exists():
        pytest.skip("there is no systemctl to stand in for")
    unit = Path("/etc/systemd/system/sandvault.service")
    root.call("mount", "-n", "--bind", fake, "/usr/bin/systemctl", check=True)
    Path("/run/systemd/system").mkdir(parents=True)
    try:
        root.sv("setup", check=True)
        assert unit.read_text() == (SOURCE / "pkg/systemd/sandvault.service").read_text()
        root.sv("uninstall", check=True)
    finally:
        Path("/run/systemd/system").rmdir()
        root.call("umount", "-n", "/usr/bin/systemctl", check=True)
        root.sv("setup", check=True)
    verbs = [line.split()[0] for line in Path("/tmp/systemctl.log").read_text().splitlines()]
    assert verbs == ["daemon-reload", "enable", "restart", "stop", "disable", "daemon-reload"] and not unit.exists()


def commands(user, *path):
    text = user.sv(*path, "--help", check=True).stdout
    yield path, text
    listed = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for line in listed.splitlines():
        yield from commands(user, *path, line.split()[0])


def test_every_command_has_help_with_an_example(stranger):
    pages = dict(commands(stranger))
    assert {("shell",), ("project", "remove"), ("uninstall",)} <= pages.keys()
    for path, text in pages.items():
        assert "sandvault" in text.partition("\nExamples:\n")[2], path


def test_a_mistyped_command_or_option_gets_a_suggestion(stranger):
    assert stranger.sv("--version").stdout.startswith("sandvault 0.")
    for arguments, meant in (
        (["shel"], "shell"),
        (["project", "lsit"], "list"),
        (["run", "--timout", "1", "x"], "--timeout"),
    ):
        result = stranger.sv(*arguments)
        assert result.returncode == 125 and f"did you mean '{meant}'" in result.stderr
