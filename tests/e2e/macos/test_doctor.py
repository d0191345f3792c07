"""`sandvault doctor` tries the assumptions of docs/macos.md. The faults are those of a Mac that differs from ours."""

import contextlib
import json
import os
import pwd
import re
import signal
import subprocess
from pathlib import Path

import pytest
from directory import FAULTS, NOT_PERMITTED
from harness import MACOS, SOURCE, User, needs_the_shape, temporary_file, wait_for
from kernel import REFUSED
from layers import ceiling
from machine import ADDED_RULES

pytestmark = pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")


def doctor(user, *checks):
    """The exit status, and each row by its name."""
    result = user.sv("doctor", "--json", *checks, timeout=600)
    return result.returncode, {row["check"]: row for row in json.loads(result.stdout)}


def failed(rows):
    return [name for name, row in rows.items() if not row["ok"]]


def skipped(rows):
    return [name for name, row in rows.items() if row["skipped"]]


def traces(user):
    decoys = [path for folder in (user.home, Path("/tmp")) for path in folder.glob(".sandvault-verify-*")]
    return decoys, user.json("project", "list"), user.call("ls", "-ld", user.home).stdout.split()[0]


def accounts():
    return {user.pw_name for user in pwd.getpwall()}


def seatbelt_adds(rules, only_after=""):
    return temporary_file(ADDED_RULES, json.dumps([only_after, rules]))


def directory_refuses(*tools_or_verbs):
    return temporary_file(FAULTS, json.dumps([[[word], NOT_PERMITTED, 1000] for word in tools_or_verbs]))


@pytest.fixture(scope="module")
def healthy(alice):
    """The rows of a whole run with no fault, which is the control of every test that injects one."""
    before = traces(alice)
    status, rows = doctor(alice)
    assert [rows[name] for name in failed(rows)] == []
    assert status == 0
    assert traces(alice) == before
    return rows


@pytest.fixture(scope="module")
def assumptions(alice, healthy):
    installation = doctor(alice, "--quick")[1]
    return [name for name in healthy if name not in installation]


@needs_the_shape
def test_only_what_needs_apples_own_programs_is_not_tried(healthy):
    assert skipped(healthy) == ["hidden-account", "locks", "escapes", "nesting"]


def test_what_holds_is_said_with_no_complaint(healthy):
    assert healthy["removal"]["detail"] == "removing a project leaves plain files of yours"


def test_the_manuals_table_and_the_checks_are_in_step(assumptions):
    section = (SOURCE / "docs/macos.md").read_text().partition("## What only a Mac can confirm")[2]
    heading, _, *rows = [line.strip("|").split("|") for line in re.search(r"(^\|.*\n)+", section, re.M)[0].splitlines()]
    column = next(at for at, title in enumerate(heading) if "doctor" in title.lower())
    cells = [row[column].strip() for row in rows]
    assert [cell for cell in cells if not re.fullmatch(r"`[a-z-]+`(, `[a-z-]+`)*|None: .+", cell)] == []
    named = {name for cell in cells if not cell.startswith("None") for name in re.findall("`(.*?)`", cell)}
    assert named == set(assumptions)


