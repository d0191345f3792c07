"""A repository comes back from a remote host as it does from an overlay."""

from hosts import RemoteProject
from trees import GIT, outside


def test_commits_and_worktrees_come_back_from_a_host_and_nothing_else_does(rack):
    project = RemoteProject(rack[1])
    outside(project, f"echo .wt >.gitignore; git add .; {GIT} commit -qm one")
    work = f"git worktree add -q .wt/a; cd .wt/a; touch two; git add two; {GIT} commit -qm two"
    project.sh(f"echo planted >.git/description; {work}", check=True)
    assert "+planted" in project.sv("diff", "--all", check=True).stdout
    project.sv("apply", "--flagged", "--force", "--yes", check=True)
    assert not (project / ".git/description").exists()
    assert outside(project, "cd .wt/a; git status --short; git log --format=%s; git fsck 2>&1") == "two\none\n"
    assert (project / ".git/worktrees/a/gitdir").read_text() == f"{project.path}/.wt/a/.git\n"
