"""An undo or apply that took several runs, sessions that changed nothing, and commands that are refused."""

import json
import subprocess

import pytest
from harness import SHARINGS, needs_namespaces, wait_for
from trees import GIT, history_folder, kill_at, latest, outside, read_tree, small_disk

WORK = "echo agent | tee a b >.envrc; mkdir new; echo agent >new/c; rm gone"


@pytest.fixture
def plain(alice):
    project = alice.project(git=False)
    outside(project, "echo old | tee a b gone >mine")
    return project


def pending(project, script=WORK):
    project.sh(script, "--overlay", check=True)
    return latest(project)["id"]


def as_the_released_build_kept_it(project):
    """Each run has an ID of its own, and nothing says which belong together."""
    file = history_folder(project) / "history.json"
    history = json.loads(file.read_text())
    for record in history["records"]:
        if record.pop("job", None):
            record["id"] = f"{record['number']:08x}"
        if "plan" in record:
            record["state"] = "interrupted"
        for key in ("plan", "by_paths", "changed"):
            record.pop(key, None)
    file.write_text(json.dumps(history))


@pytest.mark.parametrize("named_by", ["its ID", "the session's ID", "no ID", "an old ID"])
def test_an_apply_in_parts_is_undone_whole_and_edits_between_the_parts_stay(plain, named_by):
    expected = read_tree(plain.path)
    session = pending(plain)
    first = plain.sv("apply", "--", "a", check=True).stdout.split()[-1]
    outside(plain, "echo edited >mine; echo edited >b")
    assert plain.sv("apply").returncode == 1
    outside(plain, "echo mine >new/own")
    last = plain.sv("apply", "--flagged", "--force", "--yes", check=True).stdout.split()[-1]
    assert first == last
    assert [row["kind"] for row in plain.json("snapshots")] == ["apply", "overlay"]
    applied = read_tree(plain.path)
    if named_by == "an old ID":
        as_the_released_build_kept_it(plain)
    words = {"its ID": [first[:6]], "the session's ID": [session], "no ID": [], "an old ID": ["00000003"]}[named_by]

    plain.sv("undo", "--yes", *words, check=True)
    edits = {name: (expected["a"][0], b"edited\n") for name in ("mine", "b")}
    assert read_tree(plain.path) == expected | edits | {name: applied[name] for name in ("new", "new/own")}
    plain.sv("undo", "--yes", latest(plain)["id"], check=True)
    assert read_tree(plain.path) == applied


def test_pruning_between_two_parts_of_an_apply_spares_the_first(plain):
    plain.sv("snapshots", "--keep", "1", check=True)
    expected = read_tree(plain.path)
    session = pending(plain)
    plain.sv("apply", check=True)
    plain.sh("true", "--snapshot", check=True)
    plain.sv("apply", "--flagged", "--yes", session, check=True)
    plain.sv("undo", "--yes", check=True)
    assert read_tree(plain.path) == expected


def test_an_apply_that_was_undone_and_is_repeated_is_a_new_job(plain):
    session = pending(plain, "echo agent | tee a >b")
    first = plain.sv("apply", check=True).stdout.split()[-1]
    plain.sv("undo", "--yes", check=True)
    plain.write("a", "edited")
    assert plain.sv("apply", session, "--", "b", check=True).stdout.split()[-1] != first
    plain.sv("undo", "--yes", check=True)
    assert [(plain / name).read_text() for name in "ab"] == ["edited", "old\n"]


@pytest.mark.parametrize(
    ("command", "how"),
    [("undo", "run again"), ("apply", "run again"), ("apply", "by the released build"), ("apply", "left unfinished")],
)
def test_a_killed_job_is_undone_whole_and_edits_after_the_kill_stay(plain, command, how):
    script = "echo agent | tee a b >c; rm gone"
    plain.sh(script, "--snapshot" if command == "undo" else "--overlay", check=True)
    before = read_tree(plain.path)
    # The first rename after those of the history is that of `a`.
    count = 1
    while read_tree(plain.path)["a"] == before["a"]:
        count += 1
        assert kill_at(plain, "?renameat", count, command, "--yes")
    assert read_tree(plain.path)["b"] == before["b"]
    outside(plain, "echo edited | tee mine >own")
    edits = {name: entry for name, entry in read_tree(plain.path).items() if name in ("mine", "own")}
    if how == "left unfinished":
        assert f"an {command} was cut short" in plain.sh("true", "--snapshot", check=True).stderr
    else:
        plain.sv(command, "--yes", check=True)
    if "released" in how:
        as_the_released_build_kept_it(plain)
    job = next(row["id"] for row in plain.json("snapshots") if row["kind"] == command)
    plain.sv("undo", "--yes", job, check=True)
    assert read_tree(plain.path) == before | edits


def test_ctrl_c_while_drafts_are_written_changes_nothing(plain):
    pending(plain)
    before = read_tree(plain.path)
    strace = ["strace", "-o", "/dev/null", "-e", "inject=rt_sigpending:signal=INT:when=2"]
    assert plain.call(*strace, "sandvault", "apply", env={"ASAN_OPTIONS": "detect_leaks=0"}).returncode == -2
    assert read_tree(plain.path) == before
    assert latest(plain)["kind"] == "overlay"


