"""What no snapshot holds is moved back, set aside or left, and never deleted."""

import os

import pytest
from harness import MACOS, SHARINGS
from trees import latest, outside, read_tree

TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def large(letter):
    return letter * 2000


@pytest.fixture
def project(alice):
    project = alice.project(git=False)
    project.sv("snapshots", "--max-file", "1K", check=True)
    project.write(".gitignore", "node_modules\n")
    return project


def undo(project, *arguments, status=0):
    result = project.sv("undo", "--yes", *arguments)
    assert result.returncode == status, result
    return result.stdout


def add_packages(project, *folders):
    for folder in folders:
        project.write(f"{folder}/index.js", folder)
        project.write(f"{folder}/node_modules/pkg/only-copy", folder)


MOVES = """set -e
mv app web
mkdir -p new/place; mv inner new/place/
mv renamed/node_modules renamed/old_modules
mv one swap; mv two one; mv swap two
mv a.bin swap; mv b.bin a.bin; mv swap b.bin
mv c.bin replaced.txt
mv target cache; mv d.bin pipe new/
mv again/node_modules again/before; mkdir again/node_modules; echo new >again/node_modules/fresh
"""


@pytest.mark.parametrize("sharing", SHARINGS)
def test_whatever_a_session_moved_is_moved_back_and_undoing_that_moves_it_again(project, sharing):
    add_packages(project, "app", "inner", "renamed", "one", "two", "again")
    for letter in "abcd":
        project.write(f"{letter}.bin", large(letter))
    project.write("replaced.txt", "small")
    project.write("target/CACHEDIR.TAG", TAG)
    outside(project, "mkfifo -m 666 pipe")
    project.sh("true", "--share", sharing, check=True)
    before = read_tree(project.path)
    project.sh(MOVES, "--snapshot", "--share", sharing, check=True)
    session, after = latest(project)["id"], read_tree(project.path)
    left_out = {row["path"] for row in project.json("snapshots", session)}
    assert left_out >= {"app/node_modules", "a.bin", "target"}, "the control: the store cannot give these back"

    told = undo(project)
    assert "move     web/node_modules/ back to app/node_modules/\n" in told
    assert "not restored" not in told
    assert not list(project.user.home.glob("*.sandvault-aside"))
    assert contents(read_tree(project.path)) == contents(before)
    way_back = latest(project)["id"]
    assert "Nothing" in undo(project, session)
    undo(project, way_back)
    assert contents(read_tree(project.path)) == contents(after)


def contents(tree):
    """Under ACLs the group's bits of a mode depend on who made the file."""
    return {path: data for path, (_, data) in tree.items()}


def test_it_is_found_where_a_later_session_put_it_and_by_either_of_its_paths(project):
    add_packages(project, "app", "lib", "kept")
    project.sh("mv app web; mv lib src; mv kept taken", "--snapshot", check=True)
    first = latest(project)["id"]
    project.sh("mv web site", "--snapshot", check=True)
    undo(project, first, "--", "app")
    assert (project / "app/node_modules/pkg/only-copy").read_text() == "app"
    assert (project / "src/node_modules").exists()
    undo(project, first, "--", "src")
    assert (project / "lib/node_modules/pkg/only-copy").read_text() == "lib"
    project.write("kept/node_modules/mine", "installed since")
    assert "kept/node_modules/ (created since)" in undo(project, first, status=1)
    assert (project / "kept/node_modules/mine").exists()
    assert (project / "taken/node_modules/pkg/only-copy").exists()


def test_it_is_taken_out_of_a_folder_that_is_set_aside_even_from_its_own_place(project):
    add_packages(project, "app")
    project.write("data.bin", large("a"))
    before = read_tree(project.path)
    script = """mv app/node_modules old; mkdir node_modules app/node_modules
                mv old app/node_modules; mv data.bin node_modules"""
    project.sh(script, "--snapshot", check=True)
    undo(project)
    assert read_tree(project.path) == before


