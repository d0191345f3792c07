"""What an account leaves outside its project on macOS, which has no namespace to take it away."""

import contextlib
import fcntl
import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import MACOS, ON_A_MAC, Project, helper_pid, numbers, processes, wait_for

pytestmark = pytest.mark.skipif(not MACOS, reason="on macOS alone: Linux gives a session its own /tmp")
needs_the_shape = pytest.mark.skipif(ON_A_MAC, reason="acts as root on the throwaway machine")

# See tests/macos_sim/lock_flags.c.
LOCK = (
    "chflags uchg"
    if ON_A_MAC
    else """python3 -c 'import os, sys; [os.setxattr(p, "user.uchg", b"") for p in sys.argv[1:]]' """
)


@pytest.fixture
def name():
    return f"leftover-{os.getpid()}-{next(numbers)}"


def await_removal(*paths):
    wait_for(lambda: not any(map(os.path.lexists, paths)), f"the removal of {paths}")


def test_the_accounts_files_in_tmp_go_when_its_last_session_ends(project, name):
    target = project.write("kept/file", "text")
    paths = [f"/tmp/{name}", f"/var/tmp/{name}", f"/tmp/{name}.link"]
    deep = f"/tmp/{name}/" + "d/" * 230
    with project.session() as last:
        project.sh(
            f"mkdir -p {deep}; chmod 0 /tmp/{name}; touch {paths[1]}; ln -s {target.parent} {paths[2]}", check=True
        )
        project.run("true", check=True)
        assert all(map(os.path.lexists, paths))
        last.communicate("\n")
    await_removal(*paths)
    assert target.read_text() == "text"


def test_what_the_agent_made_in_a_project_in_tmp_stays(alice, name):
    project = Project(alice, alice.mkdir(f"/tmp/{name}"))
    project.sh(f"mkdir made; echo work >made/file; touch /tmp/{name}.scrap", check=True)
    await_removal(f"/tmp/{name}.scrap")
    assert (project / "made/file").read_text() == "work\n"
    project.sv("project", "remove", "--yes", check=True)
    assert (project / "made/file").read_text() == "work\n"


def test_work_that_the_person_moves_to_tmp_during_a_session_stays(project, name):
    script = f"mkdir made; echo 1 >made/file; echo 2 >file; touch /tmp/{name}.scrap; echo; read _"
    with project.session(script) as session:
        session.stdout.readline()
        project.call("sh", "-ec", f"mv made /tmp/{name}; mv file /tmp/{name}.file", check=True)
        session.communicate("\n")
    project.sv("project", "remove", "--yes", check=True)
    assert not os.path.exists(f"/tmp/{name}.scrap")
    assert project.call("cat", f"/tmp/{name}/file", f"/tmp/{name}.file").stdout == "1\n2\n"


def test_what_is_the_persons_in_a_folder_of_the_accounts_stays(project, name):
    folder, original = Path("/tmp", name), project.user.write(f"/tmp/{name}.original", "text")
    with project.session(
        f"mkdir -m 777 {folder}; touch {folder}/scrap; echo; read _; touch {folder}/app/work"
    ) as session:
        session.stdout.readline()
        project.user.write(folder / "notes", "mine")
        project.user.mkdir(folder / "app").chmod(0o777)
        os.link(original, folder / "second-name")
        session.communicate("\n")
    await_removal(folder / "scrap", folder / "second-name")
    assert project.call("cat", folder / "notes", original, check=True).stdout == "minetext"
    assert (folder / "app/work").exists()


def test_locked_files_go_too(project, name):
    script = f"""
        for place in /tmp/{name} ~/folder "$AGENT_ROOT/folder"; do mkdir $place; touch $place/file; done
        {LOCK} /tmp/{name}/file /tmp/{name} ~/folder/file ~/folder ~; echo ~"""
    home = project.sh(script, "--no-sandbox", check=True).stdout.strip()
    await_removal(f"/tmp/{name}")
    project.sv("project", "remove", "--yes", check=True)
    assert not os.path.exists(home)


@contextlib.contextmanager
def first_cleanup_held(gate):
    """The next guest to start makes the folder `gate`, and then waits until that holds a file named open."""
    guest = Path("/var/lib/sandvault/programs/sandvault-guest")
    real = guest.rename(guest.with_suffix(".real"))
    try:
        wait = f"until [ -e {gate}/open ]; do sleep 0.01; done"
        guest.write_text(f'#!/bin/sh\nif mkdir {gate} 2>&-; then {wait}; fi\nexec {real} "$@"\n')
        guest.chmod(0o755)
        yield
    finally:
        real.rename(guest)


@needs_the_shape
def test_of_two_sessions_that_end_together_one_makes_the_final_kill(project, name):
    gate = Path("/tmp", name)
    with project.session("id -u; read _") as first, project.session() as second, first_cleanup_held(gate):
        with subprocess.Popen(["sleep", "600"], user=int(first.stdout.readline())) as survivor:
            try:
                first.stdin.close()
                wait_for(gate.exists)
                second.stdin.close()
                await_removal(Path("/run/sandvault/sessions", second.id))
                assert survivor.poll() is None
                (gate / "open").touch()
                assert survivor.wait(60) == -signal.SIGKILL
                await_removal(Path("/run/sandvault/sessions", first.id))
            finally:
                survivor.kill()


@needs_the_shape
def test_the_listener_serves_callers_while_it_sweeps_up_after_a_monitor(project, common):
    with project.session("id -u; read _") as session:
        uid = int(session.stdout.readline())
        (monitor,) = {parent for _, parent, owner, words in processes() if owner == uid and words == "sandvault-guest"}
        os.kill(helper_pid(), signal.SIGSTOP)
        os.kill(monitor, signal.SIGKILL)
        # The sweep cannot go on for as long as this lock is held.
        with open(f"/run/sandvault/leases/{uid}") as leases:
            fcntl.flock(leases, fcntl.LOCK_EX)
            os.kill(helper_pid(), signal.SIGCONT)
            common.run("true", check=True)
            assert Path("/run/sandvault/sessions", session.id).exists()
    await_removal(Path("/run/sandvault/sessions", session.id))
