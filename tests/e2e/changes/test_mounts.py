"""Apply leaves alone what the view never showed, and undo does not take a mount for files that came or went."""

import contextlib
import os
import socket
import subprocess

import pytest
from harness import MACOS, needs_namespaces
from trees import TMPFS_TAKES_IDMAP, latest, outside, read_tree


@contextlib.contextmanager
def mounted(point, *source):
    subprocess.run(["mount", *source, point], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", point], check=True)


def store_with(user, *names):
    folder = user.folder("store")
    for name in names:
        user.write(folder / name, "precious\n")
    return folder


def empty_file_system(user):
    """A project gets overlayfs only if all that is mounted in it can be idmapped."""
    if not TMPFS_TAKES_IDMAP:
        return "--bind", store_with(user)
    return "-t", "tmpfs", "-o", f"uid={user.uid},gid={user.gid}", "tmpfs"


@pytest.mark.parametrize("view", ["apart"] if MACOS else ["overlayfs", "clone"])
def test_apply_deletes_nothing_that_is_mounted_nor_a_socket(project, alice, view):
    outside(project, "mkdir -p bound deep/memory plain; touch single plain/file")
    store = store_with(alice, "a", "sub/b", "single")
    with (
        mounted(project / "bound", "--bind", store),
        mounted(project / "single", "--bind", store / "single"),
        mounted(project / "deep/memory", *empty_file_system(alice)),
        socket.socket(socket.AF_UNIX) as server,
    ):
        server.bind(str(project / "server.sock"))
        os.chown(project / "server.sock", alice.uid, alice.gid)
        project.write("deep/memory/c", "precious\n")
        before = read_tree(project.path)
        # Before Landlock ABI 9 the socket is covered by a mount, and cannot be removed.
        script = "git clean -fdq; grep -qs server.sock /proc/self/mountinfo || rm -f server.sock"
        project.sh(script, "--view", view, check=True)
        if view == "overlayfs":
            assert {row["path"] for row in project.json("diff")} - {"server.sock"} == {"plain/file"}
        told = project.sv("apply", check=True).stdout
        assert "Left alone:\n  bound/ (a mount" in told
        assert before.keys() - read_tree(project.path).keys() == {"plain", "plain/file"}
        assert latest(project)["kind"] == "apply"
        project.sv("apply", "--force", "--yes", project.json("snapshots")[1]["id"], check=True)
        assert before.keys() - read_tree(project.path).keys() == {"plain", "plain/file"}


@needs_namespaces("overlayfs")
def test_apply_writes_in_a_mount_that_the_view_did_not_show_only_by_force(project, alice):
    outside(project, "mkdir data")
    store = store_with(alice, "same-name", "other")
    with mounted(project / "data", "--bind", store):
        shown = project.sh("ls data; rm -r data; mkdir data; echo agent >data/same-name", "--view", "overlayfs")
        assert shown.stdout == ""
        refused = project.sv("apply")
        assert refused.returncode == 1
        assert "data/same-name (in a mount, which the session did not see)" in refused.stdout
        assert (store / "same-name").read_text() == "precious\n"
        project.sv("apply", "--force", "--yes", check=True)
        assert (store / "same-name").read_text() == "agent\n"
        assert (store / "other").exists()


def test_undo_leaves_a_mount_that_came_or_went_and_restores_in_one_that_stayed(project, alice):
    outside(project, "mkdir came went stayed later; echo covered | tee came/under later/file")
    stores = {name: store_with(alice, "file") for name in ("came", "went", "stayed", "later")}
    with contextlib.ExitStack() as mounts, contextlib.ExitStack() as leaving:
        mounts.enter_context(mounted(project / "stayed", "--bind", stores["stayed"]))
        leaving.enter_context(mounted(project / "went", "--bind", stores["went"]))
        script = "rm stayed/file; echo precious >later/file; echo ready; read _"
        with project.session(script, "--snapshot") as session:
            session.stdout.readline()
            leaving.close()
            mounts.enter_context(mounted(project / "came", "--bind", stores["came"]))
            session.communicate("\n")
        mounts.enter_context(mounted(project / "later", "--bind", stores["later"]))
        told = project.sv("undo", "--yes", "--force")
        assert "came/ (a mount came or went here)" in told.stdout
        assert "later/file (a mount has come or gone here since)" in told.stdout
        assert os.listdir(project / "went") == []
        for store in stores.values():
            assert read_tree(store).keys() == {".", "file"}
            assert (store / "file").read_text() == "precious\n"


@pytest.mark.parametrize("view", ["apart"] if MACOS else ["overlayfs", "clone"])
def test_apply_of_a_deleted_folder_leaves_what_the_session_could_not_see_in_it(project, view):
    for name in "hidden/.env", "hidden/plain", "others/plain", "remade/plain":
        project.write(name, "old\n")
    (project / "others/roots").write_text("root's")
    (project / "others/roots").chmod(0o600)
    (project / "others/closed").mkdir(mode=0o700)
    policy = project.user.write(project.user.folder() / "policy.json", '{"files": {"hide": ["hidden/.env"]}}')
    script = 'cd "$SANDVAULT_PROJECT"; rm -rf hidden others remade 2>&-; mkdir remade; echo ready; read _'
    with project.session(script, "--view", view, "--policy", policy) as session:
        session.stdout.readline()
        project.write("remade/meanwhile", "mine\n")
        session.communicate("\n")
    project.sv("apply", check=True)
    assert os.listdir(project / "hidden") == [".env"]
    assert sorted(os.listdir(project / "others")) == ["closed", "roots"]
    assert os.listdir(project / "remade") == ["meanwhile"]


def test_a_mount_and_another_users_folder_go_back_with_the_folder_that_the_session_moved(project, alice):
    outside(project, "mkdir -p app/data volumes; touch app/file")
    (project / "volumes/closed").mkdir(mode=0o700)
    subprocess.run(["mount", "--bind", store_with(alice, "mounted"), project / "app/data"], check=True)
    try:
        project.sh("mv app web; mv volumes moved", "--snapshot", check=True)
        assert "move     web/ back to app/" in project.sv("undo", "--yes", check=True).stdout
        assert sorted(os.listdir(project.path)) == [".git", "app", "volumes"]
        assert os.listdir(project / "app/data") == ["mounted"]
    finally:
        for point in project.path.glob("*/data"):
            subprocess.run(["umount", "--lazy", point], check=False)
