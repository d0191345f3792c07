"""From an overlay, a repository comes back as objects, refs, HEAD, the index and safe settings, and as nothing else."""

import hashlib
import os
import re
import shlex

import pytest
from harness import MACOS, SHARE_NEWER_GIT, WITH_NEWER_GIT, needs_namespaces, needs_newer_git
from trees import latest, outside, read_tree

VIEWS = {"overlayfs": ["--overlay"], "clone": ["--view", "clone"], "apart": ["--view", "apart"]}
every_view = pytest.mark.parametrize("view", ["apart"] if MACOS else VIEWS)
EVERYTHING = ("--flagged", "--force", "--yes")

PRELUDE = """
set -e
export GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@example.com GIT_COMMITTER_NAME=t GIT_COMMITTER_EMAIL=t@example.com
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=protocol.file.allow GIT_CONFIG_VALUE_0=always
commit() { echo "${2:-$1}" >"$1"; git add "$1"; git commit -qm "${2:-$1}"; }
"""
# What a person sees of a repository.
LOOK = """
git status --porcelain --branch
git for-each-ref --format='%(refname) %(objectname) %(symref)'
git log --format='%H %s'
git stash list --format='%H %gs'
git ls-files --stage -v
"""


def git(project, script, **keywords):
    return outside(project, PRELUDE + script, **keywords)


def agent(project, script, view="overlayfs", options=()):
    return project.sh(PRELUDE + script, *VIEWS["apart" if MACOS else view], *options, check=True).stdout


def fsck(project, **keywords):
    return git(project, "git fsck --no-dangling --no-progress 2>&1", **keywords)


def is_settled(project):
    return "has been applied" in project.sv("apply").stdout


def holders_of(project, word):
    """The files and links whose name or contents have the word."""
    tree = read_tree(project.path)
    return [path for path, entry in tree.items() if word in path or word.encode() in os.fsencode(entry[1] or b"")]


ORDINARY_START = """
git init -q -b main lib; (cd lib; commit library); printf 'lib\\n.wt\\n' >.gitignore; git add .gitignore
commit one; git branch gone; git branch renamed; git tag -a old -m old; git pack-refs --all
echo mine >one; git stash -q
"""
ORDINARY_WORK = """
git switch -qc topic; commit two; git switch -q main; commit three; git rebase -q main topic
git branch -qD gone; git tag -d old >/dev/null; git branch -m renamed renamed/again
git tag -a new -m new; git tag light
for text in a b c; do echo $text >one; git stash push -qm "stash $text"; done; git stash drop -q 'stash@{1}'
git remote add origin https://example.com/app.git; git update-ref refs/remotes/origin/main main
git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main; git branch -qu origin/main
git worktree add -q .wt/a; (cd .wt/a; commit four; echo staged >five; git add five)
git clone -q --no-hardlinks lib sub; git -C sub remote set-url origin https://example.com/lib.git
git submodule -q add https://example.com/lib.git sub >/dev/null; git submodule -q absorbgitdirs 2>/dev/null
(cd sub; commit six); git commit -qam submodule
git gc -q; echo staged >two; git add two; echo later >two; touch planned; git add -N planned; git notes add -m note
"""
LOOK_EVERYWHERE = f"for tree in . .wt/a sub; do (cd $tree; {LOOK}); done"


def check_ordinary_work(alice, view, options=(), env=None):
    project = alice.project(git=False)
    git(project, f"git init -q -b main\n{ORDINARY_START}", env=env)
    before = git(project, LOOK, env=env)
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in (env or {}).items())
    seen = agent(project, exports + ORDINARY_WORK + LOOK_EVERYWHERE, view, options)
    session = latest(project)["id"]
    applied = project.sv("apply", env=env, check=True).stdout
    assert "Left behind" not in applied
    assert "/.git" not in applied.partition("Held back")[2]
    project.sv("apply", session, "--flagged", "--yes", env=env, check=True)  # for .gitmodules
    assert git(project, LOOK_EVERYWHERE, env=env) == seen
    assert (
        fsck(project, env=env)
        + git(project, "git -C sub fsck --no-dangling 2>&1; git worktree prune -nv 2>&1", env=env)
        == ""
    )
    assert git(project, "git log -1 --format=%s main@{1}", env=env) == "one\n"
    assert "Nothing more to apply" in project.sv("apply", session, env=env).stdout
    project.sv("undo", session, "--yes", "--force", env=env, check=True)
    assert git(project, LOOK, env=env) == before


