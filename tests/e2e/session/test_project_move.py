"""A project whose folder moves keeps its account, snapshots, pending changes and trust."""

import pytest
from harness import SHARINGS, Project
from trees import GIT


def renamed(project, folder=None):
    folder = folder or project.path.parent
    return Project(project.user, project.path.rename(folder / f"{project.path.name}-moved"))


def accounts(user):
    return {row["path"]: row["account"] for row in user.json("project", "list")}


@pytest.mark.parametrize("share", SHARINGS)
@pytest.mark.parametrize("git", [True, False])
def test_a_session_notices_a_rename_from_any_folder_of_the_project(alice, share, git):
    project = alice.project(git)
    project.sh("echo kept >~/note; mkdir sub", "--share", share, check=True)
    account = project.info()["account"]
    moved = renamed(project, alice.folder())
    result = moved.sh("cat ~/note; touch ../new", "--share", share, cwd=moved / "sub")
    assert (result.returncode, result.stdout) == (0, "kept\n")
    assert f"has moved from {project.path}" in result.stderr
    assert moved.sh("true").stderr == ""
    assert accounts(alice)[str(moved.path)] == account
    assert str(project.path) not in accounts(alice)
    assert str(project.path) in moved.sv("audit", "log", "--event", "project.moved").stdout
    moved.sv("project", "remove", "--yes", check=True)
    assert account not in moved.call("getfacl", "-R", ".").stdout
    assert (moved / "new").stat().st_uid == alice.uid


def test_undo_and_apply_notice_it_too_and_again_when_it_moves_back(project):
    project.write("file", "old\n")
    project.sh("echo new >file", "--snapshot", check=True)
    done = project.json("snapshots")[0]["id"]
    project.sh("echo pending >other", "--overlay", check=True)
    moved = renamed(project)
    moved.sv("apply", "--yes", check=True)
    assert (moved / "other").read_text() == "pending\n"
    moved.path.rename(project.path)
    project.sv("undo", "--yes", done, check=True)
    assert (project / "file").read_text() == "old\n"


def test_the_agents_hooks_and_settings_follow(project):
    project.sh("git config alias.greet '!echo hello'", check=True)
    assert renamed(project).sh(f"{GIT} greet").stdout == "hello\n"


@pytest.mark.parametrize(
    ("read", "elsewhere", "trusted"), [("", True, True), ("../x", False, True), ("../x", True, False)]
)
def test_trust_follows_unless_a_path_would_lead_elsewhere(project, read, elsewhere, trusted):
    project.write(".sandvault.json", f'{{"env": {{"set": {{"MARK": "1"}}}}, "files": {{"read": ["{read or "."}"]}}}}')
    project.sv("policy", "trust", "--yes", check=True)
    assert project.sh("echo $MARK").stdout == "1\n"
    moved = renamed(project, project.user.folder() if elsewhere else None)
    assert moved.sh("echo $MARK").stdout == ("1\n" if trusted else "\n")


def test_a_copy_is_another_project_until_you_say_that_it_has_moved(project, alice):
    project.sh("echo kept >~/note; touch new", "--snapshot", check=True)
    copy = Project(alice, alice.folder() / "copy")
    alice.call("cp", "-a", project.path, copy.path, check=True)
    assert copy.sh("cat ~/note").stdout == ""
    assert "that is a project already" in alice.sv("project", "move", project.path, copy.path).stderr
    copy.sv("project", "remove", "--yes", check=True)
    alice.sv("project", "move", project.path, copy.path, check=True)
    assert copy.sh("cat ~/note").stdout == "kept\n"
    copy.sv("undo", "--yes", check=True)
    assert not (copy / "new").exists()


def test_the_command_renames_the_folder_too_but_changes_nothing_if_it_is_refused(project, alice, bob):
    target = alice.folder() / "app"
    with project.session("read _", "--snapshot"):
        before = accounts(alice)
        assert "a session still runs" in alice.sv("project", "move", project.path, target).stderr
    assert alice.sv("project", "move", project.path, bob.folder()).returncode == 125
    assert "you have no project" in bob.sv("project", "move", project.path, bob.folder()).stderr
    assert accounts(alice) == before
    assert len(project.json("snapshots")) == 1
    alice.sv("project", "move", project.path, target, check=True)
    assert (target / ".git").is_dir()
    assert accounts(alice)[str(target)] == before[str(project.path)]


def test_a_new_folder_at_the_old_path_does_not_keep_the_project_from_following(project):
    project.sh("echo kept >~/note", check=True)
    moved = renamed(project)
    project.user.mkdir(project.path)
    assert moved.sh("cat ~/note").stdout == "kept\n"
    assert project.sh("cat ~/note").stdout == ""