READ_ANYTHING = '(allow file-read-data (subpath "/"))'
# A check, rules that make Seatbelt behave otherwise than it assumes, and part of the way round.
MISBEHAVIOURS = [
    ("tools", '(deny file-write-create (regex #"/objects/"))', "--no-sandbox"),
    ("terminal", '(deny process-exec (regex #"/stty$"))', "--no-terminal"),
    ("here-documents", '(deny file-write-create (regex #"/zsh[^/]*$"))', "SHELL"),
    ("certificates", '(deny file-read-data (regex #"[.](pem|crt)$"))', "SSL_CERT_FILE"),
    ("ps", '(deny process-exec (regex #"/(sandvault-)?ps$"))', "$!"),
    ("tmp", '(deny file-write-create (subpath "/tmp"))', "$TMPDIR"),
    ("tmp", READ_ANYTHING, "strict_tmp"),
    ("shared-files", '(deny file-write-data (regex #"/yours$"))', "--overlay"),
    ("patterns", READ_ANYTHING, "outside the project"),
    ("other-names", '(allow file-link file-write-create (subpath "/"))', "outside the project"),
    ("hidden-file", '(deny file-read-data (regex #"/[.]env$"))', "Bun"),
    ("new-paths", '(allow file-write-create file-write-data (subpath "/"))', "--overlay"),
    ("fcntl", "(allow system-fcntl (fcntl-command 110))", "--snapshot"),
    ("servers", '(deny network-bind (local ip "*:*"))', "--publish"),
    ("named-port", '(deny network-outbound (remote ip "*:*"))', "inside"),
    ("gateway", '(deny network-outbound (remote ip "*:*"))', "--offline"),
    ("own-clients", '(deny network-outbound (remote ip "*:*"))', "password"),
    ("sockets", '(deny network-bind (subpath "/home"))', "$TMPDIR"),
    ("helper-socket", '(allow network-outbound (subpath "/run"))', "distrust"),
]


@needs_the_shape
@pytest.mark.parametrize(("check", "rules", "way_round"), MISBEHAVIOURS, ids=[each[0] for each in MISBEHAVIOURS])
def test_a_check_fails_with_its_way_round_and_hides_no_other(alice, healthy, check, rules, way_round):
    with seatbelt_adds(rules):
        status, rows = doctor(alice, check, "removal")
    assert (status, failed(rows), skipped(rows)) == (1, [check], [])
    assert way_round in rows[check]["detail"]


# The body of a script for each of Apple's programs, which behaves in a trial as sandvault assumes.
APPLES_PROGRAMS = {
    "dscl": "echo 'dsAttrTypeNative:IsHidden: 1'",
    "chflags": "true",
    "security": "false",
    "launchctl": "false",
    "sandbox-exec": 'shift 2; exec "$@"',
}


