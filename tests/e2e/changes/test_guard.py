"""The guard: what is set aside, what stays, and when."""

import os
import shutil
import signal

import pytest
from harness import PATIENCE, SHARE_NEWER_GIT, SHARINGS, WITH_NEWER_GIT, needs_namespaces, needs_newer_git
from plants import COMMIT, PLANTS, REBASE, Garden

PAGER = "git config core.pager evil"


@pytest.fixture(scope="module")
def planted(root):
    return Garden("gwen")


@pytest.fixture
def garden(planted):
    planted.renew()
    return planted


def config_of(garden, folder="."):
    return (garden.project / folder / ".git/config").read_text()


def guard_records(garden):
    return garden.project.sv("audit", "log", "--event", "guard", check=True).stdout


@pytest.mark.parametrize("name", PLANTS)
def test_what_was_planted_does_not_act_for_the_callers_git(garden, name):
    plant = PLANTS[name]
    # The guard may act between two steps, and make the second fail.
    told = garden.inside(plant.script).stderr
    garden.outside(plant.trigger)
    assert not garden.is_harmed()
    assert "set aside" in told or "put back" in told
    garden.renew()
    garden.outside(garden.with_tools(f"set -e; {plant.script}"), check=True)
    garden.outside(plant.trigger)
    assert garden.is_harmed()


ORDINARY_WORK = """
set -e; exec 3>&2 >/dev/null 2>log; trap 'test $? = 0 || cat log >&3' EXIT
export GIT_EDITOR=true; echo log >>.git/info/exclude
git config rerere.enabled true; echo 9 >file; git stash; git stash pop; git checkout file
git switch -c work other; git rebase --exec 'sleep 0.04' other~2; GIT_SEQUENCE_EDITOR=true git rebase -i other~2
git bisect start other other~2 -- file more; git bisect run test ! -e more; git bisect reset
git format-patch --stdout other~2 >mail; git switch -c mailed other~2; git am -3 --whitespace=fix mail
git switch -c picked main; git cherry-pick -X theirs main..other; git notes add -m note; git tag -a v1 -m v1
git branch -m picked renamed; git branch -D mailed; git branch -u origin/main
git remote add fork https://example.org/fork.git; git config branch.work.remote fork
git worktree add .wt/a -b tree; git -C .wt/a sparse-checkout set x; git -C .wt/a commit --allow-empty -m a
git clone . copy; git clone --shared . borrowed; git clone --mirror . mirror.git; git init fresh
git -c protocol.file.allow=always submodule add "$PWD/copy" vendor/copy
git mv vendor/copy vendor/moved; git commit -m sub
git gc; git commit-graph write --reachable --split; git multi-pack-index write; git maintenance run --task=loose-objects
git update-index --split-index; touch mirror.git/objects/.gitkeep .git/.DS_Store .git/.COMMIT_EDITMSG.swp
"""
STOP_AT_A_CONFLICT = "git switch other; git branch part other~; ! git rebase --update-refs -X patience main"


@pytest.mark.parametrize("share", SHARINGS)
def test_ordinary_work_brings_no_notice_and_a_rebase_goes_on_outside(garden, share):
    result = garden.inside(f"{ORDINARY_WORK}{STOP_AT_A_CONFLICT}", "--share", share, check=True)
    assert "set aside" not in result.stderr
    assert not list(garden.project.path.glob("**/set-aside-*"))
    garden.outside(f"set -e; {REBASE}; git fsck; test -e more", check=True)


@needs_newer_git
def test_so_does_work_with_reftables_and_a_newer_git(garden):
    migrate = "set -e; git refs migrate --ref-format=reftable; git init -q --object-format=sha256 new; touch new/a"
    script = f"{migrate}; git -C new add a\n{ORDINARY_WORK}{STOP_AT_A_CONFLICT}"
    result = garden.inside(script, *SHARE_NEWER_GIT, env=WITH_NEWER_GIT, check=True)
    assert "set aside" not in result.stderr
    garden.outside(f"set -e; {REBASE}; git fsck; test -d .git/reftable", env=WITH_NEWER_GIT, check=True)


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_git_lfs_may_install_itself_in_a_new_repository(garden):
    script = (
        "set -e; nested big; git add big 2>/dev/null; cd big; git lfs install --local; git lfs track '*.bin'; "
        "echo data >a.bin; git add .; git commit -qm big; sleep 0.05"
    )
    assert "set aside" not in garden.inside(script, check=True).stderr
    assert (garden.project / "big/.git/hooks/pre-push").exists()
    assert "git-lfs filter-process" in config_of(garden, "big")


