"""Each mask stands alone, whatever is removed, renamed or replaced outside, and whenever it is asked for."""

import ctypes
import fcntl
import itertools
import os
import shutil
import socket
from pathlib import Path

import pytest
import wire
from harness import SHARINGS, needs_namespaces, processes_of, wait_for
from layers import policy_option
from trees import history_folder

# Runs each line that it reads, and says whether that worked.
OBEY = 'while read -r line; do if (eval "$line") >/dev/null 2>&1; then echo yes; else echo no; fi; done'
MOUNTS = needs_namespaces("masks that are mounts")


def hiding(project, *patterns):
    return policy_option(project.user, files={"hide": list(patterns)})


def can(session, command):
    session.stdin.write(command + "\n")
    session.stdin.flush()
    return session.stdout.readline() == "yes\n"


def can_move(session, path):
    return can(session, f"mv {path} moved && mv moved {path}")


def count_mounts(project):
    guest = next(each[0] for each in processes_of(project.info()["uid"]) if each[3] == "sandvault-guest")
    return len(Path(f"/proc/{guest}/mountinfo").read_text().splitlines())


def ask_for_masks(session, pin=(), protect=(), hide=()):
    """Over a copy of the CLI's own connection to its supervisor."""
    pidfd_getfd = 438
    body = b"".join(wire.fields(len(paths), *map(str, paths)) for paths in (pin, protect, hide))
    process = os.pidfd_open(session.pid)
    sockets = [fd for fd in Path(f"/proc/{session.pid}/fd").iterdir() if fd.is_socket()]
    number = min(int(fd.name) for fd in sockets)
    with socket.socket(fileno=ctypes.CDLL(None).syscall(pidfd_getfd, process, number, 0)) as connection:
        connection.sendall(wire.frame("CALLER_MASK", body))
    os.close(process)


@pytest.mark.parametrize("share", SHARINGS)
def test_a_pin_holds_whatever_happens_to_the_others_outside(project, share):
    names = "abcdef"
    for name in names:
        project.write(f"{name}/x/key", "hush")
    project.write("free/x/key", "open")
    flags = "--share", share, *hiding(project, *(f"/{name}/x/key" for name in names))
    with project.session(OBEY, *flags) as session:
        shutil.rmtree(project / "b")
        shutil.rmtree(project / "f")
        (project / "d").rename(project / "renamed")
        shutil.rmtree(project / "renamed")
        assert [path for path in ("a", "a/x", "c", "c/x", "e", "e/x", ".git") if can_move(session, path)] == []
        assert can_move(session, "free")
    assert project.sh("cat */x/key", *flags).stdout == "open"


def test_a_folder_that_is_made_again_outside_is_pinned_again(project):
    project.write("a/x/key", "hush")
    with project.session(OBEY, *hiding(project, "/a/x/key")) as session:
        for removed in "a/x", "a", "a/x":
            shutil.rmtree(project / removed)
            project.write("a/x/key", "hush")
            wait_for(lambda: not can(session, "cat a/x/key"), "the new mask")
            assert not can_move(session, "a/x")
            assert not can_move(session, "a")


def test_a_repository_that_is_replaced_outside_is_pinned_and_its_hooks_protected(project):
    project.user.mkdir(project / ".git/hooks")
    with project.session(OBEY) as session:
        (project / ".git").rename(project.user.folder() / "old")
        project.call("git", "init", "-q", check=True)
        sample = project.write(".git/hooks/mine.sample", "")
        wait_for(lambda: not can(session, f"test -w {sample}"), "the new mask")
        assert not can_move(session, ".git")


def test_the_folders_above_a_share_inside_another_are_pinned(project):
    project.write("vendor/lib/key", "hush")
    assert project.sh("mv vendor moved", "--read", project / "vendor/lib").returncode != 0
    assert project.sh("mv vendor moved").returncode == 0


@MOUNTS
def test_only_the_masks_that_are_there_now_count_against_the_limit_of_4096(project):
    with project.session(OBEY, *hiding(project, "/batch*/*")) as session:
        for batch in "batch1", "batch2":
            draft = project.user.folder()
            for number in range(2100):
                (draft / str(number)).touch()
            draft.rename(project / batch)
            wait_for(lambda batch=batch: can(session, f'test -z "$(find {batch} -type f -readable)"'), "the masks")
            (project / batch).rename(draft)


@MOUNTS
def test_the_pins_of_deleted_folders_are_cleared_away(project):
    with project.session(OBEY) as session:
        before = count_mounts(project)
        for batch in "gone", "kept":
            folders = [project.user.mkdir(project / f"{batch}/{number}") for number in range(150)]
            ask_for_masks(session, pin=folders, hide=[project.write(f"{batch}.last", "")])
            wait_for(lambda batch=batch: not can(session, f"cat {batch}.last"), "the masks")
            shutil.rmtree(project / "gone", ignore_errors=True)
        assert count_mounts(project) == before + 2 * 150 + 2


@MOUNTS
def test_a_file_that_moves_while_the_session_starts_is_hidden_where_it_went(project):
    """The start waits for the store of snapshots, which comes after the search for masks."""
    project.write("web/.env", "KEY=hush")
    project.sv("shell", "--", "true", check=True)
    with open(history_folder(project) / "lock") as store:
        fcntl.flock(store, fcntl.LOCK_EX)
        starting = project.user.popen("sandvault", "shell", "--", "cat", "site/.env", cwd=project.path)
        assert "waiting" in starting.stderr.readline()
        (project / "web").rename(project / "site")
    assert starting.communicate()[0] == "KEY=placeholder\n"


@MOUNTS
def test_masks_hold_in_any_order_and_asking_again_mounts_nothing(project):
    masks = [("pin", "a"), ("pin", "a/b"), ("protect", "a/b/c"), ("hide", "a/b/c/key")]
    orders = list(itertools.permutations(masks))
    for number in range(len(orders)):
        project.write(f"{number}/a/b/c/key", "hush")

    def ask_for_all(last):
        for number, order in enumerate(orders):
            for kind, path in order:
                ask_for_masks(session, **{kind: [project / f"{number}/{path}"]})
        ask_for_masks(session, hide=[project.write(last, "")])
        wait_for(lambda: not can(session, f"cat {last}"), "the last mask")

    with project.session(OBEY) as session:
        ask_for_all("first")
        mounts = count_mounts(project)
        ask_for_all("second")
        assert count_mounts(project) == mounts + 1
        for attempt in "mv a z", "mv a/b a/z", "mv a/b/c a/b/z", "touch a/b/c/new", "cat a/b/c/key":
            assert not can(session, f"for each in [0-9]*; do (cd $each && {attempt}) && exit; done; false"), attempt
        assert can(session, "touch 0/new && mv 0/new 0/a/b")


@MOUNTS
def test_a_later_mask_holds_in_an_ephemeral_sessions_shared_folder(common):
    script = f'cd "$SANDVAULT_SHARED"; mkdir pinned protected; touch hidden; pwd; {OBEY}'
    with common.session(script, "--ephemeral") as session:
        shared = Path(session.stdout.readline().strip())
        assert can(session, "cat hidden")
        ask_for_masks(session, [shared / "pinned"], [shared / "protected"], [shared / "hidden"])
        wait_for(lambda: not can(session, "cat hidden"), "the mask")
        assert not can_move(session, "pinned")
        assert not can(session, "touch protected/new")