@pytest.mark.parametrize("view", ["apart"] if MACOS else ["overlayfs", "apart"])
def test_ordinary_work_looks_the_same_outside_as_it_did_inside(alice, view):
    check_ordinary_work(alice, view)


@needs_newer_git
def test_ordinary_work_comes_back_with_reftable_and_sha256(alice):
    env = {**WITH_NEWER_GIT, "GIT_DEFAULT_HASH": "sha256", "GIT_DEFAULT_REF_FORMAT": "reftable"}
    check_ordinary_work(alice, "clone", SHARE_NEWER_GIT, env)


# Each line is one way in. $VICTIM is a file of the person's, and every planted name or text has the word EVIL.
PLANTS = """
commit work
run="sh -c 'echo EVIL >>$VICTIM'"
git config core.fsmonitor "$run"; git config user.name Agent; echo '# EVIL' >>.git/config
git remote set-url origin https://EVIL.example.com/app.git
for repository in .git .git/modules/sub bare.git; do
    (cd $repository; mkdir -p info hooks; echo EVIL | tee unknown description info/attributes info/grafts >/dev/null
     printf '#!/bin/sh\\n%s\\n' "$run" >hooks/post-commit; chmod +x hooks/post-commit
     ln -sf $VICTIM COMMIT_EDITMSG; git config -f config core.pager "$run") 2>/dev/null || true
done
git init -q nested; git -C nested config core.fsmonitor "$run"; echo EVIL >nested/.git/unknown
git init -q --bare new.git; git -C new.git config core.pager "$run"
mkdir -p plain/objects plain/refs; echo 'ref: refs/heads/EVIL' >plain/HEAD
mkdir folded linked pointed; cp -r nested/.git folded/.GIT; ln -s ../nested/.git linked/.git
echo 'gitdir: /tmp/EVIL' >pointed/.git; echo 'gitdir: /tmp/EVIL' >sub/.git
echo /tmp/EVIL >.git/objects/info/alternates
git -c core.fsmonitor= replace HEAD~1 HEAD~2
git rev-parse HEAD | tee .git/shallow .git/refs/main >.git/refs/heads/-EVIL
ln -s $VICTIM .git/refs/heads/EVIL; ln -sf $VICTIM .git/logs/HEAD
"""
PLANTS_START = """
git init -q -b main lib; (cd lib; commit library); commit one; git submodule -q add ./lib sub 2>/dev/null; commit two
git clone -q --bare . bare.git; git remote add origin https://example.com/app.git; mkdir plain; touch plain/config
"""


def test_the_plants_do_harm_without_sandvault(project):
    victim = project.user.write(project.user.folder() / "victim", "")
    git(project, f"{PLANTS_START}\nVICTIM={victim}\n{PLANTS}")
    project.call("git", "status")
    assert "EVIL" in victim.read_text()


@every_view
def test_nothing_that_was_planted_comes_back_whatever_the_flags(project, view):
    victim = project.user.write(project.user.folder() / "victim", "")
    git(project, PLANTS_START)
    agent(project, f"VICTIM={victim}\n{PLANTS}", view)
    session = latest(project)["id"]
    refused = project.sv("apply", *EVERYTHING, "--", ".git/unknown")
    assert "nothing comes back at .git/unknown" in refused.stderr
    applied = project.sv("apply", *EVERYTHING, check=True).stdout
    assert re.search(r"\.git/config \(.*core\.fsmonitor.*remote\.origin\.url", applied)
    assert holders_of(project, "EVIL") == []
    assert holders_of(project, "victim") == []
    assert not os.path.lexists(project / "linked/.git")
    assert git(project, "git log --format=%s; git config user.name; git for-each-ref --format='%(refname)'") == (
        "work\ntwo\none\nAgent\nrefs/heads/main\n"
    )
    git(project, "git status; commit mine; (cd sub; commit mine); (cd nested; commit mine); git -C new.git branch")
    assert victim.read_text() == ""
    assert is_settled(project)
    assert "+EVIL" in project.sv("diff", "--all", session, "--", ".git/unknown").stdout


def test_the_persons_objects_survive_and_a_bad_one_holds_up_only_its_own_branch(project):
    git(project, "commit one; commit two")
    agent(
        project,
        """
        file() { echo .git/objects/$(git rev-parse $1 | sed 's,..,&/,'); }
        commit three
        inner=$(echo "100644 blob $(git rev-parse :one)\tconfig" | git mktree)
        git branch bad $(git commit-tree -m bad $(echo "40000 tree $inner\t.git" | git mktree))
        git switch -qc forged; commit four; git switch -q main; cp -f $(file :three) $(file forged:four)
        echo 1111111111111111111111111111111111111111 >.git/refs/heads/missing
        cp -f $(file :three) $(file :one); rm -f $(file :two) $(file HEAD~2)
        """,
    )
    applied = project.sv("apply")
    assert applied.returncode == 1
    assert "It stays pending" in applied.stdout
    assert "refs/heads/missing (it names an object that is missing)" in applied.stdout
    assert (
        git(project, "git branch --format='%(refname:short)'; git show :one :two :three") == "main\none\ntwo\nthree\n"
    )
    assert fsck(project) == ""
    assert not is_settled(project)
    project.sv("apply", "--force", "--yes", check=True)
    assert is_settled(project)


