"""A database and its journal are restored whole or left whole, and so is a file that is being written."""

import contextlib
import re
import shutil
import sqlite3

import pytest
from harness import MACOS, SHARINGS, needs_namespaces
from trees import latest, outside, read_tree

# A program that ends without closing its connection leaves its rows in the write-ahead log.
WRITE = """
import os, sqlite3, sys
connections = [sqlite3.connect(name, isolation_level=None) for name in sys.argv[3:]]
for connection in connections:
    connection.execute("pragma synchronous=off")
    connection.execute("pragma journal_mode=wal")
    connection.execute("create table if not exists t (who, filler)")
    if sys.argv[1] != "nobody":
        size = 20000 if sys.argv[1] == "agent" else 9
        connection.execute("insert into t values (?, zeroblob(?))", (sys.argv[1], size))
    if sys.argv[2] == "close":
        connection.close()
if sys.argv[2] == "stay":
    print(os.getpid(), flush=True)
    sys.stdin.read()
os._exit(0)
"""
PYTHON = "/usr/bin/python3", "-IS", "-c"


def write(project, who, ending, *names):
    project.call(*PYTHON, WRITE, who, ending, *names, check=True)


def agent_writes(project, ending, names, *options):
    project.run(*PYTHON, WRITE, "agent", ending, *names, options=options, check=True)


@contextlib.contextmanager
def running(project, *command):
    """Gives the first line that it prints."""
    with project.user.popen(*command, cwd=project.path) as process:
        yield process.stdout.readline().strip()


def rows(project, name, **replaced):
    """Reads a copy, since reading may change the files. None if it is corrupt."""
    copy = project.user.folder()
    for suffix in "", "-wal":
        if (project / f"{name}{suffix}").exists():
            shutil.copy(project / f"{name}{suffix}", copy / f"db{suffix}")
    if replaced:
        (copy / "db").write_bytes(replaced["main"])
    with contextlib.closing(sqlite3.connect(copy / "db")) as connection, contextlib.suppress(sqlite3.DatabaseError):
        if connection.execute("pragma integrity_check").fetchall() == [("ok",)]:
            return [who for (who,) in connection.execute("select who from t")]
    return None


def files_of(project, start):
    return {path: contents for path, (_, contents) in read_tree(project.path).items() if path.startswith(start)}


@pytest.mark.parametrize("command, sharing", [("undo", "acl")] + [("undo", "idmap"), ("apply", "idmap")] * (not MACOS))
def test_a_database_that_both_sides_wrote_is_left_whole_and_force_takes_it_whole(alice, command, sharing):
    project = alice.project(git=False)
    write(project, "first", "close", "both.db", "no suffix")
    first = (project / "both.db").read_bytes()
    option = "--snapshot" if command == "undo" else "--overlay"
    agent_writes(project, "close", ["both.db", "no suffix"], option, "--share", sharing)
    wanted = ["first"] if command == "undo" else ["first", "agent"]
    write(project, "person", "exit", "both.db")
    mine = files_of(project, "both.db")
    if command == "undo":
        assert rows(project, "both.db", main=first) is None, "the control: the old file under the new log is corrupt"

    refused = project.sv(command, "--yes")
    assert refused.returncode == 1
    assert "both.db (a SQLite database, kept whole: both.db-wal created since)" in refused.stdout
    assert files_of(project, "both.db") == mine
    assert rows(project, "no suffix") == wanted
    assert project.sv(command, "--yes", "--", "both.db").returncode == 1
    assert files_of(project, "both.db") == mine

    project.sv(command, "--yes", "--force", "--", "both.db", check=True)
    assert list(files_of(project, "both.db")) == ["both.db"]
    assert rows(project, "both.db") == wanted
    project.sv("undo", "--yes", latest(project)["id"], check=True)
    assert files_of(project, "both.db") == mine


def test_naming_any_file_of_a_database_takes_all_of_them_and_reading_it_is_no_conflict(alice):
    project = alice.project(git=False)
    names = ["by-log", "by-main", "read", "written"]
    write(project, "first", "close", *names)
    agent_writes(project, "exit", names, "--snapshot")
    session = latest(project)["id"]
    project.sv("undo", "--yes", "--", "by-log-shm", "by-main", check=True)
    assert list(files_of(project, "by-")) == ["by-log", "by-main"]
    assert rows(project, "by-main") == ["first"]

    before_reading = (project / "read").read_bytes()
    write(project, "nobody", "close", "read")
    assert (project / "read").read_bytes() != before_reading, "the control: closing it has copied the log in"
    write(project, "person", "close", "written")
    refused = project.sv("undo", "--yes", session)
    assert re.findall(r"  (\S+) \(a SQLite", refused.stdout) == ["written"]
    assert rows(project, "read") == ["first"]
    assert rows(project, "written") == ["first", "agent", "person"]


