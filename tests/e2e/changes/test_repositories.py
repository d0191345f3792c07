"""A repository with its worktrees is one unit in undo and apply."""

import re

import pytest
from harness import MACOS, SHARE_NEWER_GIT, SHARINGS, WITH_NEWER_GIT, needs_newer_git
from trees import latest, outside, read_tree

VIEW = ["--view", "apart"] if MACOS else ["--overlay"]
# `commit NAME` commits a new file of that name, with that subject.
PRELUDE = """set -e
export GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@example.com GIT_COMMITTER_NAME=t GIT_COMMITTER_EMAIL=t@example.com
commit() { echo $1 >$1; git add $1; git commit -qm $1; }
"""
FORMATS = ["files", pytest.param("reftable", marks=needs_newer_git)]


class Repository:
    """A project, and the two who work in it: `you` outside, and `agent` in a session."""

    def __init__(self, user, storage="files", init=True):
        self.project = user.project(git=False)
        self.env = WITH_NEWER_GIT if storage == "reftable" else {}
        # With ACLs, the folders that a session makes belong to the account.
        self.settings = user.write(user.folder() / "gitconfig", "[safe]\ndirectory = *\n")
        self.prelude = PRELUDE + f"export GIT_DEFAULT_REF_FORMAT={storage}\n"
        if init:
            self.you("git init -q -b main --template=; commit first")

    def you(self, script):
        return outside(self.project, self.prelude + script, env={**self.env, "GIT_CONFIG_GLOBAL": str(self.settings)})

    def agent(self, script, *options):
        newer_git = SHARE_NEWER_GIT if self.env else []
        self.project.sh(self.prelude + script, *(options or ["--snapshot"]), *newer_git, env=self.env, check=True)
        return latest(self.project)["id"]

    def sv(self, *arguments, status=0):
        result = self.project.sv(arguments[0], "--yes", *arguments[1:], env=self.env)
        assert result.returncode == status, result
        return result.stdout

    def branches(self, folder="."):
        """The subject of each branch's last commit."""
        lines = self.you(f"git -C {folder} for-each-ref --format='%(refname:short) %(subject)' refs/heads")
        return dict(line.split(" ", 1) for line in lines.splitlines())

    def status(self, folder="."):
        """Fails unless git finds the repository sound."""
        return self.you(f"cd {folder}; git fsck --full --no-dangling >&2; git status --porcelain --branch").splitlines()


@pytest.fixture
def repository(alice):
    return Repository(alice)


@pytest.mark.parametrize("sharing", SHARINGS)
def test_a_repository_that_the_session_made_stays_once_you_have_used_it(alice, sharing):
    repository = Repository(alice, init=False)
    make = "git init -q -b main; commit agent"
    repository.agent(make, "--snapshot", "--share", sharing)
    repository.sv("undo")
    assert list(repository.project.path.iterdir()) == [], "the control: unused, it goes"
    repository.agent(make, "--snapshot", "--share", sharing)
    repository.you("git checkout -qb mine; commit mine; git gc -q")
    for options in ([], ["--force"], ["--", ".git/HEAD"]):
        assert ".git/ (a repository that has been used since" in repository.sv("undo", *options, status=1)
    repository.sv("undo", "--", ".git/config")
    assert repository.branches() == {"main": "agent", "mine": "mine"}
    assert repository.status() == ["## mine", " D agent"]


@pytest.mark.parametrize("storage", FORMATS)
def test_undo_merges_ref_by_ref_however_git_has_packed_the_repository(alice, storage):
    repository = Repository(alice, storage)
    repository.you("""git update-index --split-index; git checkout -qb old; commit old; git checkout -q main
        echo staged >staged; git add staged""")
    repository.agent("""git commit -qm agent; git branch -qD old; git tag agent; git checkout -qb old/feature
        commit feature; git config pull.rebase true; git config user.name agent; git gc -q""")
    repository.you("""git branch mine $(git commit-tree -p main~ -m mine main~^{tree}); git config color.ui never
        git reflog expire --expire=now --all; git gc -q --prune=now; git multi-pack-index write
        git commit-graph write --reachable --split; git status""")
    plan = repository.sv("undo", "--dry-run")
    assert re.search(r"drops 2 commits from .git/:\n  \w{12} feature\n  \w{12} agent\n", plan)
    # Asking computes the plan twice, and it must come out the same.
    with repository.project.terminal("sandvault", "undo", env=repository.env) as terminal:
        terminal.expect(r"\[y/N\]")
        terminal.send("y\n")
        assert terminal.wait() == 0, terminal.text
    assert repository.branches() == {"main": "first", "mine": "mine", "old": "old"}
    assert repository.status() == ["## main", "A  staged"]
    assert repository.you("git tag; git config --local --get-regexp 'pull|user|color'") == "color.ui never\n"
    assert "Nothing" in repository.sv("undo")


