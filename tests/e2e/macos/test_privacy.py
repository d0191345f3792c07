"""Projects in places that macOS keeps a daemon out of. tests/macos_sim/privacy.c plays those rules."""

import contextlib
import subprocess
from pathlib import Path

import pytest
from harness import MACOS, ON_A_MAC, Project, temporary_file

pytestmark = pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")
needs_mounts = pytest.mark.skipif(ON_A_MAC, reason="needs root to mount a volume")
GIT = "git -c user.name=a -c user.email=a@example.com"


def repository(user, path):
    project = Project(user, user.mkdir(path))
    project.write("file", "old\n")
    project.write(".env", "KEY=secret\n")
    project.call("sh", "-ec", f"git init -qb main; git add file; {GIT} commit -qm first", check=True)
    return project


@contextlib.contextmanager
def volume(name, option):
    path = Path("/run", name)
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"mode=755,{option}", "none", path], check=True)
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def assert_refused_with_advice(project, what):
    refused = project.run("true")
    assert refused.returncode == 125
    assert f"macOS guards {what}" in refused.stderr
    assert "--overlay, or --clone" in refused.stderr


def test_an_overlay_goes_through_its_whole_life_in_documents(alice):
    project = repository(alice, "Documents/whole life")
    project.path.parent.chmod(0o700)
    before = project.path.parent.stat().st_ctime_ns
    assert_refused_with_advice(project, "~/Documents")
    edited = project.sh(f"cat .env; echo new >file; {GIT} commit -qam second", "--overlay", check=True)
    assert edited.stdout == ""
    project.sv("why", "file", check=True)
    assert "+new" in project.sv("diff", check=True).stdout
    project.sv("apply", check=True)
    assert project.call("git", "log", "--format=%s").stdout == "second\nfirst\n"
    project.sv("undo", "--yes", check=True)
    assert (project / "file").read_text() == "old\n"
    assert project.sh(f"rm file; cat {project / 'file'}", "--overlay").returncode == 1
    project.sv("discard", "--yes", check=True)
    assert_refused_with_advice(project, "~/Documents")
    project.sv("project", "remove", "--yes", check=True)
    assert (project / "file").read_text() == "old\n"
    assert project.path.parent.stat().st_ctime_ns == before


@pytest.mark.parametrize(
    ("folder", "option"),
    [("Desktop", "--snapshot"), ("Downloads", "--ephemeral"), ("Library/Mobile Documents/com~apple~CloudDocs", "-q")],
)
def test_an_overlay_works_from_a_subfolder_in_the_other_guarded_places(alice, folder, option):
    project = repository(alice, f"{folder}/overlaid")
    project.sh("git log >made", "--overlay", option, cwd=alice.mkdir(project / "sub"), check=True)
    project.sv("apply", check=True)
    assert "first" in (project / "sub/made").read_text()


def test_an_overlay_does_not_open_a_guarded_folder_to_other_shares(alice):
    project, other = repository(alice, "Documents/sharing"), alice.mkdir("Documents/other")
    assert "privacy" in project.sh("true", "--overlay", "--read", other).stderr


@pytest.mark.skipif(ON_A_MAC, reason="there the tests' home lies in yours, which is closed too")
def test_of_the_folders_above_a_view_only_the_home_cannot_be_listed(project):
    """Bun 1.3 bears one closed folder there, and not two."""
    script = (
        "import os, pathlib\nfor up in pathlib.Path.cwd().parents:\n try: os.listdir(up)\n except OSError: print(up)"
    )
    project.user.home.chmod(0o750)
    try:
        assert project.python(script, "--overlay", check=True).stdout == f"{project.user.home}\n"
    finally:
        project.user.home.chmod(0o755)


def test_a_clone_works_there_and_its_commits_come_back(alice):
    project = repository(alice, "Documents/cloned")
    project.sh(f"echo new >file; {GIT} commit -qam second", "--clone", ".", check=True)
    project.call("git", "fetch", "-q", "sandvault", check=True)
    assert project.call("git", "show", "sandvault/main:file").stdout == "new\n"


@needs_mounts
@pytest.mark.parametrize(("kind", "option"), [("removable", "nodiratime"), ("network", "sync")])
def test_a_project_on_another_volume_is_refused_but_for_an_overlay(alice, kind, option):
    with volume(kind, option) as path:
        project = repository(alice, path / "app")
        assert_refused_with_advice(project, f"{kind} volumes")
        project.sh("echo new >file", "--overlay", check=True)
        project.sv("apply", check=True)
        assert (project / "file").read_text() == "new\n"
        project.sv("project", "remove", "--yes", check=True)


@needs_mounts
def test_a_share_on_the_volume_that_the_administrator_chose_is_not_refused(alice, common):
    settings = Path("/etc/sandvault/helper.conf")
    with volume("chosen", "nodiratime") as path:
        asking = ["why", "--read", alice.mkdir(path / "data"), path / "data"]
        assert "removable volumes" in common.sv(*asking).stderr
        with temporary_file(settings, f"{settings.read_text()}volume = {path}\n"):
            common.sv(*asking, check=True)