@pytest.mark.parametrize("sharing", SHARINGS)
def test_sessions_that_only_look_neither_hide_nor_push_out_the_one_that_matters(project, sharing):
    outside(project, f"echo old >f; git add f; {GIT} commit -qm f")
    project.sv("snapshots", "--keep", "2", check=True)
    project.sh("rm f", "--snapshot", "--share", sharing, check=True)
    outside(project, f"echo later >g; git add g; {GIT} commit -qm g -- g")
    for script in ("ls", "git status", "git status"):
        outside(project, "touch g")
        project.sh(script, "--snapshot", "--share", sharing, check=True)
    assert len(project.json("snapshots")) == 2
    project.sv("snapshots", "--max-size", "1", check=True)
    assert [row["path"] for row in project.json("diff")] == ["f"]
    assert "changed nothing, so this is about" in project.sv("undo", "--yes", check=True).stderr
    assert (project / "f").read_text() == "old\n"


def test_an_overlay_that_only_looked_does_not_hide_pending_changes(project):
    outside(project, f"echo old >f; git add f; {GIT} commit -qm f")
    pending(project, "echo agent >f")
    pending(project, "git status")
    project.sv("apply", check=True)
    assert (project / "f").read_text() == "agent\n"


def test_after_a_session_that_emptied_the_project_an_empty_one_hides_nothing(plain):
    before = read_tree(plain.path)
    plain.sh("rm *", "--snapshot", check=True)
    plain.sh("ls", "--snapshot", check=True)
    plain.sv("undo", "--yes", check=True)
    assert read_tree(plain.path) == before


def test_a_removal_that_is_refused_has_changed_nothing(plain):
    plain.sh("rm a", "--snapshot", check=True)
    with plain.session():
        assert plain.sv("project", "remove", "--yes").returncode == 125
    plain.sv("undo", "--yes", check=True)
    assert (plain / "a").exists()

    pending(plain, "echo agent >a")
    catalog = history_folder(plain) / "catalog"
    whole = catalog.read_bytes()
    catalog.write_bytes(b"garbage")
    assert "cannot tell whether changes are pending" in plain.sv("project", "remove", "--yes").stderr
    catalog.write_bytes(whole)
    plain.sv("apply", check=True)
    assert (plain / "a").read_text() == "agent\n"
    plain.sv("project", "remove", "--yes", check=True)


def test_no_removal_goes_into_a_mount(plain, alice):
    plain.sh("true", check=True)
    plain.sv("template", "save", "mounted", check=True)
    template = alice.mkdir(alice.home / ".local/state/sandvault/templates/mounted/inside")
    with small_disk(alice, "1m") as disk:
        alice.write(disk / "precious", "precious")
        for point, command in [
            (template, ["template", "remove", "mounted"]),
            (alice.mkdir(f"{plain.info()['shared']}/inside"), ["project", "remove"]),
        ]:
            subprocess.run(["mount", "--bind", disk, point], check=True)
            try:
                assert "something is mounted" in plain.sv(*command, "--yes").stderr
            finally:
                subprocess.run(["umount", point], check=True)
            plain.sv(*command, "--yes", check=True)
        assert (disk / "precious").exists()


def test_a_template_is_the_old_or_the_new_wherever_saving_it_is_killed(plain):
    plain.sh("touch ~/kept", check=True)
    plain.sv("template", "save", "killed", check=True)
    for call in ("?renameat", "?renameat2", "unlinkat"):
        for count in (1, 2):
            kill_at(plain, call, count, "template", "save", "--yes", "killed")
            assert "killed" in [row["name"] for row in plain.json("template", "list")]
    plain.sh("test -e ~/kept", "--ephemeral", "--template", "killed", check=True)
    plain.sv("template", "remove", "--yes", "killed", check=True)


@needs_namespaces("files that stay the account's")
@pytest.mark.parametrize("call", ["?renameat2", "unlinkat"])
def test_taking_back_the_accounts_files_deletes_no_others_and_can_be_run_again(plain, call):
    outside(plain, "echo mine | tee .sandvault-copy >.sandvault-copied")
    plain.sh("mkdir -p made/deep; echo agent | tee made/deep/file >z", "--share", "acl", check=True)
    before = {name: data for name, (_, data) in read_tree(plain.path).items()}
    assert kill_at(plain, call, 1, "project", "remove", "--yes")
    plain.sv("project", "remove", "--yes", check=True)
    assert {name: data for name, (_, data) in read_tree(plain.path).items()} == before
    assert {path.lstat().st_uid for path in plain.path.rglob("*")} == {plain.user.uid}


@needs_namespaces("overlayfs")
def test_the_trial_view_of_a_killed_command_is_removed_by_the_next(plain, alice):
    left = alice.mkdir(alice.home / ".local/state/sandvault/views/trial-0123456789ab/upper").parent
    plain.sh("true", "--overlay", check=True)
    assert not left.exists()


@pytest.mark.parametrize("command", ["undo --dry-run", "undo --yes", "diff", "snapshots --json", "shell -- rm mine"])
def test_a_reader_that_has_stopped_holds_up_no_session(plain, command):
    plain.sh("for n in $(seq 100); do touch a-name-that-is-long-enough-to-fill-a-buffer-$n; done", "--snapshot")
    # The pipe is full before sandvault starts.
    script = f"head -c 65536 /dev/zero; exec sandvault {command} 2>&1 </dev/null"
    stuck = plain.user.popen("sh", "-c", script, cwd=plain.path, stdout=subprocess.PIPE)

    def is_stuck():
        with open(f"/proc/{stuck.pid}/comm") as name, open(f"/proc/{stuck.pid}/wchan") as waiting:
            return name.read() == "sandvault\n" and "pipe_write" in waiting.read()

    try:
        wait_for(is_stuck, "sandvault to wait for its reader")
        assert "waiting for another" not in plain.sh("true", "--snapshot", check=True, timeout=20).stderr
    finally:
        stuck.communicate()
