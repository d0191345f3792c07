"""Hooks and git settings that apply inside alone. tests/everyday has the real installers."""

import pytest
from harness import SHARINGS, needs_namespaces
from trees import GIT, outside

COMMIT = f"{GIT} commit -q --allow-empty -m change"


def install(name, body):
    """As an installer does: it asks git where the hooks are."""
    path = f'"$(git rev-parse --git-path hooks)/{name}"'
    return f'mkdir -p "$(git rev-parse --git-path hooks)"; printf "#!/bin/sh\\n{body}\\n" >{path}; chmod +x {path}'


@pytest.fixture
def repository(alice):
    project = alice.project(git=False)
    outside(project, f"git init -q -b main; {COMMIT}")
    return project


@pytest.mark.parametrize("share", SHARINGS)
def test_an_installed_hook_runs_in_this_session_and_the_next_and_never_for_you(repository, share):
    first = repository.sh(f"{install('pre-commit', 'echo no; exit 1')}; {COMMIT}", "--share", share)
    assert (first.returncode, first.stderr) == (1, "no\n")
    assert repository.sh(COMMIT, "--share", share).returncode == 1
    assert not (repository / ".git/hooks/pre-commit").exists()
    outside(repository, COMMIT)


def test_the_sessions_hooks_start_from_yours_and_follow_your_changes(repository):
    repository.write(".git/hooks/pre-commit", "#!/bin/sh\necho first\n", 0o755)
    assert repository.sh(f"{install('post-commit', 'echo own')}; {COMMIT}").stderr == "first\nown\n"
    repository.write(".git/hooks/pre-commit", "#!/bin/sh\necho and second\n", 0o755)
    assert repository.sh(COMMIT).stderr == "and second\nown\n"
    (repository / ".git/hooks/pre-commit").unlink()
    assert repository.sh(COMMIT).stderr == "own\n"


def test_a_repository_with_no_folder_of_hooks_gets_them_too(project):
    assert project.sh(f"{install('pre-commit', 'exit 1')}; sleep 0.3; {COMMIT}").returncode == 1
    assert project.sh(COMMIT).returncode == 1
    outside(project, COMMIT)


def test_a_setting_that_is_set_aside_stays_in_force_inside_with_one_notice(repository):
    repository.write("own-hooks/pre-commit", "#!/bin/sh\nexit 1\n", 0o755)
    setting = "git config core.hooksPath own-hooks"
    result = repository.sh(f"for _ in 1 2 3; do {setting}; sleep 0.2; {COMMIT} || echo rejected; done")
    assert result.stdout == "rejected\n" * 3
    assert result.stderr.count("sandvault:") == 1
    later = repository.sh(COMMIT)
    assert (later.returncode, later.stderr) == (1, "")
    assert "own-hooks" not in outside(repository, "git config --list")
    outside(repository, COMMIT)
    repository.sh("git config core.hooksPath ''", check=True)
    assert repository.sh(COMMIT).returncode == 0


def test_what_was_set_aside_is_not_flagged_again_in_the_summary(repository):
    told = repository.sv("shell", "--", "git", "config", "alias.greet", "!echo hello").stderr
    assert "set aside" in told
    assert "these changes could run code" not in told


def test_a_kept_setting_holds_in_its_own_repository_alone(repository):
    repository.sh("git config alias.greet '!echo hello'", check=True)
    assert repository.sh("git greet; git init -q $TMPDIR/other; git -C $TMPDIR/other greet").stdout == "hello\n"


@needs_namespaces("a view at the project's own path")
def test_an_overlay_has_its_own_hooks_too(repository):
    assert repository.sh(f"{install('pre-commit', 'exit 1')}; {COMMIT}", "--overlay").returncode == 1
    assert not (repository / ".git/hooks/pre-commit").exists()


def test_a_worktree_in_a_temporary_folder_draws_a_warning_and_one_in_its_place_lasts(repository):
    assert "does not outlast the session" in repository.sh("git worktree add -q $TMPDIR/lost").stderr
    kept = repository.sh('git worktree add -q "$SANDVAULT_WORKTREES/kept"; echo work >"$SANDVAULT_WORKTREES/kept/f"')
    assert kept.stderr == ""
    assert repository.sh('git -C "$SANDVAULT_WORKTREES/kept" status --porcelain').stdout == "?? f\n"


@pytest.mark.parametrize("place", [".wt/a", ".claude/worktrees/a", "a"])
def test_a_worktree_in_the_project_is_no_alarm(repository, place):
    repository.write("code.c", "")
    outside(repository, f"git add .; {COMMIT}")
    for options in [], ["--no-snapshot"]:
        name = place + str(len(options))
        told = repository.sv("shell", *options, "--", "git", "worktree", "add", "-q", name, check=True).stderr
        assert "could run code" not in told
        assert "another repository" not in told


def test_borrowed_objects_and_files_that_the_settings_name_are_there_read_only(repository, alice):
    repository.write("file", "lent\n")
    outside(repository, f"git add .; {COMMIT}")
    borrower = alice.project(git=False)
    hooks = alice.write(alice.folder() / "pre-commit", "#!/bin/sh\necho checked\n", 0o755).parent
    outside(borrower, f"git clone -q --shared {repository.path} .; git config core.hooksPath {hooks}")
    result = borrower.sh(f"git show HEAD:file; {COMMIT}")
    assert (result.stdout, result.stderr) == ("lent\n", "checked\n")
    lender = repository.path
    for attempt in f"touch {lender}/.git/objects/x", f"cat {lender}/file", f"cat {lender}/.git/config":
        assert borrower.sh(attempt).returncode != 0
        outside(borrower, attempt)


def test_a_lender_that_the_agent_names_is_not_shared_with_the_next_session(repository, alice):
    private = alice.project()
    private.write("secret", "hush")
    blob = outside(private, "git hash-object -w secret").strip()
    plant = f"echo {private.path}/.git/objects >.git/objects/info/alternates"
    repository.sh(plant, check=True)
    assert repository.sh(f"git cat-file -p {blob}").stdout == ""
    outside(repository, plant)
    assert repository.sh(f"git cat-file -p {blob}").stdout == "hush"
