"""On macOS the caller takes the agent's files over when a session ends."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from harness import MACOS, ON_A_MAC, temporary_file
from layers import policy_option
from test_leftovers import LOCK

pytestmark = pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")
GIT = "git -c user.name=a -c user.email=a@example.com"
WORK = """set -e
mkdir -p src/deep; echo 'echo ran' >src/deep/script; ln -s deep/script src/link; echo x >one; ln one src/two
umask 77; mkdir closed; echo x >closed/file; echo x >$TMPDIR/moved; mv $TMPDIR/moved .
"""
PLANT = "git init -q new; printf '#!/bin/sh\\ntouch ran' >new/.git/hooks/post-checkout; chmod +x new/.git/hooks/post-*"


def not_the_callers(project, folder=None):
    folder = folder or project.path
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not is_callers(project, path))


def is_callers(project, path):
    return (project / path).lstat().st_uid == project.user.uid


def is_locked(path):
    return path.stat().st_flags & stat.UF_IMMUTABLE if ON_A_MAC else "user.uchg" in os.listxattr(path)


def test_the_caller_owns_and_can_chmod_what_the_agent_made(project, alice):
    extra = alice.folder()
    project.sh(f'{WORK} echo x >{extra}/file; echo x >"$SANDVAULT_SHARED/file"', "--write", extra, check=True)
    for folder in (project.path, extra, Path(project.info()["shared"])):
        assert not_the_callers(project, folder) == []
    project.call("chmod", "+x", "src/deep/script", "closed/file", "moved", check=True)
    assert project.call("sh", "-c", "src/link", check=True).stdout == "ran\n"
    assert (project / "one").samefile(project / "src/two")
    project.sh("echo y >>one; echo y >>closed/file; echo y >>moved; rm -r src closed", check=True)


@pytest.mark.skipif(ON_A_MAC, reason="needs the stand-in to refuse")
def test_copies_take_the_files_places_if_macos_refuses_the_change_of_owner(project):
    with temporary_file("/run/shape/refuse-chown", ""):
        project.sh(WORK, check=True)
    assert not_the_callers(project) == []
    assert sorted(os.listdir(project.path)) == [".git", "closed", "moved", "one", "src"]
    assert project.sh("echo y >>closed/file; cat closed/file; sh src/link", check=True).stdout == "x\ny\nran\n"


def test_nothing_outside_is_taken_through_a_link_and_no_set_id_file_is(project, alice):
    elsewhere = alice.folder()
    script = f"""set -e; cd {elsewhere}; echo x >file; echo x >linked; cd -
        ln {elsewhere}/linked hard; ln -s {elsewhere} soft; echo x >plain; cp plain set-id; chmod 4755 set-id"""
    elsewhere.chmod(0o777)
    project.sh(script, "--no-sandbox", check=True)
    assert not_the_callers(project) == ["hard", "set-id"]
    assert not_the_callers(project, elsewhere) == ["file", "linked"]


def test_a_new_repository_is_taken_over_once_the_last_session_has_checked_it(project):
    with project.session(f"{PLANT}; echo planted; read _") as planter:
        assert planter.stdout.readline() == "planted\n"
        project.sh("echo x >file", check=True)
        assert "dubious ownership" in project.call("git", "-C", "new", "status").stderr
        assert not is_callers(project, "file")
        planter.communicate("\n")
    assert not_the_callers(project) == []
    assert not (project / "new/.git/hooks/post-checkout").exists()
    project.call("git", "-C", "new", "status", check=True)


def test_a_repository_that_no_guard_saw_being_made_stays_distrusted(project, alice):
    elsewhere = alice.folder()
    elsewhere.chmod(0o777)
    project.sh(f"cd {elsewhere}; umask 0; {PLANT}; git init -q second", "--no-sandbox", check=True)
    project.call("mv", elsewhere / "new", elsewhere / "second", ".", check=True)
    project.sh("mv second moved; cp -a new/.git copy; rm -r new/.git; mv copy new/.git; git init -q made", check=True)
    assert not_the_callers(project) == ["moved/.git", "new/.git"]
    assert "dubious ownership" in project.call("git", "-C", "new", "status").stderr


def test_after_a_crash_the_next_command_checks_and_then_takes_over(project):
    with project.session(f"{PLANT}; echo planted; read _") as session:
        assert session.stdout.readline() == "planted\n"
        session.kill()
    if not ON_A_MAC:  # where the wait for the session's end is itself a command
        assert not is_callers(project, "new/.git")
    project.sv("ps", check=True)
    assert not_the_callers(project) == []
    assert not (project / "new/.git/hooks/post-checkout").exists()


def test_undo_takes_back_a_session_whose_files_were_taken_over(project):
    project.sh(WORK, "--snapshot", check=True)
    project.sv("undo", "--yes", check=True)
    assert os.listdir(project.path) == [".git"]


def test_chmod_git_and_make_still_work_on_those_files_in_the_next_session(project):
    project.write("Makefile", "out: in\n\tcp in out\n\tchmod +x out\n")
    project.sh(f"echo 'echo 1' >in; make; git add in; {GIT} commit -qm one; git branch old", check=True)
    script = f"""set -e
        echo 'echo 2' >in; chmod +x in; {GIT} commit -qam two; make -sB; ./out"""
    assert project.sh(script, check=True).stdout == "2\n"
    assert project.sh("git checkout -q old && cat in && test ! -x in", check=True).stdout == "echo 1\n"
    assert sorted(os.listdir(project.path)) == [".git", "Makefile", "in", "out"]


def test_the_agent_can_change_the_mode_of_what_it_made_earlier_and_take_it_back(project):
    project.write("src/mine", "")
    project.sh("mkdir out; echo 'echo ran' >out/script; cp src/mine out", check=True)
    project.python("import os, shutil; shutil.copy('src/mine', 'out'); os.chmod('out', 0o750)", check=True)
    assert "Error" in project.python("import os; os.chmod('src/mine', 0o700)").stderr
    script = """set -e; PATH=$PATH:/usr/sbin; chmod 700 out/script; out/script
        chown -R "$(id -u)" out; cp -p src/mine out; touch -t 200001010000 out; ! chown "$(id -u)" src/mine"""
    assert project.sh(script, check=True).stdout == "ran\n"
    assert not_the_callers(project) == []


def test_chmod_leaves_a_protected_file_as_it_is(project):
    file = project.write("kept", "text")
    before = file.stat().st_ino
    assert (
        "not permitted" in project.sh("chmod +x kept", *policy_option(project.user, files={"protect": ["kept"]})).stderr
    )
    assert file.stat().st_ino == before
    assert sorted(os.listdir(project.path)) == [".git", "kept"]
    project.sh("chmod +x kept", check=True)
    assert file.stat().st_mode & stat.S_IXUSR


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_npm_installs_over_the_packages_of_an_earlier_session(project):
    project.write("package.json", "{}")
    for name in ("one", "two"):
        project.write(f"{name}/package/package.json", f'{{"name": "{name}", "version": "1.0.0", "bin": "main"}}')
        project.write(f"{name}/package/main", f"#!/bin/sh\necho {name}")
        project.call("tar", "-C", name, "-czf", f"{name}.tgz", "package", check=True)
        project.sh(f"npm install --offline --no-audit ./{name}.tgz", env={"PATH": os.environ["PATH"]}, check=True)
    assert project.sh("cd node_modules/.bin; ./one; ./two", check=True).stdout == "one\ntwo\n"


@pytest.mark.parametrize("ending", ["", "; kill -9 $PPID"], ids=["ends", "kills-its-guest"])
def test_what_the_agent_locked_can_be_deleted_and_what_the_caller_locked_stays_locked(project, ending):
    mine = project.write("mine", "")
    project.call("sh", "-c", f"{LOCK} mine", check=True)
    script = f"umask 7; mkdir d; touch d/file; {LOCK} d/file d; echo locked{ending}"
    # The profile forbids locks where macOS lets it.
    assert project.sh(script, "--snapshot", "--no-sandbox").stdout == "locked\n"
    assert not is_locked(project / "d/file")
    project.sv("undo", "--yes", check=True)
    assert not (project / "d").exists()
    assert project.sh(script, "--overlay").stdout == "locked\n"
    assert not list(project.user.home.glob(".local/state/sandvault/views/*/tree/d"))
    project.sv("discard", "--yes", check=True)
    project.sv("project", "remove", "--yes", check=True)
    assert is_locked(mine)
    if ON_A_MAC:
        os.chflags(mine, 0)
