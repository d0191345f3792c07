"""--overlay, apply and discard, on overlayfs and on a clone."""

import os
import signal
import subprocess

import pytest
from harness import MACOS, needs_namespaces, processes, wait_for
from trees import GIT, ROUNDS, changes, history_folder, latest, outside, random_script, read_tree, with_state

VIEWS = {"overlayfs": ["--overlay"], "clone": ["--view", "clone"], "apart": ["--view", "apart"]}


# A view apart is a clone in all but its path, so only the tests that depend on the path take it too.
every_view = pytest.mark.parametrize("view", ["apart"] if MACOS else VIEWS, indirect=True)


@pytest.fixture(params=["apart"] if MACOS else ["overlayfs", "clone"])
def view(request):
    return VIEWS[request.param]


def views_left(user):
    return os.listdir(user.home / ".local/state/sandvault/views")


@needs_namespaces("changing the modes of the caller's files")
def test_overlay_and_apply_equal_the_direct_run_after_random_changes(alice, view):
    project, direct = alice.project(git=False), alice.project(git=False)
    for seed in range(1000, 1000 + ROUNDS):
        for place in (project, direct):
            outside(place, random_script(seed, 25))
        before = read_tree(project.path)
        outside(direct, random_script(seed, 50))
        project.sh(random_script(seed, 50), *view, check=True)
        assert read_tree(project.path) == before != read_tree(direct.path), seed
        project.sv("apply", check=True)
        assert read_tree(project.path) == read_tree(direct.path), seed
    project.sv("undo", "--yes", check=True)
    assert read_tree(project.path) == before
    assert views_left(alice) == []


@needs_namespaces("overlayfs")
def test_the_view_is_overlayfs_at_the_projects_own_path_and_a_clone_where_that_cannot_be(project):
    where = "pwd; stat -f -c %T ."
    assert project.sh(where, "--overlay", check=True).stdout == f"{project.path}\noverlayfs\n"
    project.write("file", "old\n")
    project.write("private", "old\n", 0o600)
    project.write("target/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55")
    before = read_tree(project.path)
    cloned = project.sh(f"{where}; echo new | tee private >file", "--overlay", "--share", "acl")
    assert cloned.stdout.startswith(f"{project.path}\n") and "overlayfs" not in cloned.stdout
    assert read_tree(project.path) == before
    assert changes(project, "--all") == {"file": "modified", "private": "modified"}
    project.sv("apply", check=True)
    assert read_tree(project.path) == {**before, "file": (0o100644, b"new\n"), "private": (0o100600, b"new\n")}


def test_a_view_apart_can_be_shared_by_acl_as_on_macos_and_the_project_is_out_of_reach(project):
    project.write("file", "old\n")
    before = read_tree(project.path)
    ran = project.sh(
        f"pwd; mkdir d; echo new | tee d/added >file; cat {project / 'file'}", "--view", "apart", "--share", "acl"
    )
    assert "/views/" in ran.stdout and "old" not in ran.stdout and read_tree(project.path) == before
    project.sv("apply", check=True)
    assert read_tree(project.path) == {
        **before,
        "file": (0o100644, b"new\n"),
        "d": (0o40755, None),
        "d/added": (0o100644, b"new\n"),
    }


def test_discard_leaves_the_project_as_it_was(project, view):
    project.write("file", "old\n")
    before = read_tree(project.path)
    assert project.sh("rm file", *view, check=True).stderr == ""
    project.sv("discard", "--yes", check=True)
    told = project.sv("shell", *view, "--", "sh", "-c", "rm file; echo x >new", check=True).stderr
    assert "`apply` or `discard`" in told and latest(project)["state"] == "pending"
    assert "has not touched the project" in project.sv("undo", "--yes", latest(project)["id"]).stderr
    assert "--yes" in project.sv("discard").stderr
    assert changes(project) == {"file": "deleted", "new": "added"}
    project.sv("discard", "--yes", check=True)
    assert "no changes are pending" in project.sv("apply").stderr
    assert read_tree(project.path) == before and project.json("snapshots") == []