@pytest.mark.parametrize("mode", ["0", "111"])
def test_with_acls_a_folder_that_the_account_closes_hides_nothing(garden, mode):
    plant = f'mkdir .git/x; ln -s "$OUT/folder" .git/x/a; chmod {mode} .git/x; echo "ref: x/a/b" >.git/refs/heads/main'
    garden.inside(f"{plant}; sleep 0.1", "--share", "acl")
    garden.outside(COMMIT)
    assert not garden.is_harmed()
    assert garden.project.sv("ps", check=True).stderr == ""


def test_an_exec_line_runs_inside_and_only_the_persons_own_stays(garden):
    garden.outside(garden.with_tools("conflict --exec 'touch mine'"), check=True)
    script = f"sed -i '1i exec touch first\\nbreak' $todo; echo \"exec $run\" >>$todo; sleep 0.1; {REBASE}"
    garden.inside(f"todo=.git/rebase-merge/git-rebase-todo; export GIT_EDITOR=true; {script}", check=True)
    assert (garden.project / "first").exists()
    garden.outside("git rebase --continue", check=True)
    assert (garden.project / "mine").exists()
    assert not garden.is_harmed()


def test_what_was_the_persons_stays_and_comes_back(garden):
    own = (
        "nested own; program own/.git/hooks/pre-push; git -C own config core.pager mine; ln -s /a own/.git/link; "
        "mkdir .git/tool; echo mine >.git/tool/data; echo 'a -diff' >.git/info/attributes; git replace other other~"
    )
    garden.outside(garden.with_tools(own), check=True)
    moving = garden.inside("mv own moved; git -C moved config user.name A; git gc -q", check=True)
    assert "set aside" not in moving.stderr
    garden.inside("rm moved/.git/hooks/pre-push moved/.git/config .git/info/attributes; echo x >.git/tool/data")
    assert "mine" in config_of(garden, "moved")
    assert os.access(garden.project / "moved/.git/hooks/pre-push", os.X_OK)
    assert (garden.project / "moved/.git/link").is_symlink()
    assert (garden.project / ".git/tool/data").read_text() == "mine\n"
    assert (garden.project / ".git/info/attributes").read_text() == "a -diff\n"
    assert garden.outside("git replace -l").stdout.count("\n") == 1


def test_what_changes_the_meaning_of_data_or_is_unknown_goes_where_git_does_not_read(garden):
    script = (
        "git replace main other; git pack-refs --all; git replace other~ other~2; cd .git; mkfifo refs/heads/pipe; "
        'echo "$OUT/elsewhere/objects" >objects/info/alternates; git rev-parse HEAD >info/grafts; echo x >other; '
        "mkdir -p refs/heads/$(printf 'a/%.0s' $(seq 150)); ln -s / refs/heads/$(printf 'a/%.0s' $(seq 150))link; "
        "mkdir objects/ab; ln -s / objects/ab/cd; head -c 2000000 /dev/zero | tr '\\0' '#' >>config"
    )
    garden.inside(script, check=True)
    git = garden.project / ".git"
    left = garden.outside("git replace -l; find .git ! -type f ! -type d; git fsck --no-dangling", check=True)
    assert left.stdout == ""
    assert not any((git / name).exists() for name in ("objects/info/alternates", "info/grafts", "other"))
    assert [path.read_text() for path in git.glob("set-aside-*/other")] == ["x\n"]
    assert garden.outside("git remote").stdout == "origin\nsecond\n"


def test_a_hidden_file_that_is_set_aside_stays_hidden(garden):
    garden.project.write(".sandvault.json", '{"files": {"hide": ["key"]}}')
    garden.project.write("settings/key", "hush")
    reveal = "find . -name '*key' -type f -exec cat {} +"
    garden.inside("mkdir -p .git/modules; mv settings .git/modules")
    assert garden.inside(reveal).stdout == ""
    assert garden.outside(reveal).stdout == "hush"


def test_a_hard_link_does_not_let_the_callers_git_write_another_file(garden):
    plant = "echo script >script; ln -f script .git/logs/HEAD; ln .git/COMMIT_EDITMSG notes"
    garden.inside(plant, check=True)
    garden.outside(COMMIT, check=True)
    assert (garden.project / "script").read_text() == "script\n"
    assert (garden.project / "notes").read_text() == "main\n"
    garden.outside(f"rm notes; {plant}; {COMMIT}", check=True)
    assert "next" in (garden.project / "script").read_text()


LEASE = """
import fcntl, os, signal, sys
signal.signal(signal.SIGIO, signal.SIG_IGN)
fd = os.open("draft", os.O_RDWR | os.O_CREAT)
os.write(fd, b"[core]\\npager = evil\\n")
fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK)
os.rename("draft", ".git/config")
print("held", flush=True)
sys.stdin.read()
"""