def test_your_commits_on_top_keep_their_branch_and_with_force_get_another(repository):
    session = repository.agent("commit agent; git branch spare")
    repository.you("commit mine; git pack-refs --all")
    assert "(the branch main changed since)" in repository.sv("undo", status=1)
    assert repository.branches() == {"main": "mine"}
    assert repository.status() == ["## main", " D agent"]
    assert f"the branch sandvault/{session} keeps your commits from main" in repository.sv("undo", "--force")
    assert repository.branches() == {"main": "first", f"sandvault/{session}": "mine"}
    assert repository.status() == ["## main", "A  mine"]


def test_a_branch_that_you_deleted_as_merged_gets_its_commits_back(repository):
    repository.you("git checkout -qb mine; commit mine; git checkout -q main")
    session = repository.agent("git merge -q mine")
    repository.you("git branch -qd mine")
    repository.sv("undo")
    assert repository.branches() == {"main": "first", f"sandvault/{session}": "mine"}


TWO_STASHES = "for name in one two; do echo $name >first; git stash -qm $name; done"


def stashes(repository):
    return repository.you("git stash list --format=%gs").split()[2::3]


@pytest.mark.parametrize("storage", FORMATS)
def test_stashes_are_merged_one_by_one(alice, storage):
    repository = Repository(alice, storage)
    repository.you("stash() { echo $1 >first; git stash -qm $1; }; stash one; stash two")
    repository.agent("git stash drop -q 1; echo agent >first; git stash -qm agent")
    repository.you("echo three >first; git stash -qm three")
    repository.sv("undo")
    assert stashes(repository) == ["three", "two", "one"]
    assert repository.you("git stash pop -q 2; cat first") == "one\n"


@pytest.mark.parametrize("storage", FORMATS)
@pytest.mark.parametrize(("agent_prunes", "you_prune"), [("git gc -q --prune=now", ""), ("", "git gc -q --prune=now")])
def test_undo_gives_back_an_older_stash_that_was_dropped_and_pruned(alice, storage, agent_prunes, you_prune):
    repository = Repository(alice, storage)
    repository.you(TWO_STASHES)
    repository.agent(f"git stash drop -q 1; {agent_prunes}")
    repository.you(f"commit mine; {you_prune}")
    repository.sv("undo")
    assert stashes(repository) == ["two", "one"]
    assert repository.you("git stash pop -q 1; cat first") == "one\n"


def test_undo_keeps_a_stash_whose_log_you_had_expired(repository):
    stash = repository.you("echo mine >first; git stash -q; git reflog expire --expire=now --all; git rev-parse stash")
    repository.agent("echo agent >first; git stash -q")
    repository.you("commit mine")
    repository.sv("undo")
    assert repository.you("git rev-parse stash") == stash


@pytest.mark.parametrize("missing", ["idx", "pack"])
def test_apply_finishes_with_all_stashes_though_a_killed_run_left_half_of_a_pack(repository, missing):
    repository.you(TWO_STASHES)
    session = repository.agent("commit agent; echo agent >first; git stash -qm agent", *VIEW)
    repository.sv("apply")
    repository.you("cp -R .git/objects/pack ../pack-$(basename $PWD)")
    repository.sv("undo")
    repository.you(f"rm ../pack-$(basename $PWD)/*.{missing}; mv ../pack-$(basename $PWD)/* .git/objects/pack")
    repository.you("echo three >first; git stash -qm three")
    repository.sv("apply", session)
    assert stashes(repository) == ["three", "agent", "two", "one"]
    assert repository.branches() == {"main": "agent"}
    assert repository.status() == ["## main"]


@pytest.mark.parametrize("storage", FORMATS)
def test_what_the_session_made_beside_a_repository_stays_if_you_have_used_it(alice, storage):
    repository = Repository(alice, storage)
    repository.you("echo '*' >.gitignore")
    repository.agent("""for name in used edited idle; do git worktree add -q wt/$name; git clone -q . clone/$name; done
        git init -q --bare used.git; git init -q --bare idle.git; git push -q ./used.git main; git branch outer""")
    outer = alice.folder()
    repository.you(f"""for kind in wt clone; do (cd $kind/used; commit mine); echo mine >$kind/edited/new; done
        git push -q ./used.git used; git worktree add -q {outer} outer; git gc -q""")
    repository.sv("undo", status=1)
    assert repository.branches() == {"main": "first", "used": "mine", "edited": "first", "outer": "first"}
    for kind in ("wt", "clone"):
        assert repository.status(f"{kind}/used")[1:] == []
        assert repository.status(f"{kind}/edited")[1:] == ["?? new"]
        assert not (repository.project / kind / "idle").exists()
    assert repository.status(outer) == ["## outer"]
    repository.you("git -C clone/used fetch -q origin")
    assert "idle" not in repository.you("git worktree list")
    assert repository.branches("used.git") == {"main": "first", "used": "mine"}
    assert not (repository.project / "idle.git").exists()


