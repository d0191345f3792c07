"""A repository comes back from a remote host as it does from an overlay."""

from hosts import RemoteProject
from trees import GIT, outside


def test_commits_and_worktrees_come_back_from_a_host_and_nothing_else_does(rack):
    project = RemoteProject(rack[1])
    outside(project, f"echo .wt >.gitignore; git add .; {GIT} commit -qm one")
    work = f"git worktree add -q .wt/a; cd .wt/a; touch two; git add two; {GIT} commit -qm two"
    project.sh(f"echo planted >.git/description; {work}", check=True)
    assert "+planted" in project.sv("diff", "--all", check=True).stdout
    flags = {change["path"]: change["flags"] for change in project.json("diff")}
    assert flags[".wt/a/.git"] == []
    project.sv("apply", "--flagged", "--force", "--yes", check=True)
    assert not (project / ".git/description").exists()
    assert outside(project, "cd .wt/a; git status --short; git log --format=%s; git fsck 2>&1") == "two\none\n"
    assert (project / ".git/worktrees/a/gitdir").read_text() == f"{project.path}/.wt/a/.git\n"


def test_commits_from_a_host_get_a_branch_if_you_have_committed_and_packed_meanwhile(rack):
    project = RemoteProject(rack[1])
    commit = f"touch $n; git add $n; {GIT} commit -qm $n; git gc -q"
    outside(project, f"n=one; {commit}")
    project.sh(f"n=far; {commit}", check=True)
    outside(project, f"n=mine; {commit}")
    subjects = "git for-each-ref --format='%(subject)' refs/heads; git fsck --no-dangling 2>&1"
    assert project.sv("apply").returncode == 1
    assert outside(project, subjects) == "mine\nfar\n"
    project.sv("undo", "--yes", check=True)
    assert outside(project, subjects) == "mine\n"
