"""A full disk, a kill, a second sandvault or a damaged object, during a snapshot, an undo or an apply."""

import os

import pytest
from trees import fill, history_folder, kill_at, latest, outside, read_tree, small_disk, with_state

SET_UP = "mkdir -p tree/deep locked; echo 1 >tree/deep/a; echo 2 >swapped; echo 3 >edited; ln -s edited link"
DAMAGE = "rm -r tree swapped link locked; echo x | tee tree edited >link; mkdir -m 750 swapped; echo x >swapped/in"
WRITING_CALLS = "renameat,renameat2,unlinkat,mkdirat,symlinkat,fchmod"


def kill_points(attempt, calls):
    """Calls attempt(call, count) until it says that there was no such call, and returns how many there were."""
    kills = 0
    for call in calls:
        count = 1
        while attempt(call, count):
            count, kills = count + 1, kills + 1
    return kills


@pytest.fixture
def state_in_memory(alice):
    """Spares the many runs of one test the wait for a real disk."""
    with small_disk(alice, "16m") as disk:
        yield disk


@pytest.mark.parametrize("command", ["undo", "apply"])
def test_killed_at_any_write_it_loses_nothing_and_the_next_run_finishes(alice, state_in_memory, command):
    project = with_state(alice.project(git=False), state_in_memory)
    outside(project, SET_UP)
    project.sh(DAMAGE, "--snapshot" if command == "undo" else "--overlay", check=True)
    subject, start = latest(project)["id"], read_tree(project.path)
    project.sv("snapshots", "--keep", "1000", check=True)
    project.sv(command, "--yes", subject, check=True)
    finished, way_back = read_tree(project.path), latest(project)["id"]
    assert finished != start

    def attempt(call, count):
        project.sv("undo", "--yes", way_back, check=True)
        assert read_tree(project.path) == start
        killed = kill_at(project, call, count, command, "--yes", subject)
        project.sv(command, "--yes", subject, check=True)
        assert read_tree(project.path) == finished, (call, count)
        return killed

    assert kill_points(attempt, ["?" + call for call in WRITING_CALLS.split(",")]) > 20


def test_a_snapshot_killed_at_any_step_leaves_the_earlier_ones_whole(alice, state_in_memory):
    project = with_state(alice.project(git=False), state_in_memory)
    outside(project, SET_UP)
    before = read_tree(project.path)
    project.sh(DAMAGE, "--snapshot", check=True)
    subject = latest(project)["id"]

    def attempt(call, count):
        project.write("fresh", f"{call} {count}")
        return kill_at(project, call, count, "run", "--snapshot", "--", "true")

    assert kill_points(attempt, ["fsync"]) > 4
    (project / "fresh").unlink()
    project.sv("undo", "--yes", subject, check=True)
    assert read_tree(project.path) == before


def test_with_no_room_for_a_snapshot_the_session_starts_only_with_no_snapshot(project, alice):
    project.write("data", os.urandom(300_000))
    with small_disk(alice, "1m") as disk:
        project = with_state(project, disk)
        fill(disk, 100_000)
        refused = project.sv("shell", "--", "touch", "ran")
        assert refused.returncode == 125 and "No space left" in refused.stderr and "--no-snapshot" in refused.stderr
        assert not (project / "ran").exists() and not list(disk.glob("**/packs/*"))
        project.sv("shell", "--no-snapshot", "--", "touch", "ran", check=True)
        (disk / "filler").unlink()
        project.sv("shell", "--", "rm", "data", check=True)
        fill(disk, 0)
        project.sv("undo", "--yes", check=True)
    assert (project / "data").stat().st_size == 300_000