def test_apply_refuses_to_overwrite_what_the_caller_changed_meanwhile(project, view):
    for name in ("both", "gone", "mine", "theirs", "folder/old"):
        project.write(name, "old\n")
    script = "echo agent | tee both theirs >new; rm -r gone folder; echo ready; read _"
    with project.session(script, *view) as running:
        running.stdout.readline()
        assert changes(project)["theirs"] == "modified" and "still running" in project.sv("apply", running.id).stderr
        outside(project, "echo caller | tee both gone mine new >folder/added")
        running.communicate("\n")
    refused = project.sv("apply")
    assert refused.returncode == 1 and "both (changed since)" in refused.stdout
    assert {(project / name).read_text() for name in ("both", "gone", "mine", "new", "folder/added")} == {"caller\n"}
    assert (project / "theirs").read_text() == "agent\n" and not (project / "folder/old").exists()
    project.sv("apply", "--force", "--yes", check=True)
    assert (project / "both").read_text() == "agent\n" and (project / "mine").read_text() == "caller\n"
    assert "has been applied" in project.sv("apply", check=True).stdout


def test_apply_holds_back_what_could_run_code_until_it_is_asked_for(project, view):
    config = (project / ".git/config").read_text()
    plant = "git config core.fsmonitor evil; echo x | tee .envrc .git/commondir >plain; mkdir in; ln -s ../x in/.vscode"
    project.sh(f"git init -q nested; {plant}", *view, check=True)
    held = project.sv("apply", check=True).stdout.split("Held back")[1]
    for name in (".envrc", "nested/.git", "in/.vscode") + (".git/commondir",) * (not MACOS):
        assert name in held and not os.path.lexists(project / name)
    assert (project / ".git/config").read_text() == config and (project / "plain").exists()
    assert "--yes" in project.sv("apply", "--flagged").stderr
    project.sv("apply", "--flagged", "--yes", "--", ".envrc", check=True)
    assert (project / ".envrc").exists() and not (project / ".git/commondir").exists()


@every_view
def test_hidden_files_stay_hidden_and_are_not_deleted_by_apply(project, view):
    project.write(".env", "KEY=secret\n")
    project.write("plain", "visible\n")
    project.write("sub/named", "secret\n")
    policy = project.user.write(
        project.user.folder() / "policy.json", f'{{"files": {{"hide": [".env", "{project / "sub/named"}"]}}}}'
    )
    script = 'cd "$SANDVAULT_PROJECT"; cat .env sub/named plain; touch new'
    assert project.sh(script, "--policy", policy, *view).stdout == "visible\n"
    assert changes(project) == {"new": "added"}
    assert project.sh("cat named", "-C", "sub", *view).stdout == "secret\n"


def test_what_a_snapshot_leaves_out_is_still_carried_by_apply(project, view):
    project.write(".gitignore", "node_modules\n")
    project.sh("true", "--snapshot", check=True)
    project.sv("snapshots", "--max-file", "1K", check=True)
    for name in ("node_modules/same", "node_modules/edited", "node_modules/gone", "large"):
        project.write(name, "x" * (2000 if name == "large" else 2))
    project.sh("mv large moved; cd node_modules; echo new | tee edited >added; rm gone", *view, check=True)
    asked = project.sv("apply")
    assert asked.returncode == 125 and "set aside large" in asked.stdout
    for _ in range(2):
        project.sv("apply", "--yes", project.json("snapshots")[-2]["id"], check=True)
    contents = {path: entry[1] for path, entry in read_tree(project / "node_modules").items()}
    assert contents == {".": None, "same": b"xx", "edited": b"new\n", "added": b"new\n"}
    assert (project / "moved").stat().st_size == 2000 and not (project / "large").exists()


@every_view
def test_two_agents_work_at_once_and_both_commits_arrive(project, view):
    outside(project, f"echo old >file; git add -A; {GIT} commit -qm first")
    work = f"git switch -qc $0; echo $0 >$0; git add $0; {GIT} commit -qm $0; echo ready; read _; ls"
    with (
        project.session(work.replace("$0", "one"), *view) as one,
        project.session(work.replace("$0", "two"), *view) as two,
    ):
        assert one.stdout.readline() == two.stdout.readline() == "ready\n"
        assert [agent.communicate("\n")[0] for agent in (one, two)] == ["file\none\n", "file\ntwo\n"]
    project.sv("apply", one.id, check=True)
    assert "To keep .git/ whole" in project.sv("apply", two.id).stdout
    assert (project / "one").exists() and (project / "two").exists()
    assert outside(project, "git fsck 2>&1; git log -1 --format=%s; git log -1 --format=%s two --") == "one\ntwo\n"


def test_the_work_of_a_session_whose_command_line_was_killed_can_still_be_applied(project, view):
    with project.session("echo work >new; echo ready; read _", *view) as running:
        running.stdout.readline()
    assert latest(project)["state"] == "interrupted"
    project.sv("apply", check=True)
    assert (project / "new").read_text() == "work\n"