def test_a_database_whose_main_file_is_too_large_for_a_snapshot_keeps_its_log(alice):
    project = alice.project(git=False)
    write(project, "agent", "close", "large")
    write(project, "first", "exit", "large")
    project.sv("snapshots", "--max-file", "20K", check=True)
    agent_writes(project, "close", ["large"], "--snapshot")
    whole = read_tree(project.path)
    for options in [], ["--force"], ["--", "large-wal"]:
        refused = project.sv("undo", "--yes", *options)
        assert refused.returncode == 1
        assert re.search(r"large \(a SQLite database, kept whole: .*too large\)", refused.stdout)
        assert read_tree(project.path) == whole


def test_a_log_is_applied_beside_a_large_main_file_that_nobody_changed(alice):
    project = alice.project(git=False)
    write(project, "agent", "close", "large")
    project.sv("snapshots", "--max-file", "20K", check=True)
    agent_writes(project, "exit", ["large"], "--view", "apart")
    project.sv("apply", check=True)
    assert rows(project, "large") == ["agent", "agent"]


def test_a_database_that_is_a_folder_is_left_whole(alice):
    project = alice.project(git=False)
    for name in "pg/PG_VERSION", "pg/global/pg_control", "pg/base/1/a", "pg/base/1/b", "plain/a", "plain/b":
        project.write(name, "first\n")
    first = read_tree(project.path)
    project.sh("echo agent | tee pg/base/1/a plain/a", "--snapshot", check=True)
    outside(project, "echo person | tee pg/base/1/b plain/b")
    mine = files_of(project, "pg")
    assert "pg/ (a PostgreSQL database, kept whole: b changed since)" in project.sv("undo", "--yes").stdout
    assert files_of(project, "pg") == mine
    assert (project / "plain/a").read_text() == "first\n", "the control: other folders are merged file by file"
    project.sv("undo", "--yes", "--force", check=True)
    assert read_tree(project.path) == {**first, "plain/b": (0o100644, b"person\n")}


HOLD = """
import ctypes, os, sys
appended, read, mapped = open("appended", "a"), open("read"), os.open("mapped", os.O_RDWR)
ctypes.CDLL(None).mmap(None, ctypes.c_size_t(4), 3, 1, mapped, ctypes.c_long(0))  # read and write, shared
os.close(mapped)
print(os.getpid(), flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("command, option", [("undo", "--snapshot"), ("apply", "--overlay")])
def test_a_file_that_a_process_can_still_write_is_a_conflict_that_names_the_process(alice, command, option):
    project = alice.project(git=False)
    outside(project, "echo first | tee appended mapped read")
    write(project, "first", "close", "live.db")
    project.sh(
        f'echo agent | tee appended mapped read; {" ".join(PYTHON)} "$(cat)" agent close live.db', option, input=WRITE
    )
    with (
        running(project, *PYTHON, HOLD) as holder,
        running(project, *PYTHON, WRITE, "nobody", "stay", "live.db") as server,
    ):
        held = read_tree(project.path)
        refused = project.sv(command, "--yes")
        assert refused.returncode == 1
        assert f"appended (open for writing in python3, process {holder})" in refused.stdout
        assert f"mapped (open for writing in python3, process {holder})" in refused.stdout
        assert f"kept whole: open for writing in python3, process {server})" in refused.stdout
        assert [path for path, entry in read_tree(project.path).items() if held[path] != entry] == ["read"]
        assert project.sv(command, "--yes", "--force").returncode == 1
        assert [
            path for path, entry in read_tree(project.path).items() if held[path] == entry and "live" not in path
        ] == ["."]
        assert (project / "live.db").read_bytes() == held["live.db"][1]
    project.sv(command, "--yes", check=True)
    assert rows(project, "live.db") == (["first"] if command == "undo" else ["first", "agent"])


@pytest.mark.parametrize("sharing", SHARINGS)
def test_what_another_session_has_open_is_a_conflict_that_names_the_session(alice, sharing):
    project = alice.project(git=False)
    server = f"{' '.join(PYTHON)} '{WRITE}'"
    project.sh(f"touch log closed; {server} agent close theirs.db", "--snapshot", "--share", sharing, check=True)
    with project.session(f"exec 3>>log; {server} nobody stay theirs.db", "--share", sharing) as other:
        other.stdout.readline()
        told = project.sv("undo", "--yes").stdout
        assert f"Session {other.id} (" in told
        assert f"log (open for writing in session {other.id})" in told
        assert f"theirs.db (a SQLite database, kept whole: open for writing in session {other.id})" in told
        assert list(files_of(project, ("log", "closed"))) == ["log"]
        assert (project / "theirs.db").exists()
    project.sv("undo", "--yes", check=True)
    assert files_of(project, ("log", "theirs")) == {}


@needs_namespaces("leases")
def test_a_file_that_another_users_process_is_writing_is_a_conflict(alice):
    project = alice.project(git=False)
    project.sh("echo agent >log", "--snapshot", check=True)
    with (project / "log").open("a"):
        assert "log (open for writing in another process)" in project.sv("undo", "--yes").stdout
    project.sv("undo", "--yes", check=True)
    assert not (project / "log").exists()