@contextlib.contextmanager
def apples_programs(folder, changed):
    folder.chmod(0o755)
    for name, body in (APPLES_PROGRAMS | changed).items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    subprocess.run(["mount", "-t", "overlay", "-o", f"lowerdir={folder}:/usr/sbin", "overlay", "/usr/sbin"], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", "/usr/sbin"], check=True)


@needs_the_shape
@pytest.mark.parametrize(
    ("check", "changed", "detail"),
    [
        ("hidden-account", {"dscl": "true"}, "is not hidden"),
        ("hidden-account", {"dscl": "echo 'IsHidden: 1'; echo 'AuthenticationAuthority: ;ShadowHash;'"}, "can log in"),
        ("locks", {"chflags": 'rm "$2"; mkdir "$2"'}, "nouchg"),
        ("escapes", {"security": "echo 'class: 0x80001000'"}, "keychain"),
        ("escapes", {"launchctl": "true"}, "launchd a job"),
        ("nesting", {"sandbox-exec": "false"}, "own sandbox off"),
    ],
)
def test_a_check_that_needs_apples_programs_goes_by_what_they_do(alice, tmp_path, check, changed, detail):
    with apples_programs(tmp_path, {}):
        status, rows = doctor(alice, check)
    assert (status, skipped(rows)) == (0, [])
    with apples_programs(tmp_path, changed):
        status, rows = doctor(alice, check)
    assert status == 1
    assert detail in rows[check]["detail"]


@needs_the_shape
def test_where_no_port_can_be_closed_among_open_ones_the_rest_is_tried_with_strict_ports(alice, healthy):
    opening = '(allow network-outbound (remote tcp "localhost:*"))'
    with seatbelt_adds(opening, only_after=opening):
        _, rows = doctor(alice, "profile", "closed-port", "servers", "patterns")
    assert (failed(rows), skipped(rows)) == (["closed-port"], ["servers"])
    assert '"strict_ports": true' in rows["closed-port"]["detail"]


@needs_the_shape
def test_a_login_shell_that_changes_path_last_of_all_is_found(alice, healthy):
    with temporary_file("/etc/zsh/zlogin", "PATH=/usr/bin:$PATH\n"):
        assert "zsh changes it" in doctor(alice, "login-path")[1]["login-path"]["detail"]


@needs_the_shape
def test_a_refused_comfort_is_named_and_the_rest_is_tried(alice, healthy):
    with temporary_file(REFUSED, "kern.grade_cputype"):
        _, rows = doctor(alice, "profile", "patterns")
    assert (failed(rows), skipped(rows)) == (["profile"], [])
    assert "this macOS refuses" in rows["profile"]["detail"]


@needs_the_shape
def test_a_refused_wall_is_named_once_and_nothing_is_left(alice, healthy):
    before = traces(alice)
    with temporary_file(REFUSED, "file-write-setugid"):
        _, rows = doctor(alice, "new-account", "profile", "patterns")
    assert (failed(rows), skipped(rows)) == (["profile"], ["patterns"])
    assert traces(alice) == before


@needs_the_shape
def test_a_mac_that_deletes_no_account_gains_one_however_often_it_is_checked(root):
    dora = User.create("dora")
    before = accounts()
    with directory_refuses("-delete"):
        assert doctor(dora, "new-account", "removal")[0] == 0
        assert doctor(dora, "patterns")[0] == 0
        dora.sv("verify", "project", check=True)
        assert "emptied" in doctor(dora, "new-account")[1]["new-account"]["detail"]
    assert len(accounts() - before) == 1


@needs_the_shape
def test_it_says_when_a_spare_account_serves_and_fails_when_none_is_left(root):
    sam, sue = User.create("sam"), User.create("sue")
    assert "the helper made" in doctor(sam, "libraries", "new-account")[1]["new-account"]["detail"]
    with directory_refuses("dsimport", "-create"):
        left = re.search(r"took a spare.*: (\d+)", doctor(sam, "new-account")[1]["new-account"]["detail"])[1]
        assert re.search(f"emptied.*: {left}", doctor(sam, "new-account")[1]["new-account"]["detail"])
        for _ in range(int(left)):
            sue.project(git=False).run("true", check=True)
        rows = doctor(sue, "new-account", "profile")[1]
    root.sv("setup", check=True)
    assert "setup --accounts" in rows["new-account"]["detail"]
    assert skipped(rows) == ["profile"]


@needs_the_shape
def test_a_library_from_homebrew_is_found(alice, healthy):
    recorder = Path("/var/lib/sandvault/programs/sandvault-recorder")
    original = recorder.rename(recorder.with_suffix(".original"))
    try:
        recorder.write_bytes(original.read_bytes() + b"\0/opt/homebrew/lib/libjansson.4.dylib\0")
        recorder.chmod(0o755)
        assert "libjansson" in doctor(alice, "libraries")[1]["libraries"]["detail"]
    finally:
        original.replace(recorder)


@needs_the_shape
def test_what_the_ceiling_forbids_is_not_tried_and_is_no_failure(alice, healthy):
    checks = ["tmp", "tmp-cleared", "servers", "named-port", "gateway", "sockets"]
    with ceiling(network={"allow": ["example.com"]}, files={"strict_tmp": True}):
        status, rows = doctor(alice, *checks, "closed-port")
    assert (status, skipped(rows)) == (0, checks)


@needs_the_shape
def test_with_no_helper_it_says_what_it_could_not_try(stranger, assumptions):
    status, rows = doctor(stranger)
    assert status == 1
    assert skipped(rows) == assumptions
    assert re.search(r"^profile +- +not tried: .*helper", stranger.sv("doctor").stdout, re.M)


@needs_the_shape
def test_root_can_run_it(root):
    assert doctor(root, "ownership", "closed-folder", "shared-files", "removal")[0] == 0


def test_an_interrupted_run_leaves_nothing(alice):
    before = traces(alice)
    with alice.popen("sandvault", "doctor") as process:
        wait_for(lambda: alice.json("project", "list") != before[1])
        os.kill(process.pid, signal.SIGINT)
        assert "interrupted" in process.communicate()[1]
    assert traces(alice) == before