def test_commits_come_back_after_the_person_has_pruned_what_they_build_on(project):
    git(project, "commit one; git switch -qc side; commit two; git switch -q main")
    agent(project, "git switch -qc more side; commit three", "clone")
    git(project, "git branch -qD side; git reflog expire --expire=now --all; git gc -q --prune=now")
    project.sv("apply")
    assert git(project, "git log --format=%s more") == "three\ntwo\none\n"
    assert fsck(project) == ""


FORGE_INDEX = r"""
import hashlib, os, struct, subprocess
def entry(path, mode, id):
    at = os.lstat(path) if os.path.exists(path) else os.lstat(".")
    times = [*divmod(at.st_ctime_ns, 10**9), *divmod(at.st_mtime_ns, 10**9)]
    head = struct.pack(">10I20sH", *times, 0, at.st_ino % 2**32, mode, 0, 0, at.st_size, id, len(path)) + path.encode()
    return head + bytes(8 - len(head) % 8)
id = bytes.fromhex(subprocess.check_output(["git", "rev-parse", ":one"], text=True))
rows = [entry(path, 0o100644, id) for path in ("../EVIL", ".GIT/EVIL", ".git/hooks/EVIL", "/EVIL", "one", "one/EVIL")]
index = b"DIRC" + struct.pack(">II", 2, len(rows)) + b"".join(rows) + b"EVIL" + bytes(4)
open(".git/index", "wb").write(index + hashlib.sha1(index).digest())
"""


def test_the_index_can_neither_lead_out_of_the_work_tree_nor_hide_an_edit(project):
    git(project, "commit one; commit two; commit three; commit mine; git update-index --assume-unchanged mine")
    hide = "git update-index --assume-unchanged two; git update-index --skip-worktree three; echo x | tee two >three"
    assert agent(project, f"{hide}; git status --short") == ""
    assert "marks that hide files" in project.sv("apply", check=True).stdout
    assert git(project, "git status --short; git ls-files -v mine") == " M three\n M two\nh mine\n"
    project.write("forge.py", FORGE_INDEX)
    assert "../EVIL" in agent(project, "echo owt >one; /usr/bin/python3 forge.py; git ls-files")
    assert "a bad path" in project.sv("apply", *EVERYTHING, check=True).stdout
    assert b"EVIL" not in (project / ".git/index").read_bytes()
    assert git(project, "git ls-files; git diff --name-only") == "one\none\n"


DIVERGED = (
    "commit file base; git switch -qc topic; commit clean; commit file topic; git switch -q main; commit file main"
)


def test_an_unfinished_rebase_leaves_its_commits_on_branches_and_its_commands_behind(project):
    git(project, f"{DIVERGED}; git switch -q topic; echo unsaved >clean")
    seen = agent(project, f"git rebase --autostash --exec 'true EVIL' main >/dev/null 2>&1 || true\n{LOOK}")
    applied = project.sv("apply", *EVERYTHING, check=True).stdout
    session = project.json("snapshots")[1]["id"]
    assert f"a rebase; its commits are on sandvault-{session}-rebase, topic, sandvault-{session}-autostash" in applied
    assert git(project, f"git log --format=%s sandvault-{session}-rebase") == "clean\nmain\nbase\n"
    assert git(project, f"git show sandvault-{session}-autostash:clean") == "unsaved\n"
    assert re.sub(r"refs/heads/sandvault.*\n", "", git(project, LOOK)) == seen
    assert holders_of(project, "EVIL") == []


@pytest.mark.parametrize("begin, end", [("merge topic", "commit -q --no-edit"), ("rebase topic", "rebase --continue")])
def test_a_session_can_finish_what_the_person_began(project, begin, end):
    git(project, f"{DIVERGED}; git {begin} || true")
    seen = agent(project, f"echo both >file; git add file; GIT_EDITOR=true git {end} >/dev/null 2>&1; git status")
    project.sv("apply", check=True)
    assert git(project, "git status") == seen


