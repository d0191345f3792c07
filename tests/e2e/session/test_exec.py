"""`sandvault exec`: a further command in a running session."""

import signal

from harness import wait_for


def test_it_has_the_sessions_files_and_variables_and_its_own_streams_and_status(project, alice):
    private = alice.write(alice.folder() / "private", "hush")
    with project.session("echo mine >$TMPDIR/note; echo ready; read _", "--env", "MARK=set") as session:
        session.stdout.readline()
        script = f'cat $TMPDIR/note - {private}; echo "$MARK $SANDVAULT_SESSION $PWD"; exit 7'
        result = project.sv("exec", "--", "sh", "-c", script, input="typed\n")
        assert (result.returncode, result.stdout) == (7, f"mine\ntyped\nset {session.id} {project.path}\n")
        assert alice.sv("exec", session.id[:6], "--", "no-such-program").returncode == 127
        assert session.poll() is None
    assert "no-such-program" in project.sv("audit", "log", "--event", "session.exec").stdout


def test_it_is_confined_as_the_sessions_own_command_is(project):
    with project.session():
        assert project.sv("exec", "--", "sh", "-c", "touch x && chmod u+s x; test -u x").returncode == 1
    assert project.call("sh", "-c", "touch y && chmod u+s y; test -u y").returncode == 0


def test_it_gets_a_terminal_and_signals(project):
    with project.session():
        with project.terminal(
            "sandvault", "exec", "--", "sh", "-c", "test -t 0 && echo ready; exec sleep 60"
        ) as terminal:
            terminal.expect("ready")
            terminal.send("\x03")
            assert terminal.wait() == 128 + signal.SIGINT
        words = "sandvault", "exec", "--", "sh", "-c", "trap 'touch hung-up; exit' HUP; echo ready; sleep 60 & wait"
        with project.user.popen(*words, cwd=project.path) as command:
            command.stdout.readline()
            command.kill()
        wait_for((project / "hung-up").exists, "the hang-up")


def test_it_ends_with_the_session(project):
    with project.session() as session:
        command = project.user.popen("sandvault", "exec", session.id, "--", "sh", "-c", "echo ready; sleep 60")
        command.stdout.readline()
    command.communicate()
    # It is told of the kill, unless the guest has gone first.
    assert command.returncode in (128 + signal.SIGKILL, 125)


def test_only_the_caller_can_and_not_past_a_recording(project, bob):
    assert "no session runs in this project" in project.sv("exec", "--", "true").stderr
    with project.session() as session:
        assert bob.sv("exec", session.id, "--", "true").returncode == 125
        assert project.sv("exec", session.id, "--", "true").returncode == 0
    with project.session("read _", "--record"):
        assert "recorded or limited" in project.sv("exec", "--", "true").stderr
