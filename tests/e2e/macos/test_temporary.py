"""/tmp, which a session on macOS shares with the machine."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest
from harness import MACOS, ON_A_MAC, Project
from layers import ceiling, policy_option

pytestmark = pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")
needs_stand_ins = pytest.mark.skipif(ON_A_MAC, reason="it changes the machine, which only the shape may")

USE = "f=$(mktemp {}/made.XXXXXX) && echo 'echo ran' >$f && chmod +x $f && $f && rm $f"


@pytest.fixture
def others(alice):
    """A folder of the person's in /tmp, which is open to everyone."""
    folder = Path(tempfile.mkdtemp(dir="/tmp")).resolve()
    os.chown(folder, alice.uid, alice.gid)
    folder.chmod(0o777)
    alice.write(folder / "notes", "private", 0o666)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("folder", ["/tmp", "/var/tmp"])
@pytest.mark.parametrize("options", [[], ["--read-only"], ["--offline"]])
def test_a_session_makes_and_runs_files_there(common, folder, options):
    assert common.sh(USE.format(folder), *options).stdout == "ran\n"
    common.sv("why", "--change", f"{folder}/new", check=True)


def test_what_others_have_there_at_the_start_is_closed(common, others):
    for script in [f"cat {others}/notes", f"ls {others}", f"echo x >{others}/new", f"ln {others}/notes /tmp/linked"]:
        assert "Permission denied" in common.sh(script).stderr
    assert common.sv("why", others / "notes").returncode == 1
    assert others.name in common.sh("ls -l /tmp/", check=True).stdout
    assert common.sh(f"cat {others}/notes", "--read", others).stdout == "private"


def test_a_project_that_lies_there_works_and_its_neighbours_stay_closed(alice, others):
    project = Project(alice, alice.mkdir(others / "app"))
    project.write(".env", "KEY=secret")
    assert project.sh(USE.format(".")).stdout == "ran\n"
    assert project.sh("cat ../notes .env").stdout == ""
    project.sv("project", "remove", "--yes", check=True)


def test_two_sessions_of_one_project_share_their_files_there_and_another_project_does_not(project, common):
    with project.session("f=$(mktemp /tmp/made.XXXXXX); echo work >$f; chmod 644 $f; echo $f; read _") as session:
        path = session.stdout.readline().strip()
        assert project.run("cat", path).stdout == "work\n"
        assert common.run("cat", path).stdout == ""
        session.communicate("\n")


def test_a_socket_works_in_a_folder_there_and_one_that_the_person_opens_later_at_the_top_is_closed(common):
    own = """import socket, tempfile
with tempfile.TemporaryDirectory(dir='/tmp') as folder, socket.socket(socket.AF_UNIX) as server:
    server.bind(folder + '/s'); server.listen(); socket.socket(socket.AF_UNIX).connect(folder + '/s')"""
    common.python(own, check=True)
    path = Path(f"/tmp/.s.PGSQL.{os.getpid()}")
    reach = f"/usr/bin/python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{path}')\""
    with common.session(f"read _; {reach}") as session, socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        try:
            path.chmod(0o777)
            server.listen()
            common.call("sh", "-c", reach, check=True)
            assert "PermissionError" in session.communicate("\n")[1]
        finally:
            path.unlink()


def test_the_policy_can_keep_it_closed(common):
    strict = policy_option(common.user, files={"strict_tmp": True})
    assert "not permitted" in common.sh(USE.format("/tmp"), *strict).stderr
    assert common.sv("why", "/tmp/new", *strict).returncode == 1
    assert common.sh(USE.format("$TMPDIR"), *strict).stdout == "ran\n"


@needs_stand_ins
def test_a_ceiling_that_lists_what_may_be_written_keeps_it_closed_unless_it_says_otherwise(common):
    with ceiling(files={"write": ["~"]}):
        assert "not permitted" in common.sh(USE.format("/tmp")).stderr
    with ceiling(files={"write": ["~"], "strict_tmp": False}):
        assert common.sh(USE.format("/tmp")).stdout == "ran\n"


@needs_stand_ins
def test_a_folder_that_holds_too_much_stays_closed_and_the_session_starts(common):
    paths = [Path(f"/var/tmp/litter{number}") for number in range(1025)]
    try:
        for path in paths:
            path.touch()
        result = common.sh(f"{USE.format('/var/tmp')}; {USE.format('/tmp')}")
    finally:
        for path in paths:
            path.unlink(missing_ok=True)
    assert result.stdout == "ran\n"
    assert "/var/tmp is closed to this session, since it holds over 1024" in result.stderr