@pytest.mark.parametrize("command", ["undo", "apply"])
def test_when_the_projects_disk_fills_no_file_is_half_written_and_the_next_run_finishes(alice, command):
    large, small = "for n in a b c; do head -c 100000 /dev/zero >$n; done", "for n in a b c; do echo small >$n; done"
    with small_disk(alice, "1m") as disk:
        project = alice.project(git=False)
        project.path = alice.mkdir(disk / "project")
        outside(project, large if command == "undo" else small)
        project.sh(*((small, "--snapshot") if command == "undo" else (large, "--overlay")), check=True)
        fill(disk, 150_000)
        failed = project.sv(command, "--yes")
        assert failed.returncode == 125 and "No space left" in failed.stderr and "run this again" in failed.stderr
        assert {file.name: file.stat().st_size for file in project.path.iterdir()} == {"a": 6, "b": 6, "c": 6}
        (disk / "filler").unlink()
        project.sv(command, "--yes", check=True)
        assert [file.stat().st_size for file in project.path.iterdir()] == [100_000] * 3


def test_several_sandvaults_at_once_take_turns(project):
    def together(*command):
        runs = [project.user.popen("sandvault", *command, cwd=project.path) for _ in range(4)]
        assert [(run.communicate(), run.returncode)[1] for run in runs] == [0] * 4

    outside(project, SET_UP)
    before = read_tree(project.path)
    project.sh("true", check=True)
    together("run", "--snapshot", "--", "true")
    project.sh(DAMAGE, "--snapshot", check=True)
    together("undo", "--yes")
    assert read_tree(project.path) == before
    assert [row["kind"] for row in project.json("snapshots")] == ["undo"] + ["session"] * 5


def corrupt(project, text):
    (pack,) = [pack for pack in (history_folder(project) / "packs").iterdir() if text in pack.read_bytes()]
    pack.write_bytes(pack.read_bytes().replace(text, text.swapcase()))


def test_a_damaged_object_is_noticed_before_anything_is_overwritten(project):
    project.write("a", "first original")
    project.write("z", "last original")
    project.sh("echo agent | tee a >z", "--snapshot", check=True)
    after = read_tree(project.path)
    corrupt(project, b"last original")
    refused = project.sv("undo", "--yes")
    assert refused.returncode == 125 and "z: object" in refused.stderr and "damaged" in refused.stderr
    assert read_tree(project.path) == after
    assert "z (damaged)" in project.sv("undo", "--yes", "--force").stdout
    assert [(project / name).read_text() for name in "az"] == ["first original", "agent\n"]


def test_a_damaged_copy_of_what_undo_would_replace_is_stored_afresh_first(project):
    project.sh("echo the agents work >file", "--snapshot", check=True)
    corrupt(project, b"the agents work")
    assert "run this again" in project.sv("undo", "--yes").stderr and (project / "file").exists()
    project.sv("undo", "--yes", check=True)
    project.sv("undo", "--yes", latest(project)["id"], check=True)
    assert (project / "file").read_text() == "the agents work\n"


@pytest.mark.parametrize("name", ["catalog", "history.json"])
def test_a_damaged_index_is_refused_with_the_way_out(project, name):
    project.sh("touch file", "--snapshot", check=True)
    folder = history_folder(project)
    (folder / name).write_bytes(b"garbage")
    for command in (["undo", "--yes"], ["shell", "--", "rm", "file"]):
        refused = project.sv(*command)
        assert refused.returncode == 125 and f"move {folder} away" in refused.stderr
    assert (project / "file").exists()


def test_a_vast_file_of_holes_cannot_make_the_snapshots_fill_the_disk(project, alice):
    with small_disk(alice, "4m") as disk:
        project = with_state(project, disk)
        project.sh("truncate -s 1G holes .git/holes; touch new", "--snapshot", check=True)
        project.sv("undo", "--yes", "--force", check=True)
        assert os.listdir(project.path) == [".git"] and not (project / ".git/holes").exists()
        assert "No space left" in project.sh("truncate -s 8G holes", "--overlay", check=True).stderr
        project.sv("discard", "--yes", check=True)
        assert not list(disk.glob("sandvault/views/*"))