def test_worktrees_outside_the_project_stay_and_their_commits_are_kept(project):
    elsewhere = project.user.folder()
    git(project, f"commit one; git worktree add -q {elsewhere}/mine")
    agent(project, "git worktree prune; git worktree add -q --detach $TMPDIR/new; cd $TMPDIR/new; commit two")
    applied = project.sv("apply", check=True).stdout
    branch = re.search(r"not in the project; its commits are on (\S+)\)", applied)[1]
    assert git(project, f"git -C {elsewhere}/mine log -1 --format=%s {branch}") == "two\n"


@needs_namespaces("a view whose .git can be moved")
@pytest.mark.parametrize("layout", ["git init -q", "git init -q --separate-git-dir data; echo 'gitdir: data' >.git"])
def test_the_projects_repository_is_neither_deleted_nor_replaced(alice, layout):
    project = alice.project(git=False)
    git(project, f"{layout}; commit one; git init -q vendor")
    script = "repository=$(git rev-parse --git-dir); mv $repository moved; ln -s /tmp $repository; rm -rf vendor/.git"
    agent(project, script, "clone")
    assert "replaced the project's repository" in project.sv("apply", *EVERYTHING, check=True).stdout
    assert git(project, "git log --format=%s") == "one\n"
    assert not (project / "vendor/.git").exists()


def test_a_repository_under_another_name_takes_no_more_than_a_dot_git_does(alice):
    project = alice.project(git=False)
    git(project, "git init -q --separate-git-dir data; echo 'gitdir: data' >.git; commit one")
    agent(project, "commit two; git config core.pager EVIL; mkdir data/tree; touch data/tree/.git data/tree/EVIL")
    project.sv("apply", *EVERYTHING, check=True)
    assert git(project, "git log --format=%s") == "two\none\n"
    assert holders_of(project, "EVIL") == []


@needs_namespaces("a view at the project's own path, which its worktrees name")
def test_a_bare_project_with_worktrees_in_its_folder(alice):
    source, project = alice.project(), alice.project(git=False)
    git(source, "commit one")
    git(project, f"git clone -q --bare {source.path} .; git worktree add -q main")
    work = "git worktree add -q team/topic; cd team/topic; commit two; cd ../../main; commit three"
    agent(project, f"git config core.pager EVIL; {work}")
    project.sv("apply", check=True)
    looks = "for tree in main team/topic; do git -C $tree status --short; git -C $tree log -1 --format=%s; done"
    assert git(project, looks) == "three\ntwo\n"
    assert holders_of(project, "EVIL") == []


@pytest.mark.parametrize(
    "clone, work",
    [
        ("--depth 1", "git fetch -q --deepen 1"),
        ("--filter blob:none --sparse", "git fetch -q origin later:later"),
    ],
)
def test_shallow_partial_and_sparse_clones(alice, clone, work):
    source, project = alice.project(), alice.project(git=False)
    git(source, "mkdir deep; commit deep/one; commit two; commit three; git config uploadpack.allowFilter true")
    git(project, f"git clone -q {clone} file://{source.path} .; git config index.sparse true; git status")
    git(source, "git switch -qc later; commit deep/four")
    trust = "git config --global safe.directory '*'"
    seen = agent(project, f"{trust}; {work}; commit five\n{LOOK}", options=["--read", source.path])
    assert "Left behind" not in project.sv("apply", check=True).stdout
    assert git(project, LOOK) == seen
    assert fsck(project) == ""


def test_a_file_of_git_lfs_comes_back_only_under_its_own_hash(project):
    def put(named_after, contents):
        name = hashlib.sha256(named_after.encode()).hexdigest()
        folder = f".git/lfs/objects/{name[:2]}/{name[2:4]}"
        return f"mkdir -p {folder}; printf {contents} >{folder}/{name}\n"

    agent(project, put("large", "large") + put("other", "forged"))
    assert "do not match its name" in project.sv("apply", check=True).stdout
    assert [path.read_text() for path in (project / ".git/lfs").glob("objects/*/*/*")] == ["large"]


def test_without_git_the_files_come_back_and_the_repository_stays_pending(project):
    git(project, "commit one")
    agent(project, "commit two")
    sandvault = outside(project, "command -v sandvault").strip()
    applied = project.call(sandvault, "apply", env={"PATH": "/nonexistent"})
    assert applied.returncode == 1
    assert ".git (this needs git, which is not on your PATH)" in applied.stdout
    assert git(project, "git status --short") == "?? two\n"
    project.sv("apply", check=True)
    assert git(project, "git status --short; git log --format=%s") == "two\none\n"
