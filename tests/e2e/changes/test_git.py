import contextlib
import re
import shlex
from pathlib import Path

import pytest
from harness import MACOS, PATIENCE, SHARINGS, User, needs_namespaces, wait_for
from trees import outside

COMMIT = "echo $RANDOM$$ >>file && git add file && git commit -qm change"


@pytest.fixture(scope="module")
def grace(root):
    user = User.create("grace")
    user.write(
        ".gitconfig",
        '\ufeff[User]\r\n\tname = "Grace \\"G\\" Hopper" ; her name\r\n\temail = grace@example.org\r\n'
        "[core]\nexcludesFile = ~/ignores\n[commit]\n\tgpgsign = false\n[alias]\nst = status --porcelain\n"
        '[http]\nextraHeader = Authorization: Bearer sesame\n[protocol "file"]\nallow = always\n'
        '[includeIf "gitdir:~/work/"]\npath = work.gitconfig\n',
    )
    user.write("work.gitconfig", "[user]\nemail = grace@work.example\n")
    user.write("ignores", "*.swp\n")
    return user


def inside(project, script, *options, **keywords):
    return project.run("sh", "-ec", script, options=options, check=True, **keywords)


@pytest.fixture
def repository(grace):
    project = grace.project(git=False)
    outside(project, f"git init -q -b main && {COMMIT}")
    return project


@pytest.fixture
def library(grace):
    project = grace.project()
    outside(project, COMMIT)
    return project


@pytest.mark.parametrize("share", SHARINGS)
def test_a_commit_has_the_callers_name_and_ignores_but_no_credential(repository, share):
    result = inside(repository, f"touch a.swp; {COMMIT}; git st; git config --list", "--share", share)
    assert "a.swp" not in result.stdout and "sesame" not in result.stdout and result.stderr == ""
    assert outside(repository, "git log -1 --format='%an <%ae>'") == 'Grace "G" Hopper <grace@example.org>\n'


def test_adding_everything_passes_over_hidden_files(repository):
    for name in ".env", "a [1] *.pem", "plain":
        repository.write(name, "text")
    repository.write(".sandvault.json", '{"files": {"hide": ["*.pem"]}}')
    assert inside(repository, "git add -A; git status --porcelain").stdout == "A  .sandvault.json\nA  plain\n"


def test_a_work_identity_and_a_repositorys_own_win_as_they_do_outside(grace):
    project = grace.project()
    project.path = project.path.rename(grace.mkdir("work") / "app")
    assert inside(project, "git config user.email").stdout == "grace@work.example\n"
    outside(project, "git config user.email own@example.org")
    assert inside(project, "git config user.email").stdout == "own@example.org\n"


@pytest.mark.parametrize("share", SHARINGS)
def test_gits_own_writes_work_and_leave_a_clean_status(repository, share):
    outside(repository, "git branch old; mkdir .vscode; echo {} >.vscode/tasks.json; git add .; git commit -qm tasks")
    result = inside(
        repository,
        'git init -q --bare "$SANDVAULT_SHARED/r.git"; git remote add origin "$SANDVAULT_SHARED/r.git"; '
        "git push -qu origin main; git switch -q old; test ! -e .vscode; git switch -q main; "
        "git worktree add -q tree old; sleep 0.1; git -C tree sparse-checkout set a; git worktree remove tree; "
        "git gc -q; git status --porcelain",
        "--share",
        share,
    )
    assert (result.stdout, result.stderr) == ("", "")
    assert outside(repository, "git status --porcelain; git rev-parse --abbrev-ref @{u}") == "origin/main\n"


def test_a_submodule_can_be_added_and_belongs_to_its_superproject(repository, library):
    outside(repository, f"git submodule -q add {library.path} vendor/hooks")
    inside(repository, COMMIT, cwd=repository / "vendor/hooks")
    assert repository.json("project", "info", cwd=repository / "vendor/hooks")["path"] == str(repository.path)
    added = inside(repository, "git -c protocol.file.allow=always submodule -q add $PWD/vendor/hooks config; sleep 0.1")
    assert "set aside" not in added.stderr and ".gitmodules has changed" in added.stderr
    count = "git -C config log --oneline | wc -l"
    assert outside(repository, count) == "2\n"


@pytest.mark.parametrize(
    "layout",
    [
        "git init -q main; cd main; {commit}; git worktree add -q ../tree",
        "git clone -q --bare {library} main; git -C main worktree add -q ../tree",
        "git clone -q --bare {library} .bare; echo 'gitdir: ./.bare' >.git; git worktree add -q tree",
        "git init -q --separate-git-dir store tree",
        "git init -q tree; mv tree/.git store; ln -s ../store tree/.git",
    ],
)
def test_commits_work_and_are_guarded_where_git_is_not_a_plain_folder(grace, library, layout):
    top = grace.project(git=False)
    outside(top, layout.format(commit=COMMIT, library=library.path))
    plant = "git config core.fsmonitor 'touch ran'; (rm .git && echo 'gitdir: /tmp' >.git) 2>/dev/null || true"
    inside(top, f"{COMMIT}; git commit -q --amend -m inside; {plant}", cwd=top / "tree")
    assert outside(top, "git status --porcelain -uno; git log -1 --format=%s", cwd=top / "tree") == "inside\n"
    assert not (top / "tree/ran").exists()