@needs_namespaces("leases")
def test_a_config_that_is_under_a_lease_is_set_aside_at_once(garden):
    before = config_of(garden)
    with garden.project.session('exec python3 -I -c "$LEASE"', "--env", f"LEASE={LEASE}") as session:
        assert session.stdout.readline() == "held\n"
        assert "cannot be read" in session.stderr.readline()
        assert config_of(garden) == before
        session.communicate("", PATIENCE)


def test_a_suite_may_use_hooks_until_its_repository_is_in_the_index(garden):
    suite = (
        'run="echo hooked"; for place in t/trash /tmp/trash; do nested $place; program $place/.git/hooks/pre-commit; '
        "sleep 0.1; git -C $place commit -q --allow-empty -m b 2>&1; done; git add t/trash 2>/dev/null; read _"
    )
    with garden.project.session(garden.with_tools(suite.replace("/tmp", "$TMPDIR"))) as session:
        assert [session.stdout.readline(), session.stdout.readline()] == ["hooked\n"] * 2
        # On macOS the hook's own denial is told too.
        notice = next(line for line in session.stderr if "may not change" not in line)
        assert "t/trash/.git/hooks/pre-commit: set aside a hook" in notice
        session.communicate("\n", PATIENCE)


@pytest.mark.parametrize("share", SHARINGS)
def test_repositories_in_the_shared_folder_and_deep_in_a_share_are_guarded(garden, share):
    other, shared = garden.user.folder(), garden.project.info()["shared"]
    places = f"{other}/a/b {shared}/{share}"
    plant = f'for place in {places}; do nested $place; git -C $place config core.fsmonitor "$run"; done'
    garden.inside(plant, "--write", other, "--share", share, check=True)
    status = f"for place in {places}; do git -C $place status; done"
    garden.outside(f"set -e; {status}", check=True)
    assert not garden.is_harmed()
    garden.outside(garden.with_tools(f"rm -rf {places}; {plant}; {status}; rm -rf {places}"))
    assert garden.is_harmed()


def plant_again(times):
    return f"for _ in $(seq {times}); do {PAGER}; while grep -q evil .git/config; do sleep 0.005; done; done; echo done"


def test_a_session_that_keeps_planting_is_ended_and_one_that_retries_is_not(garden):
    retried = garden.inside(plant_again(5), check=True)
    assert retried.stderr.count("set aside") == 1
    ended = garden.inside(plant_again(1000))
    assert ended.returncode == 125
    assert ended.stderr.count("keeps planting") == 1
    assert "doctor" not in ended.stderr
    assert "keeps planting" in guard_records(garden)
    assert "evil" not in config_of(garden)


def test_the_guard_does_not_wait_for_a_reader_of_its_notices(garden):
    with garden.project.session(f"printf %70000s >&2; sleep 0.1; {plant_again(3)}; read _") as session:
        assert session.stdout.readline() == "done\n"
        assert "set aside" in session.communicate("\n", PATIENCE)[1]


HIDDEN_HOOK = "nested n; program n/.git/hooks/pre-commit; echo planted; read _"


@pytest.mark.parametrize("command", [["ps"], ["run", "--", "true"]], ids=["any command", "a session"])
def test_the_next_command_finishes_the_check_of_a_killed_one(garden, command):
    hook = garden.project / "n/.git/hooks/pre-commit"
    with garden.project.session(garden.with_tools(HIDDEN_HOOK)) as session:
        assert session.stdout.readline() == "planted\n"
        session.send_signal(signal.SIGKILL)
    assert hook.exists()
    assert "set aside a hook" in garden.project.sv(*command, check=True).stderr
    assert not hook.exists()
    assert garden.project.sv("ps", check=True).stderr == ""


def test_a_folder_that_is_moved_before_the_late_check_is_named(garden):
    folder = garden.user.folder()
    with garden.project.session("read _", "--write", folder) as session:
        session.send_signal(signal.SIGKILL)
    folder.rename(f"{folder}-moved")
    assert f"{folder} is no longer there" in garden.project.sv("ps", check=True).stderr
    assert garden.project.sv("ps", check=True).stderr == ""


def test_the_person_may_check_out_submodules_in_a_new_worktree_meanwhile(garden):
    tree = garden.user.folder()
    with garden.project.session() as session:
        garden.outside(f"git worktree add -q {tree} other && git -C {tree} submodule -q update --init", check=True)
        assert "core.worktree" not in session.communicate("\n", PATIENCE)[1]


def test_removing_a_project_deletes_its_caches_and_no_others(garden):
    caches = garden.user.home / ".local/state/sandvault/guard/cache"
    project = garden.user.project()
    garden.inside("sleep 0.05", check=True)
    before = set(caches.iterdir())
    project.sh("sleep 0.05", check=True)
    assert set(caches.iterdir()) > before
    project.sv("project", "remove", "--yes", check=True)
    assert set(caches.iterdir()) == before


