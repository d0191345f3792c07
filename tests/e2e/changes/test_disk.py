"""A disk that a session has filled, sparse files, and a power cut."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import SHARINGS
from trees import GIT, TMPFS_TAKES_IDMAP, fill, kill_at, latest, outside, read_tree, small_disk, with_state

FILL = "cat /dev/urandom >junk 2>/dev/null || true"


def project_on(user, disk):
    project = user.project(git=False)
    project.path = user.mkdir(disk / "project")
    return project


def moved_aside(result):
    return [Path(line.strip()) for line in result.stdout.splitlines() if line.startswith("  /")]


@pytest.mark.parametrize("sharing", SHARINGS)
def test_undo_works_on_a_disk_that_the_session_filled_and_can_be_taken_back(alice, sharing):
    if sharing == "idmap" and not TMPFS_TAKES_IDMAP:
        pytest.skip("needs Linux 6.3, to idmap a tmpfs")
    with small_disk(alice, "8m") as disk:
        project = with_state(project_on(alice, disk), disk)
        outside(project, "echo old | tee f >g")
        ended = project.sh(f"rm f; echo agent >g; {FILL}", "--snapshot", "--share", sharing, check=True)
        assert "the closing snapshot leaves out" in ended.stderr
        junk = (project / "junk").read_bytes()
        assert len(junk) > 4 << 20
        project.sv("undo", "--yes", "--", "f", check=True)
        assert (project / "f").read_text() == "old\n"
        (aside,) = moved_aside(project.sv("undo", "--yes", check=True))
        assert {file.name: file.read_text() for file in project.path.iterdir()} == {"f": "old\n", "g": "old\n"}
        assert aside.read_bytes() == junk
        project.sv("undo", "--yes", latest(project)["id"], check=True)
        assert sorted(os.listdir(project.path)) == ["g", "junk"]
        assert (project / "junk").read_bytes() == junk
        assert not aside.exists()


def test_a_commit_is_undone_on_a_disk_that_was_filled_after_the_session(alice):
    with small_disk(alice, "16m") as disk:
        project = with_state(project_on(alice, disk), disk)
        outside(project, f"git init -q --template=; echo 1 >f; git add f; {GIT} commit -qm 1")
        project.sh(f"echo 2 >f; {GIT} commit -qam 2; {FILL}", "--snapshot", check=True)
        fill(disk, 0)
        project.sv("undo", "--yes", check=True)
        (disk / "filler").unlink()
        assert outside(project, "git log --format=%s; git status -s") == "1\n"


@pytest.mark.parametrize("is_whole_disk", [False, True], ids=["beside the project", "in the project"])
def test_what_does_not_fit_in_a_store_on_another_disk_is_moved_aside(alice, is_whole_disk):
    with small_disk(alice, "1m") as state, small_disk(alice, "8m") as disk:
        project = with_state(project_on(alice, disk), state)
        project.path = disk if is_whole_disk else project.path
        project.write("f", "old")
        project.sh("head -c 2000000 /dev/urandom >f; split -b 50000 f part-", "--snapshot", check=True)
        after = {name: data for name, (_, data) in read_tree(project.path).items()}
        aside = moved_aside(project.sv("undo", "--yes", check=True))
        assert (project / "f").read_text() == "old"
        assert not list(project.path.glob("part-*"))
        assert (aside[0].parent / "f").read_bytes() == after["f"]
        project.sv("undo", "--yes", latest(project)["id"], check=True)
        assert {name: data for name, (_, data) in read_tree(project.path).items()} == after


def test_on_a_full_disk_what_is_deleted_makes_room_for_what_comes_back(alice):
    with small_disk(alice, "2m") as disk:
        project = project_on(alice, disk)
        outside(project, "for name in a b c; do head -c 500000 /dev/urandom >$name; done")
        before = read_tree(project.path)
        project.sh(f"rm a; head -c 500000 /dev/urandom >b; {FILL}", "--snapshot", check=True)
        after = read_tree(project.path)
        refused = project.sv("undo", "--yes", "--", "a").stderr
        assert "nothing was changed" in refused
        assert "To make room, name junk (" in refused
        assert read_tree(project.path) == after
        project.sv("undo", "--yes", "--", "b", check=True)
        project.sv("undo", "--yes", check=True)
        undone = read_tree(project.path)
        # Otherwise the disk is shared by ACL, whose mask shows in the group's bits.
        if not TMPFS_TAKES_IDMAP:
            undone = {path: (mode & ~0o70 | (mode & 7) << 3, data) for path, (mode, data) in undone.items()}
        assert undone == before


def test_force_moves_aside_a_file_that_is_too_large_to_keep(project):
    project.sv("snapshots", "--max-file", "1K", check=True)
    project.sh("head -c 5000 /dev/urandom >large", "--snapshot", check=True)
    large = (project / "large").read_bytes()
    (aside,) = moved_aside(project.sv("undo", "--yes", "--force", check=True))
    project.sv("project", "remove", "--yes", check=True)
    assert aside.read_bytes() == large


@pytest.mark.parametrize("command", ["undo", "apply"])
def test_holes_stay_holes_in_the_store_and_when_they_come_back(alice, command):
    make = "for size in 900K 20M; do echo start >$size; truncate -s $size $size; done; echo end >>20M"
    with small_disk(alice, "1m") as disk:
        project = with_state(project_on(alice, disk), disk)
        if command == "undo":
            outside(project, make)
        project.sh(*(("rm *", "--snapshot") if command == "undo" else (make, "--overlay")), check=True)
        project.sv(command, "--yes", check=True)
        assert (project / "900K").read_bytes() == b"start\n".ljust(900 << 10, b"\0")
        assert (project / "20M").read_bytes() == b"start\n".ljust(20 << 20, b"\0") + b"end\n"


class Xfs:
    """A file system in a file, whose power can be cut."""

    def __init__(self, user):
        self.image, self.path = user.folder("image") / "xfs", user.folder("xfs")
        subprocess.run(["truncate", "-s", "320M", self.image], check=True)
        subprocess.run(["mkfs.xfs", "-q", self.image], check=True)
        if subprocess.run(["mount", "-o", "loop", self.image, self.path], check=False).returncode != 0:
            pytest.skip("needs a loop device and XFS")
        os.chown(self.path, user.uid, -1)
        subprocess.run(["sync", "-f", self.path], check=True)

    def cut_power(self):
        subprocess.run(["xfs_io", "-x", "-c", "shutdown", self.path], check=True)
        subprocess.run(["umount", self.path], check=True)
        subprocess.run(["mount", "-o", "loop", self.image, self.path], check=True)


@pytest.fixture
def xfs(alice):
    if not shutil.which("mkfs.xfs"):
        pytest.skip("needs xfsprogs")
    disk = Xfs(alice)
    yield disk
    subprocess.run(["umount", "--lazy", disk.path], check=True)
    disk.image.unlink()


@pytest.mark.parametrize("holds", ["the project", "the state"])
def test_what_a_command_has_reported_done_outlasts_a_power_cut(alice, xfs, holds):
    project = project_on(alice, xfs.path) if holds == "the project" else with_state(alice.project(git=False), xfs.path)
    outside(project, "echo old | tee a >gone; sync -f .")
    before = read_tree(project.path)
    (xfs.path / "control").write_text("never synced")
    xfs.cut_power()
    assert not (xfs.path / "control").exists() or not (xfs.path / "control").read_text()

    # A few files are synced one by one, and many all at once.
    project.sh("echo agent >a; rm gone; mkdir -p x/y; for n in $(seq 40); do echo $n >x/y/$n; done", "--overlay")
    for command in (["apply", "--", "a", "gone"], ["apply"], ["undo", "--yes"]):
        xfs.cut_power()
        assert "Done" in project.sv(*command, check=True).stdout
        done = read_tree(project.path)
        xfs.cut_power()
        assert read_tree(project.path) == done
    assert done == before
    if holds == "the state":
        project.sh("echo saved >~/file", check=True)
        project.sv("template", "save", "cut", check=True)
        xfs.cut_power()
        assert project.sh("cat ~/file", "--ephemeral", "--template", "cut").stdout == "saved\n"


def count_rows(database):
    """What a program would find. It reads a copy, since opening a database changes it. None if there is none."""
    if not database.exists():
        return None
    copy = database.parent.parent / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    for file in database.parent.glob("db*"):
        shutil.copy(file, copy)
    with contextlib.closing(sqlite3.connect(copy / "db")) as connection:
        assert connection.execute("pragma integrity_check").fetchall() == [("ok",)]
        return connection.execute("select count(*) from t").fetchone()[0]


def test_after_a_kill_a_repository_is_valid_and_a_database_is_not_half_replaced(alice):
    # Each leaves its last rows in the write-ahead log.
    write = """python3 -c "import os, sqlite3; c = sqlite3.connect('db'); c.executescript('''pragma journal_mode=wal;
        create table if not exists t(x); insert into t values (1); pragma wal_checkpoint(truncate);
        insert into t values (2);'''); os._exit(0)" """
    with small_disk(alice, "16m") as disk:
        project = with_state(project_on(alice, disk), disk)
        outside(project, f"git init -q --template=; echo 1 >f; git add f; {GIT} commit -qm 1; {write}")
        project.sh(f"echo 2 >f; {GIT} commit -qam 2; git gc -q; {write}", "--snapshot", check=True)
        session = latest(project)["id"]
        # Each run is killed a little later than the last, and finds a little less to do.
        count, seen = 4, set()
        while kill_at(project, "?renameat", count, "undo", "--yes", session):
            outside(project, "git fsck --no-dangling; git rev-parse HEAD")
            seen.add(count_rows(project / "db"))
            count += 1
        assert seen <= {None, 2, 4}
        assert count_rows(project / "db") == 2
        assert outside(project, "git log --format=%s; git status -s -- f") == "1\n"
        assert not list(project.path.rglob(".sandvault*"))
        project.sv("undo", "--yes", latest(project)["id"], check=True)
        assert count_rows(project / "db") == 4