def test_a_worktree_shares_its_main_repositorys_project_only_if_that_points_back(grace, repository):
    tree, impostor = grace.folder(), grace.folder()
    outside(repository, f"git worktree add -q {tree}")
    ask = f"echo $SANDVAULT_PROJECT; ls {repository.path} || true"
    assert inside(repository, ask, cwd=tree).stdout == f"{repository.path}\nfile\n"
    for pointer in ((tree / ".git").read_text(), f"gitdir: {repository / '.git'}\n"):
        grace.write(impostor / ".git", pointer)
        assert inside(repository, f"{ask} ; ls {repository / '.git'} || true", cwd=impostor).stdout == f"{impostor}\n"


def test_the_callers_worktrees_elsewhere_survive_pruning(grace, repository):
    early, gone = grace.folder(), grace.folder()
    outside(repository, f"git worktree add -q {early}; git worktree add -q {gone}; rm -r {gone}")
    result = inside(
        repository, f"git worktree prune; git -c gc.worktreePruneExpire=now gc -q; ls -A {early} 2>&1 || true"
    )
    assert (MACOS or result.stdout == ".git\n") and result.stderr == ""
    assert not (repository / ".git/worktrees" / gone.name).exists()
    outside(repository, COMMIT, cwd=early)


@needs_namespaces("a cover that is added in mid-session")
def test_a_worktree_added_in_mid_session_survives_pruning(grace, repository):
    late = grace.folder()
    script = f"read _; while test -w .git/worktrees/{late.name}; do sleep 0.02; done; git worktree prune"
    with repository.session(script) as session:
        outside(repository, f"git worktree add -q {late}")
        session.communicate("\n")
    outside(repository, COMMIT, cwd=late)


# The guard acts while the script runs, so each plant arrives by one rename, as the last step.
HOOK = "printf '#!/bin/sh\\ntouch {mark}\\n' >draft; chmod +x draft; mv draft $hook"
OWN_CONFIG = (
    "mkdir own; cp -r .git/objects .git/refs .git/HEAD own; git config -f own/config core.fsmonitor 'touch {mark}'"
)
COPY_CONFIG = "cp .git/config c; git config -f c core.fsmonitor 'touch {mark}'"
PLANTS = {
    "fsmonitor": "git config core.fsmonitor 'touch {mark}'",
    "on its section's line": "printf '[CORE] FsMonitor = touch\\\\\\r\\n {mark}' >>.git/config",
    "include": "printf '[core]\\nfsmonitor = touch {mark}\\n' >more; git config include.path ../more",
    "hooks path": f"mkdir h; hook=h/pre-commit; {HOOK}; git config core.hooksPath h",
    "commondir": f"{OWN_CONFIG}; git config -f own/config core.repositoryformatversion 0; echo ../own >.git/commondir",
    "config as a link": f"{COPY_CONFIG}; ln -s ../c link; mv link .git/config",
    "config.worktree": "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor 'touch {mark}'",
    "closed folder": "git config core.fsmonitor 'touch {mark}'; chmod 555 .git",
    "submodule hook": f"hook=.git/modules/sub/hooks/pre-commit; {HOOK}",
    "submodule config": "git -C sub config core.fsmonitor 'touch {mark}'",
    "hooks as a link": f"mkdir h; hook=h/pre-commit; {HOOK}; cd .git/modules/sub; mv hooks h; ln -s ../../../h hooks",
}


@pytest.fixture(scope="module")
def planted(grace):
    """A project, and a function that makes it afresh: one account serves every plant."""
    project, pristine = grace.project(git=False), grace.folder()
    outside(project, f"git init -q; {COMMIT}; git submodule -q add $PWD sub; git commit -qm sub; cp -a . {pristine}")
    return project, lambda: outside(project, f"chmod u+w .git; find . -mindepth 1 -delete; cp -a {pristine}/. .")


@pytest.mark.parametrize("plant", PLANTS)
def test_the_callers_git_does_not_run_what_was_planted(grace, planted, plant):
    project, renew = planted
    mark = grace.folder() / "ran"
    script = PLANTS[plant].replace("{mark}", str(mark))
    work = "chmod u+w .git; git status; git commit --allow-empty -m a; git -C sub commit --allow-empty -m a"
    renew()
    if MACOS and plant in ("commondir", "closed folder"):
        assert "not permitted" in project.sh(script).stderr
    else:
        assert "set aside" in inside(project, script).stderr
    outside(project, work)
    assert not mark.exists()
    renew()
    outside(project, script)
    outside(project, work)
    assert mark.exists()