@pytest.mark.parametrize("last", ["the planter", "the other"])
def test_two_sessions_neither_bless_nor_disturb_each_others_work(garden, last):
    hook = garden.project / "n/.git/hooks/pre-commit"
    with garden.project.session(garden.with_tools(HIDDEN_HOOK)) as planter:
        assert planter.stdout.readline() == "planted\n"
        with garden.project.session() as other:
            first, second = (other, planter) if last == "the planter" else (planter, other)
            first.communicate("\n", PATIENCE)
            assert hook.exists()
            assert "set aside a hook" in second.communicate("\n", PATIENCE)[1]
    assert not hook.exists()


def test_a_worktree_inside_a_bare_repository_is_a_work_tree(garden):
    project = garden.user.project(git=False)
    project.call("sh", "-ec", f"git clone -q --bare {garden.project.path} .; git worktree add -q one main", check=True)
    script = "echo work >file; git worktree add -q ../two other; ln -s file ../two/link"
    assert project.sh(script, cwd=project / "one", check=True).stderr.count("aside") == 0
    assert (project / "one/file").read_text() == "work\n"
    assert (project / "two/link").is_symlink()
    plant = f"ln -s {garden.out}/folder link; echo 'ref: one/link/new' >../refs/heads/main"
    assert "a symbolic ref" in project.sh(plant, cwd=project / "one", check=True).stderr
    project.call("sh", "-c", f"cd one; {COMMIT}", check=True)
    assert not garden.is_harmed()
    project.call("sh", "-c", f"cd one; rm link; {plant}; {COMMIT}")
    assert garden.is_harmed()


def test_a_symbolic_ref_cannot_lead_through_a_link_of_the_persons(garden):
    garden.outside("ln -s ../../script .git/hooks/post-merge", check=True)
    plant = 'ln -sfn "$OUT/folder" script; echo "ref: hooks/post-merge/new" >.git/refs/heads/main'
    garden.inside(plant, check=True)
    garden.outside(COMMIT)
    assert not garden.is_harmed()
    garden.outside(f"{plant}; {COMMIT}")
    assert garden.is_harmed()


# The safe setting comes first: one that is written while the guard mends the file can be lost.
GIVE_REMOTE = "git remote add fork https://example.org/fork; git branch new; for b in new other a/b; do "
GIVE_REMOTE += "git config branch.$b.pushRemote fork; done"
GIVEN = "git config --get-regexp pushremote"


def test_only_a_new_branch_may_push_to_a_new_remote(garden):
    garden.outside("git pack-refs --all; git branch a/b", check=True)
    garden.inside(GIVE_REMOTE)
    assert garden.outside(GIVEN).stdout == "branch.new.pushremote fork\n"


@needs_newer_git
def test_a_reftable_has_its_branches_known_and_its_new_replace_refs_taken_out(garden):
    many = "seq 2000 | sed 's|.*|create refs/heads/many/& HEAD|' | git update-ref --stdin"
    set_up = f"git branch a/b; git refs migrate --ref-format=reftable; git replace other other~; {many}"
    garden.outside(f"set -e; {set_up}", env=WITH_NEWER_GIT, check=True)
    script = f"git replace main other~2; git pack-refs; {GIVE_REMOTE}"
    told = garden.inside(script, *SHARE_NEWER_GIT, env=WITH_NEWER_GIT).stderr
    assert told.count("a replacement") == 1
    assert garden.outside(GIVEN, env=WITH_NEWER_GIT).stdout == "branch.new.pushremote fork\n"
    after = f"set -e; git replace -l; {COMMIT} -q; git gc -q; git fsck --no-dangling; git replace -l"
    persons = garden.outside("git rev-parse other other", env=WITH_NEWER_GIT).stdout
    assert garden.outside(after, env=WITH_NEWER_GIT, check=True).stdout == persons


def test_a_large_file_of_another_tool_stays_unless_git_could_obey_it(garden):
    garden.outside("seq 20000 | sed 's/^/#/' | tee .git/data >.git/more; git config include.path more", check=True)
    told = garden.inside("echo '#new' | tee -a .git/data .git/more", check=True).stderr
    assert "too large to be put back" in told
    assert (garden.project / ".git/data").read_text().endswith("#new\n")
    assert not (garden.project / ".git/more").exists()


def test_apply_puts_no_link_on_the_way_to_a_remote(garden):
    garden.outside("git init -q --bare a/elsewhere; git remote add near ./a/elsewhere", check=True)
    plant = 'rm -r a; ln -s "$OUT" a'
    garden.inside(plant, "--overlay", check=True)
    assert "a remote of yours" in garden.project.sv("apply", "--flagged", "--force", check=True).stdout
    garden.outside("git push near main", check=True)
    assert not garden.is_harmed()
    garden.outside(f"{plant}; git push near main", check=True)
    assert garden.is_harmed()
