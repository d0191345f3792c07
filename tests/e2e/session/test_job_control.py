"""Ctrl-Z, `fg` and Ctrl-C, typed at a real shell."""

import contextlib
from pathlib import Path

import pytest
from harness import processes, wait_for

TICKER = "while :; do echo tick >>ticks; sleep 0.02; done"
# As an agent does: it takes the keyboard, and stops its own job when it reads Ctrl-Z.
FULL_SCREEN = """import os, signal, tty
tty.setraw(0)
print("ready", flush=True)
while (key := os.read(0, 1)) != b"q":
    if key == b"\\x1a":
        os.kill(0, signal.SIGTSTP)
        print("resumed", flush=True)
"""


@contextlib.contextmanager
def shell(project):
    with project.terminal("bash", "--norc", env={"PS1": "prompt> "}) as terminal:
        terminal.expect("prompt> ")
        yield terminal


def states_inside(project):
    uid = project.info()["uid"]
    found = [pid for pid, _, owner, words in processes() if owner == uid and "ticks" in words]
    return {Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] for pid in found}


@pytest.mark.parametrize("options", ["", "-T"])
def test_ctrl_z_stops_the_whole_session_and_fg_continues_it(project, options):
    with shell(project) as terminal:
        terminal.send(f"sandvault run {options} -- sh -c '({TICKER}) & echo $((6 * 7)); read line; echo got $line'\r")
        terminal.expect("42")
        terminal.send("\x1a")
        terminal.expect("Stopped")
        # A shell that has called vfork waits for its stopped child, in state D.
        wait_for(lambda: states_inside(project) - {"D"} == {"T"}, "the stop")
        terminal.send("echo $((7 * 7)); fg\r")
        terminal.expect("49")
        wait_for(lambda: "T" not in states_inside(project), "the return")
        terminal.send("word\r")
        terminal.expect("got word")
        terminal.expect("prompt> ")


def test_a_full_screen_program_that_stops_itself_gives_the_shell_back(project):
    project.write("agent.py", FULL_SCREEN)
    with shell(project) as terminal:
        terminal.send("sandvault shell -- /usr/bin/python3 agent.py\r")
        terminal.expect("ready")
        for _ in range(2):
            terminal.send("\x1a")
            terminal.expect("Stopped")
            terminal.send("fg\r")
            terminal.expect("resumed")
        terminal.send("q")
        terminal.expect("changed no files")


def test_a_shell_inside_has_job_control_of_its_own(project):
    with shell(project) as terminal:
        terminal.send("sandvault shell -- bash --norc\r")
        terminal.expect(r"bash-[\d.]+\$ ")
        terminal.send("sh -c 'echo $((6 * 7)); exec sleep 60'\r")
        terminal.expect("42")
        terminal.send("\x1a")
        terminal.expect("Stopped")
        terminal.send('echo "in ${SANDVAULT_SESSION:+a session}"\r')
        terminal.expect("in a session")


@pytest.mark.parametrize("options", ["", "-T"])
def test_ctrl_c_ends_a_loop_of_sessions(project, options):
    with shell(project) as terminal:
        run = f"sandvault run {options} -- sh -c 'echo $((6 * 7)); exec sleep 60'"
        terminal.send(f"for i in 1 2 3; do {run}; touch went-on; done\r")
        terminal.expect("42")
        terminal.send("\x03")
        terminal.expect("prompt> ")
    assert not (project / "went-on").exists()


def test_a_script_goes_on_after_a_command_that_only_exits_130(common):
    assert common.call("bash", "-c", "sandvault run -- sh -c 'exit 130'; echo $?").stdout == "130\n"


def test_a_command_that_stops_itself_with_no_terminal_is_continued(common):
    assert common.sh("kill -STOP $$; echo continued").stdout == "continued\n"


def test_the_guard_goes_on_while_sandvault_is_stopped(project):
    with shell(project) as terminal:
        terminal.send("sandvault run -- sh -c 'echo $((6 * 7)); read _; git config core.pager evil; read _'\r")
        terminal.expect("42")
        terminal.send("\x1a")
        terminal.expect("Stopped")
        # As a process would that had set a timer to be continued by.
        project.call("git", "config", "core.fsmonitor", "evil", check=True)
        terminal.expect("set aside the setting core.fsmonitor")
        assert "evil" not in (project / ".git/config").read_text()
        terminal.send("fg\r")
        terminal.send("\r")
        terminal.expect("set aside the setting core.pager")