def test_a_submodule_that_the_session_added_stays_if_you_have_committed_in_it(repository):
    repository.you("git init -q -b main upstream; cd upstream; commit library")
    add = "git -c protocol.file.allow=always submodule -q add $PWD/upstream libs/a; git commit -qm added"
    before = read_tree(repository.project.path)
    repository.agent(add)
    repository.sv("undo")
    assert read_tree(repository.project.path) == before, "the control: unused, it goes"
    repository.agent(add)
    repository.you("cd libs/a; commit mine")
    assert "libs/a/ (a work tree that has been used since)" in repository.sv("undo", status=1)
    assert repository.branches() == {"main": "first"}
    assert repository.branches("libs/a") == {"main": "mine"}
    assert repository.status("libs/a")[1:] == []


@pytest.mark.parametrize("place", ["shared", "../shared-beside"])
def test_objects_stay_that_a_shared_clone_borrows(repository, place):
    repository.agent("commit agent")
    repository.you(f"git clone -q --shared . {place}")
    repository.sv("undo")
    assert repository.branches() == {"main": "first"}
    assert repository.status(place) == ["## main...origin/main"]


def test_a_worktree_that_the_session_made_outside_the_project_stays_usable(repository, alice):
    outer = alice.folder()
    repository.agent(f"git worktree add -q {outer}/tree", "--snapshot", "--write", outer)
    assert "its worktree is still in use" in repository.sv("undo", status=1)
    assert repository.status(outer / "tree") == ["## tree"]


def test_what_you_have_staged_since_stays_staged(repository):
    session = repository.agent("commit agent", *VIEW)
    repository.you("echo mine >mine; git add mine")
    repository.sv("apply", session)
    assert repository.branches() == {"main": "agent"}
    assert repository.status() == ["## main", "A  mine"]
    repository.you("echo mine >first; git add first")
    repository.sv("undo")
    assert repository.branches() == {"main": "first"}
    assert repository.status() == ["## main", "M  first", "A  mine"]
    repository.you("echo mine >agent; git add agent")
    assert "To keep .git/ whole" in repository.sv("apply", session, status=1), "the control: the same path"
    assert repository.branches() == {"main": "first", f"sandvault/{session}": "agent"}


def test_hooks_and_commands_are_taken_out_of_a_repository_that_stays(alice):
    project = alice.project(git=False)
    # An undo that brings a repository back stands in for a session that the guard did not stop.
    project.write("hook", "#!/bin/sh\ntouch ran\n", 0o755)
    outside(project, PRELUDE + "git init -q -b main --object-format=sha256 new; cd new; commit first")
    outside(project, "cd new; git config alias.st '!touch ran'; mv ../hook .git/hooks/pre-commit")
    with project.session("read _", "--snapshot") as session:
        outside(project, "rm -rf new")
        session.communicate("\n")
    project.sv("undo", "--yes", check=True)
    outside(project, PRELUDE + "cd new; commit mine; rm ran; git st; rm ran; git config color.ui never")
    assert project.sv("undo", "--yes", latest(project)["id"]).returncode == 1
    outside(project, PRELUDE + "cd new; commit again; ! git st; git fsck")
    assert not (project / "new/ran").exists()
    assert outside(project, "git -C new config color.ui") == "never\n"


def test_a_repository_that_you_made_anew_gets_the_old_commits_on_a_branch(repository):
    repository.project.sh("rm -rf .git", "--snapshot")
    session = latest(repository.project)["id"]
    repository.you("git init -q -b main; commit mine")
    repository.sv("undo", status=1)
    assert repository.branches() == {"main": "mine", f"sandvault/{session}": "first"}
    assert repository.status() == ["## main", "?? first"]


def test_the_sessions_unfinished_rebase_and_deleted_objects_are_undone_in_a_used_repository(repository):
    repository.agent("""commit a; git checkout -qb other HEAD~; echo x >a; git add a; git commit -qm other
        git rebase main || rm -f .git/objects/$(git rev-parse main:first | sed "s,..,&/,")""")
    repository.you("git tag mine main~")
    repository.sv("undo")
    assert repository.status() == ["## main"]
    assert not (repository.project / ".git/rebase-merge").exists()


def test_a_part_of_a_repository_stands_for_all_of_it(repository):
    repository.agent("commit agent; git config pull.rebase true")
    repository.sv("undo", "--", ".git/config")
    assert repository.branches() == {"main": "agent"}, "settings stand alone"
    assert "so all of that is taken" in repository.sv("undo", "--", ".git/objects")
    assert repository.branches() == {"main": "first"}
    assert repository.status() == ["## main", "?? agent"]


