"""The command gets a terminal of its own, which behaves as one does over ssh."""

import os
import termios

from harness import needs_namespaces, wait_for

PROMPT = ["env", "PS1=ready> ", "bash", "--norc", "-i"]


def is_raw(terminal):
    return not termios.tcgetattr(terminal.master)[3] & termios.ICANON


def test_shell_starts_in_the_project_as_its_account(common):
    with common.terminal("sandvault", "shell") as terminal:
        terminal.expect("sandvault:.* session [0-9a-f]{12}")
        terminal.send("echo \\=$(id -un):$PWD=; exit 3\n")
        terminal.expect(f"={common.info()['account']}:{common.path}=")
        assert terminal.wait() == 3


@needs_namespaces("a file system of terminals of its own")
def test_the_callers_terminal_never_enters(common):
    script = "test -t 0 -a -t 1 -a -t 2 && stat -L -c '<%d %U>' /dev/stdin >/dev/tty"
    with common.terminal("sandvault", "run", "sh", "-c", script) as terminal:
        device, owner = terminal.expect(r"<(\d+) (.*)>").groups()
        assert int(device) != os.fstat(terminal.slave).st_dev and owner.decode() == common.info()["account"]


def test_a_resize_reaches_the_command(common):
    script = "trap 'stty size; exit' WINCH; stty size; sleep 99 & wait"
    with common.terminal("sandvault", "run", "sh", "-c", script, rows=31, columns=101) as terminal:
        terminal.expect("31 101")
        terminal.resize(40, 132)
        terminal.expect("40 132")


def test_ctrl_c_goes_to_a_program_that_traps_it(common):
    script = "trap 'echo trapped; go=1' INT; echo ready; until [ $go ]; do sleep 0.05; done; read line; echo got $line"
    with common.terminal("sandvault", "run", "sh", "-c", script) as terminal:
        terminal.expect("ready")
        terminal.send("\x03")
        terminal.expect("trapped")
        terminal.send("more\r")
        terminal.expect("got more")
        assert terminal.wait() == 0


def test_job_control_works_inside(common):
    with common.terminal("sandvault", "run", *PROMPT) as terminal:
        terminal.expect("ready> ")
        terminal.send("sh -c 'echo go$((1))ing; read x; echo woke$x'\r")
        terminal.expect("go1ing")
        terminal.send("\x1a")
        terminal.expect("Stopped")
        terminal.send("fg\r")
        terminal.expect(r"fg\r\n.*read x")
        terminal.send("2\r")
        terminal.expect("woke2")


def test_a_crash_in_raw_mode_leaves_the_terminal_as_it_was(common):
    script = r"stty raw -echo; printf '\033[?1049h\033[?25l\033[?1000;1006h'; kill -SEGV $$"
    with common.terminal("sh", "-c", 'stty -g; sandvault run sh -c "$0"; echo "=$?"; stty -g', script) as terminal:
        before = terminal.expect(r"[0-9a-f:]{40,}").group()
        terminal.expect(r"\x1b\[\?1049l\x1b\[\?25h\x1b\[\?1000l\x1b\[\?1006l=139")
        assert terminal.expect(r"([0-9a-f:]{40,})\r").group(1) == before


def test_a_pipeline_leaves_the_terminal_alone_and_passes_lines(common):
    script = "sandvault run sh -c 'echo ready; sed s/a/b/' | cat"
    with common.terminal("sh", "-c", script) as terminal:
        terminal.expect("ready\r\n")
        assert not is_raw(terminal)
        terminal.send("a1\r\x04")
        assert terminal.wait() == 0
        assert terminal.text == "ready\r\na1\r\nb1\r\n"


def test_a_password_prompt_in_a_pipeline_is_not_echoed(common):
    script = """sandvault run sh -c 'stty -echo; echo Password: >&2; read word; echo ${#word}' | cat"""
    with common.terminal("sh", "-c", script) as terminal:
        terminal.expect("Password:")
        terminal.send("hunter2\r")
        terminal.expect("7")
        assert "hunter" not in terminal.text


def test_a_session_in_the_background_is_not_stopped_and_takes_no_keys(common):
    with common.terminal(*PROMPT) as terminal:
        terminal.expect("ready> ")
        terminal.send("sandvault run sh -c 'echo be$((1))hind; read x; echo front$x' &\r")
        terminal.expect("be1hind")
        terminal.send("jobs; fg\r")
        terminal.expect("Running")
        terminal.expect("front..'\r\n")
        wait_for(lambda: is_raw(terminal))
        terminal.send("2\r")
        terminal.expect("front2")


def test_closing_the_terminal_ends_the_session(common):
    with common.terminal("sandvault", "run", *PROMPT) as terminal:
        terminal.expect("ready> ")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), terminal.master)
        wait_for(lambda: terminal.process.poll() is not None)
    wait_for(lambda: common.json("ps") == [])


def test_the_clipboard_can_be_written_but_not_read(common):
    script = r"printf '\033]52;c;aGk=\a\033]05'; sleep 0.05; printf '2;c;?\a.'; stty raw -echo; echo ready; head -c 8"
    with common.terminal("sandvault", "run", "sh", "-c", script + " | od -An -c") as terminal:
        terminal.expect("ready")
        assert b"\x1b]52;c;aGk=\a" in terminal.output and b";?" not in terminal.output
        terminal.send("\x1b]52;c;c2VjcmV0\aok")
        terminal.expect(r"033 +\] +5 +2 +; +\\a +o +k")


@needs_namespaces("seccomp; on macOS an agent can type only into its own terminal")
def test_typing_into_a_terminal_is_refused(common):
    script = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')"
    with common.terminal("sandvault", "run", "/usr/bin/python3", "-c", script) as terminal:
        terminal.expect("Operation not permitted")
    with common.terminal(
        "sandvault", "run", "/usr/bin/python3", "-c", script.replace("TIOCSTI, b'x'", "TIOCGWINSZ, bytes(8)")
    ) as terminal:
        assert terminal.wait() == 0
