"""Snapshots, the history of undos, and pending overlays that the released build stored."""

import os
import random
import stat

import pytest
from builds import before_upgrade
from evidence import session_of

VIEWS = ["overlayfs", "clone", "apart"]
EDIT = (
    "echo more >>text; rm -r folder link; head -c 9 large >large.new; mv large.new large; chmod 600 script; touch new"
)


def filled_project(user):
    """It has each kind of entry that a snapshot keeps."""
    project = user.project()
    project.write("text", "text\n")
    project.write("script", "#!/bin/sh\n", 0o755)
    project.write("large", random.Random(1).randbytes(2 << 20))
    project.write(os.fsdecode(b"folder/not-utf8-\xff"), "odd\n")
    user.mkdir(project / "folder/empty")
    project.call("ln", "-s", "text", "link", check=True)
    return project


def contents(project):
    """The mode and the bytes or target of each path."""

    def describe(path):
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return mode, os.readlink(path)
        return mode, path.read_bytes() if stat.S_ISREG(mode) else None

    return {str(path.relative_to(project.path)): describe(path) for path in project.path.rglob("*")}


def edited_project(user):
    """A project after a session, and its contents before that."""
    project = filled_project(user)
    before = contents(project)
    project.sh(EDIT, "--snapshot", check=True)
    assert contents(project) != before
    return project, before


@before_upgrade
def edited(machine):
    return edited_project(machine.alice)


def test_undo_restores_a_released_snapshot(edited):
    project, before = edited
    project.sv("undo", "--yes", check=True)
    assert contents(project) == before


@before_upgrade
def listed(machine):
    project, _ = edited_project(machine.alice)
    return project, project.json("snapshots"), project.sv("diff", check=True).stdout


def test_snapshots_are_listed_as_they_were(listed):
    project, (released,), _ = listed
    (row,) = project.json("snapshots")
    assert row.items() >= released.items()


def test_a_diff_reads_as_it_did(listed):
    project, _, diff = listed
    assert "+more" in diff
    assert project.sv("diff").stdout == diff


@before_upgrade
def undone(machine):
    project, _ = edited_project(machine.alice)
    edits = contents(project)
    project.sv("undo", "--yes", check=True)
    return project, edits, project.json("snapshots")[0]["id"]


def test_an_undo_can_be_taken_back(undone):
    project, edits, undo = undone
    project.sv("undo", undo, "--yes", check=True)
    assert contents(project) == edits


@before_upgrade
def retained(machine):
    project = machine.alice.project()
    project.sv("snapshots", "--keep", "2", check=True)
    return project, [session_of(project, f"echo {text} >file", "--snapshot") for text in ("first", "second")]


def test_a_projects_retention_holds_and_pruning_spares_what_is_kept(retained):
    project, (_, second) = retained
    third = session_of(project, "echo third >file", "--snapshot")
    assert [row["id"] for row in project.json("snapshots")] == [third, second]
    project.sv("undo", second, "--force", "--yes", check=True)
    assert (project / "file").read_text() == "first\n"


@before_upgrade
def pending(machine):
    """For each view a project with changes pending, and the contents that the same edits give in place."""
    projects = {view: filled_project(machine.alice) for view in VIEWS}
    for view, project in projects.items():
        project.sh(EDIT, "--view", view, check=True)
    return projects, contents(edited_project(machine.alice)[0])


@pytest.mark.parametrize("view", VIEWS)
def test_apply_brings_in_a_released_overlay(pending, view):
    projects, edits = pending
    assert contents(projects[view]) != edits
    projects[view].sv("apply", check=True)
    assert contents(projects[view]) == edits


@before_upgrade
def interrupted(machine):
    """For each view a project whose `sandvault` was killed, so that the work still lies in the layer or the copy."""
    projects = {view: machine.alice.project() for view in VIEWS}
    for view, project in projects.items():
        with project.session("echo work >file; echo written; read _", "--view", view) as session:
            assert session.stdout.readline() == "written\n"
    return projects


@pytest.mark.parametrize("view", VIEWS)
def test_apply_brings_in_what_a_killed_session_left(interrupted, view):
    interrupted[view].sv("apply", check=True)
    assert (interrupted[view] / "file").read_text() == "work\n"


@before_upgrade
def pending_commit(machine):
    project = machine.alice.project()
    commit = "touch file; git add file; git -c user.name=A -c user.email=a@example.com commit -qm work"
    project.sh(f"{commit}; ln -sf /tmp/victim .git/logs/HEAD", "--overlay", check=True)
    return project


def test_a_repository_in_a_released_overlay_comes_back_as_data(pending_commit):
    pending_commit.sv("apply", "--flagged", "--yes", check=True)
    assert pending_commit.call("git", "log", "--format=%s").stdout == "work\n"
    assert not (pending_commit / ".git/logs/HEAD").is_symlink()


@before_upgrade
def partly_applied(machine):
    project = machine.alice.project()
    session = session_of(project, "touch applied pending", "--overlay")
    project.sv("apply", "--", "applied", check=True)
    return project, session


def test_the_rest_of_a_partly_applied_overlay_can_be_discarded_and_the_part_undone(partly_applied):
    project, session = partly_applied
    assert project.sv("project", "remove", "--yes").returncode == 125
    project.sv("discard", session, "--yes", check=True)
    project.sv("undo", "--yes", check=True)
    assert [path.name for path in project.path.iterdir()] == [".git"]
    project.sv("project", "remove", "--yes", check=True)