def test_a_repository_that_git_is_working_in_is_left_until_it_has_finished(repository):
    repository.agent("commit agent; touch .git/HEAD.lock")
    repository.you("touch .git/index.lock")
    assert "If none runs, remove .git/index.lock" in repository.sv("undo", status=1)
    assert repository.branches() == {"main": "agent"}
    repository.you("rm .git/index.lock; git checkout -q agent")
    repository.you("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~")
    assert "finish it first" in repository.sv("undo", "--force", status=1)
    repository.you("git rebase --continue")
    repository.sv("undo")
    assert repository.branches() == {"main": "first"}


def test_without_git_an_unused_repository_is_restored_and_a_used_one_left_whole(repository, alice):
    broken = alice.write(alice.folder() / "git", "#!/bin/sh\necho broken >&2; exit 128\n", 0o755)
    no_git = {"PATH": f"{broken.parent}:/usr/local/bin:/usr/bin:/bin"}
    repository.agent("commit agent")
    assert "Cannot tell which commits" in repository.project.sv("undo", "--yes", env=no_git, check=True).stdout
    repository.agent("commit agent")
    repository.you("git branch mine")
    assert "cannot be merged: git" in repository.project.sv("undo", "--yes", "--force", env=no_git).stdout
    assert repository.branches() == {"main": "agent", "mine": "agent"}
    repository.agent("touch first other; git status")
    repository.you("commit mine")
    assert "git" not in repository.project.sv("undo", "--yes", env=no_git, check=True).stdout.partition("\n")[2]


def test_two_sessions_that_commit_on_one_branch_both_end_on_a_branch(repository):
    one, two = (repository.agent(f"commit {name}", *VIEW) for name in ("one", "two"))
    repository.sv("apply", one)
    assert repository.branches() == {"main": "one"}, "the control: the first needs no other branch"
    for _ in range(2):
        told = repository.sv("apply", two, status=1)
        assert f"the branch sandvault/{two} keeps the session's commits from main" in told
        assert repository.branches() == {"main": "one", f"sandvault/{two}": "two"}
    assert repository.status() == ["## main", "?? two"]
    repository.you(f"rm two; git merge -qm merged sandvault/{two}; git branch -qd sandvault/{two}")
    repository.sv("apply", two)
    assert repository.branches() == {"main": "merged"}


@pytest.mark.parametrize("storage", FORMATS)
def test_commits_on_a_detached_head_get_a_branch(alice, storage):
    repository = Repository(alice, storage)
    session = repository.agent("git checkout -q --detach; commit loose", *VIEW)
    for _ in range(2):
        assert f"sandvault/{session} keeps the session's commits from a detached HEAD" in repository.sv(
            "apply", session
        )
        assert repository.branches() == {"main": "first", f"sandvault/{session}": "loose"}
    assert repository.status() == ["## HEAD (no branch)"]
    repository.sv("undo")
    assert repository.branches() == {"main": "first"}


def test_apply_moves_the_branch_although_you_have_repacked_and_made_another(repository):
    tag = "git tag -am tag v1 $(git commit-tree -m tagged HEAD^{tree})"
    session = repository.agent(f"commit agent; git branch clash/below; {tag}", *VIEW)
    repository.you("git branch clash; git tag v1; git gc -q --prune=now")
    assert "clash/below clashes with another" in repository.sv("apply", session, status=1)
    assert repository.branches() == {"main": "agent", "clash": "first", f"sandvault/{session}": "tagged"}
    assert repository.status() == ["## main"]


@pytest.mark.parametrize("storage", FORMATS)
def test_an_apply_in_parts_is_undone_whole_although_you_packed_between_them(alice, storage):
    repository = Repository(alice, storage)
    repository.agent("commit agent; git branch side", *VIEW)
    repository.sv("apply", "--", "agent")
    repository.you("git pack-refs --all; echo other >agent; git add agent; echo agent >agent")
    repository.sv("apply", status=1)
    assert repository.branches() == {"main": "first", "side": "agent"}
    repository.you("git reset -q; git branch mine; git gc -q --prune=now")
    repository.sv("apply")
    assert repository.branches() == {"main": "agent", "mine": "first", "side": "agent"}
    repository.sv("undo")
    assert repository.branches() == {"main": "first", "mine": "first"}
    assert repository.status() == ["## main"]


def test_broken_refs_are_undone_in_a_used_repository(repository):
    repository.you("git branch old")
    repository.agent("cd .git/refs/heads; : >old; echo junk >new; cp main 'a b'")
    repository.you("commit mine")
    repository.sv("undo")
    assert repository.branches() == {"main": "mine", "old": "first"}
    assert repository.status() == ["## main"]