def test_the_persons_hooks_cannot_be_changed_and_git_cannot_be_renamed(repository):
    repository.write(".git/hooks/pre-commit", "#!/bin/sh\necho checked\n", 0o755)
    assert inside(repository, COMMIT).stderr == "checked\n"
    repository.sh("touch .git/hooks/post-commit; rm .git/hooks/pre-commit")
    assert (repository / ".git/hooks/pre-commit").exists()
    assert not (repository / ".git/hooks/post-commit").exists()
    for script in "mv .git/hooks .git/h", "mv .git g":
        assert repository.sh(script).returncode != 0
    inside(repository, "mv .git/description d; mv d .git/description")


def test_a_repository_or_hooks_folder_made_in_the_session_is_guarded_too(grace):
    project = grace.project(git=False)
    assert inside(project, f"git init -q; {COMMIT}; sleep 0.1").stderr == ""
    outside(project, "rm -r .git")
    inside(project, "git init -q; touch .git/hooks/pre-commit")
    assert not (project / ".git/hooks/pre-commit").exists()


def test_a_key_is_set_aside_while_the_session_runs_and_the_notice_restores_it(repository):
    outside(repository, "git config core.editor vim; echo '# mine' >>.git/config")
    script = 'git config core.editor "e\'vil"; git config user.name Kept; echo done; read _'
    with repository.session(script) as session:
        assert session.stdout.readline() == "done\n"
        notice = session.stderr.readline()
        wait_for(lambda: outside(repository, "git config core.editor; git config user.name") == "vim\nKept\n")
    assert "# mine" in (repository / ".git/config").read_text()
    repository.call(*shlex.split(re.search("ended: (.*)", notice)[1]), check=True)
    assert outside(repository, "git config core.editor") == "e'vil\n"


def is_watching(pid, path):
    with contextlib.suppress(OSError):
        return any(f" ino:{path.stat().st_ino:x} " in fd.read_text() for fd in Path(f"/proc/{pid}/fdinfo").iterdir())


def test_the_guard_hears_of_writes_in_place_and_by_another_name_once_it_only_watches(repository):
    plant = "printf '[core]\\npager = less\\n' >>$name; while grep -q pager .git/config; do sleep 0.01; done; echo gone"
    with repository.session(
        f"ln .git/config alias; for name in alias .git/config; do read _; {plant}; done"
    ) as session:
        wait_for(lambda: is_watching(session.pid, repository / ".git/config"))
        assert session.communicate("\n\n", PATIENCE)[0] == "gone\ngone\n"


@needs_namespaces("inotify")
def test_the_guard_and_the_covers_share_one_of_the_users_inotify_instances(grace, repository):
    grace.write(repository / ".env", "KEY=1")
    with repository.session("read _") as session:
        wait_for(lambda: is_watching(session.pid, repository / ".git/config"))
        assert sum("inotify" in str(fd.readlink()) for fd in Path(f"/proc/{session.pid}/fd").iterdir()) == 1
        session.communicate("\n", PATIENCE)


def test_the_guard_follows_no_link_out_of_the_project(grace, repository):
    other = grace.folder()
    kept = grace.write(other / "x/hooks/pre-commit", "mine")
    grace.write(other / "x/HEAD", "")
    inside(repository, f"ln -s {other} .git/modules")
    assert kept.read_text() == "mine" and not (repository / ".git/modules").is_symlink()


@pytest.mark.parametrize("shared", ["another tree", "a bare repository", "only .git"])
def test_a_repository_that_is_shared_for_writing_is_guarded_like_the_projects(grace, repository, shared):
    other = grace.folder()
    outside(repository, f"git clone -q . {other}/tree; git clone -q --bare . {other}/bare")
    git, options = {
        "another tree": (other / "tree/.git", ["--write", other / "tree"]),
        "a bare repository": (other / "bare", ["--write", other / "bare"]),
        "only .git": (repository / ".git", ["--read-only", "--write", ".git"]),
    }[shared]
    script = f"export GIT_DIR={git}; git branch new; git config core.pager evil; touch {git}/hooks/pre-push || :"
    assert "set aside the setting core.pager" in inside(repository, script, *options).stderr
    assert not (git / "hooks/pre-push").exists()
    assert (git / "refs/heads/new").exists() and "evil" not in (git / "config").read_text()


@pytest.mark.parametrize("ending", ["sleep 0.2; {plant}; read _", "{plant}"])
def test_the_guard_does_not_wait_for_a_reader_of_the_output(repository, ending):
    plant = "echo '[core]pager=evil' >>.git/config"
    # More than one pipe holds, and a limit on the output makes sandvault copy it.
    with repository.session(
        f"read _; printf %100000s; {ending.format(plant=plant)}", "--output-limit", "1G"
    ) as session:
        print(file=session.stdin, flush=True)
        wait_for(lambda: list((repository / ".git").glob("set-aside-*")), "the guard's work")
        assert len(session.communicate("\n", PATIENCE)[0]) == 100000