def test_a_large_file_that_was_moved_and_edited_goes_back_but_no_other_in_its_place(project):
    for name in "edited", "in-place", "deleted", "old/db":
        project.write(name, large("a"))
    project.write("old/db-wal", "first")
    script = """mv edited moved; mv old new; echo more | tee -a moved in-place new/db
                rm deleted; head -c 2000 /dev/zero >given-its-inode"""
    project.sh(script, "--snapshot", check=True)
    told = undo(project, status=1)
    assert "  edited (moved back, with the changes that were made in it)" in told
    assert (project / "edited").read_text() == large("a") + "more\n"
    files = {path for path, (_, data) in read_tree(project.path).items() if data}
    assert files == {".gitignore", "edited", "in-place", "given-its-inode", "new/db", "new/db-wal"}
    undo(project, "--force", status=1)
    assert sorted(os.listdir(project / "new")) == ["db", "db-wal"]


def test_a_database_that_was_moved_goes_back_whole_or_stays_whole(project):
    for folder in "free", "used":
        project.write(f"{folder}/db", large("d"))
        project.write(f"{folder}/db-wal", "first")
    project.sh("mv free free2; mv used used2", "--snapshot", check=True)
    project.write("used2/db-wal", "the person's")
    undo(project, status=1)
    files = {path for path, (_, data) in read_tree(project.path).items() if data}
    assert files == {".gitignore", "free/db", "free/db-wal", "used2/db", "used2/db-wal"}


def test_a_folder_stays_while_a_file_in_it_is_being_written_and_changes_in_it_are_told(project):
    add_packages(project, "app")
    project.sh("mv app web; mkdir node_modules; touch node_modules/log web/node_modules/log", "--snapshot", check=True)
    writer = "exec 3>>node_modules/log 4>>web/node_modules/log; echo; read _"
    with project.user.popen("sh", "-c", writer, cwd=project.path) as process:
        process.stdout.readline()
        told = undo(project, status=1)
        assert "  node_modules/ (open for writing in sh, " in told
        assert "  app/node_modules/ (open for writing in sh, " in told
    assert "app/node_modules/ (moved back, with the changes that were made in it)" in undo(project)
    assert sorted(os.listdir(project.path)) == [".gitignore", "app"]


def test_a_new_folder_that_was_given_an_old_ones_inode_is_not_taken_for_it(project):
    add_packages(project, "app")
    project.sh("rm -r app/node_modules; mkdir -p a/b c; touch a/b/x", "--snapshot", check=True)
    assert "not restored:\n  app/node_modules/ (rebuildable)" in undo(project)
    assert read_tree(project.path).keys() == {".", ".gitignore", "app", "app/index.js"}


def test_what_the_session_made_and_no_snapshot_holds_is_set_aside_or_left(project):
    script = """mkdir -p node_modules/pkg used/node_modules; echo made | tee node_modules/pkg/x used/node_modules/x
                mkfifo pipe; head -c 2000 /dev/zero >large.bin"""
    project.sh(script, "--snapshot", check=True)
    project.write("used/node_modules/mine", "later")
    after = read_tree(project.path)
    told = undo(project)
    assert "set aside node_modules/\n" in told
    assert after.keys() - read_tree(project.path).keys() == {
        "node_modules",
        "node_modules/pkg",
        "node_modules/pkg/x",
        "pipe",
    }
    assert "/sandvault/aside until you delete it" in project.sv("snapshots").stdout
    first = latest(project)["id"]
    undo(project, "--force")
    assert os.listdir(project.path) == [".gitignore"]
    undo(project, latest(project)["id"])
    undo(project, first)
    assert read_tree(project.path) == after


@pytest.mark.parametrize("view", ["apart"] if MACOS else ["overlayfs", "clone"])
def test_a_move_in_a_view_is_applied_and_undone_with_nothing_lost(project, view):
    add_packages(project, "app", "edited")
    project.write("app/data.bin", large("a"))
    project.write("app/set-id", "a clone's copy lacks the bit", 0o4755)
    before = read_tree(project.path)
    project.sh("mv app web; echo new >edited/node_modules/pkg/only-copy", "--view", view, check=True)
    project.sv("apply", "--yes", check=True)
    assert (project / "web/node_modules/pkg/only-copy").read_text() == "app"
    assert not (project / "app").exists()
    undo(project)
    assert {path: read_tree(project.path).get(path) for path in before} == before
