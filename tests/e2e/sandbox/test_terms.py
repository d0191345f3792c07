"""A start asks the service what sharing and view it can have, and prepares for those."""

import contextlib
import os
import re
import struct
import subprocess

import pytest
import wire
from harness import MACOS, needs_namespaces, temporary_file
from trees import changes, read_tree, with_state

needs_idmap = needs_namespaces("idmapped mounts")
NAMES = {number: name for name, number in wire.TYPES.items() if name.startswith("REQUEST_")}


@contextlib.contextmanager
def no_idmap(folder):
    """A folder cannot be idmapped while it holds a ramfs, but still takes ACLs."""
    inner = folder / "ramfs"
    inner.mkdir()
    subprocess.run(["mount", "-t", "ramfs", "none", inner], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", inner], check=True)
        inner.rmdir()


def with_acls(folder):
    return [path for path in [folder, *folder.rglob("*")] if any("acl" in name for name in os.listxattr(path))]


@pytest.fixture
def views(alice):
    """The folder of views, in a state folder that no other test has used."""
    return alice.folder("state") / "sandvault/views"


@pytest.fixture
def project(project, views):
    """Has a plain file, and one whose change a summary would flag."""
    project.write("file", "old\n")
    project.write("Makefile", "all:\n")
    return with_state(project, views.parents[1])


@needs_idmap
def test_the_fallback_to_acls_is_no_change_in_the_snapshot(project):
    with no_idmap(project.path):
        result = project.sv("shell", "-v", "--", "cat", "file", check=True)
        assert changes(project) == {}
    assert "shared by ACL" in result.stderr
    assert "changed no files" in result.stderr
    assert project / "file" in with_acls(project.path)


@needs_idmap
def test_after_the_fallback_one_snapshot_has_the_sessions_own_change(project):
    with no_idmap(project.path):
        project.sh("echo new >file", "--snapshot", check=True)
        assert changes(project) == {"file": "modified"}
    assert len(project.json("snapshots")) == 1


@needs_idmap
@pytest.mark.parametrize("options", [[], ["--ephemeral"]], ids=["lasting", "ephemeral"])
def test_with_no_snapshot_the_fallback_flags_only_what_the_session_changed(project, options):
    project.write(".envrc", "")
    with no_idmap(project.path):
        result = project.sv("shell", "-v", "--no-snapshot", *options, "--", "sh", "-c", "echo x >.envrc", check=True)
    assert "shared by ACL" in result.stderr
    assert re.findall(r"(\S+) has changed", result.stderr) == [".envrc"]
    assert project.json("snapshots") == []


@needs_idmap
@pytest.mark.parametrize("snapshot", ["--snapshot", "--no-snapshot"])
def test_share_idmap_never_falls_back(project, snapshot):
    with no_idmap(project.path):
        result = project.sh("echo ran", "--share", "idmap", snapshot)
    assert (result.returncode, result.stdout) == (125, "")
    assert f"cannot make an idmapped mount of {project.path}" in result.stderr
    assert with_acls(project.path) == []
    assert project.json("snapshots") == []


WAYS_TO_ACLS = {
    "asked": ["--share", "acl"],
    "fallback": [],
    "snapshot": ["--snapshot"],
    "overlay": ["--overlay"],
    "ephemeral": ["--ephemeral"],
}


@pytest.mark.parametrize("way", WAYS_TO_ACLS)
@pytest.mark.parametrize("refuser", ["root", "supervisor"])
def test_a_refused_session_sets_no_acl(project, common, alice, way, refuser):
    extra = alice.folder()
    options = ["--write", extra, *WAYS_TO_ACLS[way]]
    with contextlib.ExitStack() as stack:
        if not MACOS:
            stack.enter_context(no_idmap(extra))
        if refuser == "root":
            stack.enter_context(common.session())
            stack.enter_context(temporary_file("/etc/sandvault/helper.conf", "max_sessions = 1\nmax_projects = 900\n"))
        else:
            options += ["--memory", "1K"]
        result = project.sh("echo ran", *options)
    assert (result.returncode, result.stdout) == (125, "")
    assert ("max_sessions" if refuser == "root" else "too small") in result.stderr
    assert with_acls(project.path) == []
    assert with_acls(extra) == []


@pytest.mark.parametrize("view", [["--overlay"], ["--view", "clone"], ["--view", "apart"]], ids=lambda view: view[-1])
def test_the_trial_view_has_gone_when_the_command_runs(project, views, view):
    with project.session("read _", *view) as session:
        assert os.listdir(views) == [session.id]
        session.communicate("\n")
    assert os.listdir(views) == []


def test_a_refused_session_leaves_no_view(project, views):
    assert "too small" in project.sh("true", "--overlay", "--memory", "1K").stderr
    assert os.listdir(views) == []


@needs_idmap
@pytest.mark.parametrize("where", ["project", "other share"])
def test_a_clone_stands_in_for_overlayfs_unless_that_was_asked_for(project, alice, views, where):
    extra = alice.folder()
    before = read_tree(project.path)
    script = "echo new >file; stat -f -c %T ."
    with no_idmap(project.path if where == "project" else extra):
        refused = project.sh(script, "--write", extra, "--view", "overlayfs")
        assert refused.returncode == 125
        assert "overlayfs cannot be mounted here; leave --view out" in refused.stderr
        assert os.listdir(views) == []
        file_system = project.sh(script, "--write", extra, "--overlay", check=True).stdout.strip()
    assert file_system != "overlayfs"
    assert os.listdir(views) == []
    assert changes(project) == {"file": "modified"}
    assert read_tree(project.path) == before


def requests_of(project, *options):
    """The type of each message that the CLI sends for a session, on any socket."""
    project.run("true", options=options, check=True)  # the first also makes the account
    trace = project.user.folder() / "trace"
    strace = ["strace", "-o", trace, "-xx", "-e", "trace=sendmsg"]
    project.call(*strace, "sandvault", "run", *options, "true", env={"ASAN_OPTIONS": "detect_leaks=0"}, check=True)
    starts = re.findall(r'msg_iov=\[\{iov_base="([^"]*)"', trace.read_text())
    types = [struct.unpack_from(">IH", bytes.fromhex(start.replace("\\x", "")))[1] for start in starts]
    return [NAMES.get(number, number) for number in types]


@needs_idmap
@pytest.mark.parametrize("options", [[], ["--read-only"], ["--ephemeral"]], ids=["plain", "read-only", "ephemeral"])
def test_a_session_with_nothing_to_prepare_sends_one_request(project, options):
    assert requests_of(project, *options) == ["REQUEST_SESSION_TERMS"]


def test_a_session_that_shares_by_acl_asks_once_and_starts_once(project):
    assert requests_of(project, "--share", "acl") == ["REQUEST_SESSION_TERMS", "REQUEST_SESSION_START"]