def test_a_hard_link_to_outside_is_not_written_through(project, alice, view):
    stored = alice.write(alice.folder() / "index.js", "published\n")
    outside(project, f"ln {stored} index.js")
    project.sh("echo patched >index.js", *view, check=True)
    project.sv("apply", check=True)
    assert ((project / "index.js").read_text(), stored.read_text()) == ("patched\n", "published\n")


@needs_namespaces("overlayfs")
def test_overlayfs_copies_nothing_of_another_users_with_roots_rights(project):
    project.write("own", "x")
    (project / "roots").write_text("secret")
    (project / "roots").chmod(0o4700)
    moved = project.python("import os; os.rename('own', 'a'); os.rename('roots', 'b')", "--overlay")
    assert moved.returncode == 1 and changes(project) == {"own": "deleted", "a": "added"}


def test_where_overlayfs_cannot_be_mounted_the_session_gets_a_clone(alice):
    project = alice.project(git=False)
    subprocess.run(["mount", "-t", "ramfs", "ramfs", project.path], check=True)
    try:
        os.chown(project.path, alice.uid, alice.gid)
        assert "leave --view out" in project.sh("true", "--view", "overlayfs").stderr
        project.sh("echo x >new", "--overlay", check=True)
        assert [row["state"] for row in project.json("snapshots")] == ["pending"] and not (project / "new").exists()
        project.sv("apply", check=True)
        assert (project / "new").exists()
    finally:
        subprocess.run(["umount", "--lazy", project.path], check=True)


def test_options_that_would_let_an_overlay_session_write_the_project_are_refused(project):
    project.write("sub/file", "old")
    for options in (["--write", "sub"], ["--read-only"], ["--view", "other"]):
        assert project.sh("echo new >sub/file", "--overlay", *options).returncode == 125
    assert project.user.sv("run", "--overlay", "--", "true").returncode == 125
    assert (project / "sub/file").read_text() == "old" and project.json("snapshots") == []


def test_removing_a_project_takes_its_snapshots_but_never_pending_work(project):
    project.sh("touch new", "--overlay", check=True)
    folder = history_folder(project)
    assert "apply or discard" in project.sv("project", "remove", "--yes").stderr
    project.sv("apply", check=True)
    project.sv("project", "remove", "--yes", check=True)
    assert (project / "new").exists() and not folder.exists()


@needs_namespaces("overlayfs")
def test_root_follows_no_link_that_stands_where_a_layer_should_be(alice):
    state, roots = alice.folder(), alice.folder()
    project = with_state(alice.project(), state)
    for name in ("upper", "work/work"):
        (roots / name).mkdir(parents=True)
    (roots / "work/work/precious").touch()
    before = read_tree(roots)
    # The command line is stopped at each fchmod, and makes two between making the layers and sending them.
    stops = ["strace", "-o", "/dev/null", "-e", "trace=fchmod", "-e", "inject=fchmod:signal=STOP"]
    command = ["sandvault", "run", "--view", "overlayfs", "--", "true"]
    with project.user.popen(*stops, *command, cwd=project.path, env={"ASAN_OPTIONS": "detect_leaks=0"}) as run:

        def swap_and_go_on():
            for upper in state.glob("sandvault/views/*/upper"):
                for layer in [] if upper.is_symlink() else [upper, upper.with_name("work")]:
                    layer.rename(f"{layer}.away")
                    layer.symlink_to(roots / layer.name)
                    os.lchown(layer, alice.uid, alice.gid)
            os.killpg(run.pid, signal.SIGCONT)
            return run.poll() is not None

        def has_started():
            return any(each[1] == run.pid and each[3].startswith("sandvault ") for each in processes())

        wait_for(has_started, "strace's own start, which a signal would upset")
        wait_for(swap_and_go_on)
        assert read_tree(roots) == before
        assert run.returncode == 125 and "overlayfs cannot be mounted" in run.stderr.read()


def test_a_harmless_git_setting_is_applied_like_any_other_change(project):
    project.sh("git remote add origin https://example.com/x.git", "--overlay", check=True)
    assert "Held back" not in project.sv("apply", check=True).stdout
    assert outside(project, "git remote") == "origin\n" and latest(project)["kind"] == "apply"


def test_overlay_works_in_a_project_that_was_once_shared_by_acl(project):
    project.write("src/file", "old\n")
    project.sh("echo acl >src/theirs", "--share", "acl", check=True)
    project.sh("set -e; echo new >>src/file; echo new >>src/theirs; touch src/added", "--overlay", check=True)
    assert changes(project) == {"src/file": "modified", "src/theirs": "modified", "src/added": "added"}
    project.sv("apply", check=True)
    assert (project / "src/file").read_text() == "old\nnew\n"
