"""What the audit log records, who may read it, and that it shows tampering."""

import concurrent.futures
import contextlib
import csv
import hashlib
import io
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import wire
from evidence import LOG, recorder_pid, records, session_of
from harness import User, helper_pid, needs_namespaces, processes, temporary_file, wait_for
from layers import ceiling

LINK_REPORT = 1803
SETTINGS = "/etc/sandvault/audit.json"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture(scope="module")
def auditor(root):
    """Is in the auditors' group, and is not enrolled."""
    user = User.create("auditor", enrolled=False)
    subprocess.run(["usermod", "-aG", "sandvault-audit", "auditor"], check=True)
    return user


def has_ended(pid):
    """A dying process loses its command line before its sockets close, so only its state tells."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@contextlib.contextmanager
def service_stopped(root):
    os.kill(helper_pid(), signal.SIGTERM)
    try:
        wait_for(lambda: not any("sandvault-helper" in each[3] for each in processes()), "the helper's end")
        wait_for(lambda: not any("sandvault-recorder" in each[3] for each in processes()), "the recorder's end")
        yield
    finally:
        root.sv("setup", check=True)


@contextlib.contextmanager
def altered(path, change):
    original = path.read_bytes()
    path.write_bytes(change(original))
    try:
        yield
    finally:
        path.write_bytes(original)


def test_a_session_is_recorded_with_its_caller_project_account_command_policy_and_status(common, alice):
    session = session_of(common, "exit 3", "--allow", "only-here.example", "--env", "NOTE=of-no-known-shape")
    start, policy, end = records(alice, "--session", session)
    assert [each["event"] for each in (start, policy, end)] == ["session.start", "session.policy", "session.end"]
    assert (start["user"], start["uid"], start["project"]) == ("alice", alice.uid, str(common.path))
    assert start["account"] == common.info()["account"]
    assert start["command"] == ["sh", "-c", "echo $SANDVAULT_SESSION; exit 3"]
    assert start["policy"] == policy["policy"]
    assert "only-here.example" in policy["rules"]["network"]["allow"]
    assert policy["rules"]["env"]["set"]["NOTE"] == "[REDACTED]"
    assert end["status"] == 3 and end["peak_memory"] > 0
    assert "reported" not in start and "reported" not in end


def test_a_policy_is_recorded_however_many_policy_files_other_callers_have_used(common, alice, bob):
    theirs = bob.project()
    with common.session():  # keeps the one recorder running
        for _ in range(33):
            paths = [
                bob.write(bob.folder() / "policy.json", json.dumps({"network": {"deny": [f"{n}.example"]}}))
                for n in range(32)
            ]
            session_of(theirs, "true", *(f"--policy={path}" for path in paths))
        mine = alice.write(alice.folder() / "policy.json", '{"network": {"allow": ["mine.example"]}}')
        _, policy, _ = records(alice, "--session", session_of(common, "true", "--policy", mine))
    assert "mine.example" in policy["rules"]["network"]["allow"]


def test_every_record_has_a_time_an_event_a_session_and_a_user(common, root):
    session_of(common)
    everything = records(root)
    assert all({"time", "event", "session", "user"} <= each.keys() for each in everything)
    assert [each["sequence"] for each in everything] == list(range(1, len(everything) + 1))


def test_a_token_in_a_command_line_never_reaches_the_disk(common, alice):
    common.run("true", TOKEN, "--password", "hunter2", "plain-word", check=True)
    command = records(alice, "--event", "session.start", "-n", "1")[0]["command"]
    assert command == ["true", "[REDACTED]", "--password", "[REDACTED]", "plain-word"]
    assert not any(TOKEN in file.read_text() for file in LOG.iterdir())


def test_a_caller_sees_their_own_records_and_root_and_auditors_see_all(common, alice, bob, root, auditor, stranger):
    session = session_of(common)
    assert records(bob, "--session", session) == records(bob, "--user", "alice") == []
    assert {each["user"] for each in records(alice)} == {"alice"}
    assert records(alice, "--session", session) == records(auditor, "--session", session) != []
    assert records(root, "--session", session) != []
    assert stranger.sv("audit", "log").returncode == 125
    assert "sandvault-audit" in alice.sv("audit", "export").stderr
    assert alice.call("ls", LOG).returncode != 0


def test_an_auditor_who_is_not_enrolled_starts_no_session(auditor):
    result = auditor.project(git=False).run("true")
    assert result.returncode == 125 and "not enrolled" in result.stderr


def test_nobody_but_root_can_connect_to_the_recorder(alice, root):
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('/run/sandvault/recorder.sock')"
    assert "PermissionError" in alice.call("python3", "-c", connect).stderr
    root.call("python3", "-c", connect, check=True)


def test_a_caller_can_only_report_under_their_own_name_and_cannot_stall_the_recorder(alice, common, root):
    def report(event):
        return wire.frame(LINK_REPORT, wire.fields(event, "forged", "", '{"user":"bob","reported":false}'))

    with wire.connect(alice) as helper:
        helper.sendall(wire.frame("REQUEST_RECORDER_CONNECT"))
        link = socket.socket(fileno=socket.recv_fds(helper, 8, 1)[1][0])
    with link:
        for event, answer in ("session.end", wire.FAILED), ("checkpoint", wire.FAILED), ("undo", wire.OK):
            link.sendall(report(event))
            assert wire.receive(link)[0] == answer
        link.sendall(report("undo")[:11])
        common.run("true", check=True)
    (record,) = records(root, "--session", "forged")
    assert (record["event"], record["user"], record["reported"]) == ("undo", "alice", True)


def test_refusals_and_changes_of_set_up_are_recorded(alice, stranger, root):
    stranger.sv("ps")
    project = alice.project(git=False)
    project.run("true", check=True)
    project.sv("project", "remove", "--yes", check=True)
    with ceiling():
        changed = records(root, "--event", "setup", "-n", "1")[0]
    assert changed["digest"] == hashlib.blake2b(b"{}", digest_size=32).hexdigest()
    assert "not enrolled" in records(root, "--event", "refused", "--user", "stranger")[-1]["reason"]
    assert records(alice, "--event", "project.removed")[-1]["project"] == str(project.path)
    assert any(each.get("enrolled") == ["alice"] for each in records(root, "--event", "setup"))


def test_filters_select_by_project_event_and_time(common, alice):
    session_of(common)
    last = records(alice, "-n", "1")[0]
    assert {each["project"] for each in records(alice, "--project", common.path)} == {str(common.path)}
    assert records(alice, "--project", common.path.name) == records(alice, "--project", common.path)
    assert {each["event"] for each in records(alice, "--event", "session.start,Session.End")} == {
        "session.start",
        "session.end",
    }
    assert last in records(alice, "--since", last["time"]) and last in records(alice, "--since", "1h")
    assert last not in records(alice, "--until", last["time"])
    assert records(alice, "--until", "2001-01-01") == []
    for west in ("-01:00", "-0100", "-01"):
        assert last in records(alice, "--until", last["time"].replace("Z", west))


def test_a_dot_means_the_project_from_any_of_its_folders(project):
    session = session_of(project)
    assert session in project.sv("audit", "log", "--project", ".", cwd=project.write("src/a", "").parent).stdout


def test_a_head_is_read_as_windows_saves_it(alice):
    head = alice.json("audit", "verify")[0]["head"]
    assert alice.sv("audit", "verify", "--head", f"\ufeff{head}\r").returncode == 0


def test_a_listing_that_cannot_be_written_fails(common, alice):
    session_of(common)
    result = alice.call("sh", "-c", "sandvault audit log --json >/dev/full")
    assert result.returncode == 125 and "cannot write" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["log", "--since", "yesterday"], "not a time"),
        (["report", "--since", "2030"], "not a time"),
        (["log", "--event", "network.denyed"], "did you mean 'network.denied'"),
        (["log", "/etc/passwd"], "not a bundle"),
        (["verify", "--head", "12"], "not a chain head"),
        (["verify", "--key", "abc"], "neither a key"),
        (["verify", "missing.jsonl"], "cannot open"),
        (["report", "-o", "/nonexistent/report.html"], "cannot write"),
    ],
)
def test_bad_input_is_refused_by_name(alice, arguments, message):
    result = alice.sv("audit", *arguments)
    assert result.returncode == 125 and message in result.stderr


def test_the_confined_recorder_reads_settings_in_utf_16(common, alice):
    with temporary_file(SETTINGS, '{"file_size": "4K"}'.encode("utf-16")):
        alice.sv("audit", "verify", check=True)
        files = len(list(LOG.iterdir()))
        session_of(common, ": " + "x" * 5000)
        alice.sv("audit", "verify", check=True)
    assert len(list(LOG.iterdir())) > files


def test_follow_prints_new_records_across_a_rotation(common, alice, root):
    with temporary_file(SETTINGS, '\ufeff{"file_size": "4K",}\r\n'):
        session_of(common)
        with alice.popen("sandvault", "audit", "log", "-f", "-n", "1", "--event", "session.start") as follower:
            try:
                follower.stdout.readline()
                files = len(list(LOG.iterdir()))
                for _ in range(2):
                    session = session_of(common, ": " + "x" * 5000)
                    assert session in follower.stdout.readline()
                    alice.sv("audit", "verify", check=True)
            finally:
                follower.kill()
    assert len(list(LOG.iterdir())) >= files + 2


def test_hostile_text_stays_text_on_a_terminal_and_in_csv(common, alice):
    common.run('=HYPERLINK("x"),\x1b]0;title\x07\nforged \u202e')
    filters = ["--event", "session.start", "-n", "1"]
    plain = alice.sv("audit", "log", *filters, check=True).stdout
    assert plain.count("\n") == 1 and r"\x1b]0;title\x07\nforged \u202e" in plain
    (row,) = csv.DictReader(io.StringIO(alice.sv("audit", "log", "--csv", *filters, check=True).stdout))
    assert row["user"] == "alice" and "HYPERLINK" in row["summary"]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in row.values())


def test_a_hundred_sessions_at_once_give_one_valid_chain(common, alice):
    with contextlib.ExitStack() as stack, concurrent.futures.ThreadPoolExecutor(10) as pool:
        stack.enter_context(temporary_file("/etc/sandvault/helper.conf", "max_projects = 900\nmax_sessions = 200\n"))
        command = ["sandvault", "run", "sh", "-c", "echo $SANDVAULT_SESSION; cat"]
        running = [stack.enter_context(alice.popen(*command, cwd=common.path)) for _ in range(100)]
        sessions = {each.stdout.readline().strip() for each in running}
        list(pool.map(lambda each: each.communicate(), running))
    assert len(sessions) == 100
    for event in ("session.start", "session.end"):
        found = [each["session"] for each in records(alice, "--event", event) if each["session"] in sessions]
        assert sorted(found) == sorted(sessions)
    alice.sv("audit", "verify", check=True)


def test_verify_names_the_file_and_line_of_an_edited_record(common, alice):
    common.run("true", "needle-one", check=True)
    alice.sv("audit", "verify", check=True)
    file = next(each for each in LOG.glob("*.jsonl") if "needle-one" in each.read_text())
    line = next(n for n, text in enumerate(file.read_text().splitlines(), 1) if "needle-one" in text)
    with open(file, "r+b") as stream:
        offset = stream.read().index(b"needle-one")
        os.pwrite(stream.fileno(), b"N", offset)
        result = alice.sv("audit", "verify")
        os.pwrite(stream.fileno(), b"n", offset)
    assert result.returncode == 1 and f"{file.name}:{line}: record" in result.stdout
    alice.sv("audit", "verify", check=True)


@needs_namespaces("launchd starts a stopped helper when it is called")
def test_root_finds_a_cut_off_log_while_the_service_is_stopped(common, root):
    session_of(common)
    with service_stopped(root):
        with altered(max(LOG.glob("*.jsonl")), lambda text: b"".join(text.splitlines(keepends=True)[:-1])):
            result = root.sv("audit", "verify")
        assert result.returncode == 1 and "cut off" in result.stdout
        root.sv("audit", "verify", check=True)


def test_a_key_in_utf16_is_read_only_with_its_byte_order_mark(common, auditor, stranger):
    session_of(common)
    bundle = stranger.write("bundle.jsonl", auditor.sv("audit", "export", check=True).stdout)
    digits = auditor.sv("audit", "key", check=True).stdout
    key = stranger.write("host.pub", "")
    key.write_bytes(digits.encode("utf-16"))
    assert stranger.sv("audit", "verify", bundle, "--key", key).returncode == 0
    key.write_bytes(digits.encode("utf-16-le"))
    result = stranger.sv("audit", "verify", bundle, "--key", key)
    assert result.returncode == 125
    assert "UTF-16" in result.stderr


def test_a_bundle_verifies_with_the_public_key_alone_and_by_the_documented_format(common, auditor, stranger):
    session_of(common)
    bundle = stranger.write("bundle.jsonl", auditor.sv("audit", "export", check=True).stdout)
    key = stranger.write("host.pub", "\ufeff" + auditor.sv("audit", "key").stdout.upper().replace("\n", "\r\n"))
    (verdict,) = stranger.json("audit", "verify", bundle, "--key", key)
    assert verdict["ok"]
    assert stranger.sv("audit", "verify", bundle).returncode == 125
    assert stranger.sv("audit", "verify", bundle, "--key", "ab" * 32).returncode == 1
    auditor.sv("audit", "verify", "--head", verdict["head"], check=True)
    assert auditor.sv("audit", "verify", "--head", "1:" + "0" * 64).returncode == 1
    head, *lines = bundle.read_text().splitlines()
    previous = "0" * 64
    for line in lines:
        previous = hashlib.blake2b((previous + line[: line.rindex(',"hash":')]).encode(), digest_size=32).hexdigest()
    assert json.loads(head)["end"] == f"{len(lines)}:{previous}" == verdict["head"]


def test_a_session_outlives_a_killed_recorder_and_its_torn_line(common, alice, root):
    with common.session() as session:
        recorder = recorder_pid()
        os.kill(recorder, signal.SIGSTOP)
        wait_for(lambda: Path(f"/proc/{recorder}/stat").read_text().split()[2] == "T", "the recorder's pause")
        with max(LOG.glob("*.jsonl")).open("a") as file:
            file.write('{"sequence":99999,"ti')
        os.kill(recorder, signal.SIGKILL)
        wait_for(lambda: has_ended(recorder), "the recorder's end")
        session.communicate("\n")
    # A new recorder has to start and mend the log first.
    [end] = wait_for(lambda: records(alice, "--session", session.id, "--event", "session.end"), "the end record")
    assert end["status"] == 0
    notes = root.sv("audit", "verify", check=True).stdout
    assert "torn line" in notes and "the recorder had crashed" in notes


def test_a_session_whose_supervisor_is_killed_still_gets_an_end(common, alice):
    with common.session() as session:
        guests = {each[1] for each in processes() if "sandvault-guest" in each[3]}
        (supervisor,) = [each[0] for each in processes() if "supervisor" in each[3] and each[1] in guests]
        os.kill(supervisor, signal.SIGKILL)
        session.wait()
    assert records(alice, "--session", session.id, "--event", "session.end")[0]["status"] is None


def assert_no_session_starts(project, reason):
    assert project.sv("status").returncode == 1
    result = project.run("touch", "ran")
    assert result.returncode == 125 and reason in result.stderr
    assert not (project / "ran").exists()
    assert reason in project.sv("doctor").stdout


@contextlib.contextmanager
def service_with_mounts(root, mount, unmount):
    with service_stopped(root):
        root.call("sh", "-ec", mount, check=True)
    try:
        yield
    finally:
        with service_stopped(root):
            root.call("sh", "-ec", unmount, check=True)


def test_no_session_starts_while_the_logs_disk_is_full(common, root):
    room = sum(each.stat().st_size + 4096 for each in LOG.iterdir()) + (1 << 20)
    mount = f"cp -a {LOG} /tmp/log; mount -t tmpfs -o size={room} log {LOG}; cp -a /tmp/log/. {LOG}"
    unmount = f"rm -f {LOG}/filler; cp -a {LOG}/. /tmp/log; umount -l {LOG}; cp -a /tmp/log/. {LOG}; rm -r /tmp/log"
    with service_with_mounts(root, mount, unmount):
        common.run("true", check=True)
        root.call("dd", "if=/dev/zero", f"of={LOG}/filler", f"bs={room}", "count=1")
        assert_no_session_starts(common, "audit")
        (LOG / "filler").unlink()
        common.run("true", check=True)
    root.sv("audit", "verify", check=True)


def test_no_session_starts_while_the_settings_hold_a_mistake(common):
    with temporary_file(SETTINGS, '{\n"sislog": true}'):
        assert_no_session_starts(common, "audit.json:2")
    common.run("true", check=True)


# So that /dev/log is the test's own socket, and not the real machine's.
OWN_DEV = """mkdir /tmp/dev; mount -t tmpfs -o mode=755 dev /tmp/dev; cp -a /dev/null /dev/urandom /tmp/dev
mount -n --bind /tmp/dev /dev; umount /tmp/dev; rmdir /tmp/dev"""


def test_each_record_is_forwarded_to_syslog_with_its_hash(common, alice, root):
    with (
        service_with_mounts(root, OWN_DEV, "umount -l /dev"),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as daemon,
    ):
        daemon.bind("/dev/log")
        os.chmod("/dev/log", 0o666)
        daemon.settimeout(60)
        with temporary_file(SETTINGS, '{"syslog": true}'):
            session = session_of(common)
            while session not in (message := daemon.recv(1 << 17).decode()):
                pass
    assert message.startswith("<86>")
    record = json.loads(message.split("sandvault: ", 1)[1])
    assert record == records(alice, "--session", session)[0]
    alice.sv("audit", "verify", "--head", f"{record['sequence']}:{record['hash']}", check=True)
