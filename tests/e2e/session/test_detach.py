import os
import signal

import pytest
from harness import processes, wait_for

DETACH_KEY = "\x1c"


def detach(project, script, command="run"):
    return project.sv(command, "--detach", "--", "sh", "-c", script, check=True).stdout.strip()


def running(project):
    return [session["id"] for session in project.json("ps")]


def test_logs_follow_a_detached_run_to_its_end_and_are_kept_after_it(common):
    session = detach(common, r"echo one; echo two >&2; printf 'cr\r\n'; exit 7")
    assert common.sv("logs", "-f", session, input=b"", check=True).stdout == b"one\ntwo\ncr\r\n"
    assert common.sv("logs", input=b"", check=True).stdout == b"one\ntwo\ncr\r\n"
    assert common.sv("attach", session[:6]).returncode == 7


def test_the_log_of_a_detached_run_has_no_colour(common):
    session = detach(common, "sleep 600")
    common.sv("stop", session, check=True)
    assert common.sv("logs", "-f", session).stdout == "sandvault: the session was stopped\n"


def test_a_refusal_is_seen_in_the_foreground(common):
    result = common.sv("run", "--detach", "--read", "/no/such/folder", "--", "true")
    assert (result.returncode, result.stdout) == (125, "")
    assert "/no/such/folder" in result.stderr


def test_a_detached_shell_survives_its_terminal_and_can_be_joined_left_and_joined_again(common):
    with common.terminal("sh", "-c", "sandvault shell --detach -- sh; read _") as first:
        session = first.expect(r"\n([0-9a-f]{12})\r").group(1).decode()
        os.killpg(first.process.pid, signal.SIGHUP)
    with common.terminal("sandvault", "attach", session, rows=30, columns=101) as terminal:
        terminal.expect(r"\$ ")
        terminal.send("kept=$((6 * 7)); until stty size | grep -x '30 101'; do sleep 0.05; done\n")
        terminal.expect(r"\n30 101\r")
        terminal.send(DETACH_KEY)
        assert terminal.wait() == 0
        assert f"sandvault attach {session}" in terminal.text
    assert session in running(common)
    with common.terminal("sandvault", "attach", "--key", "ctrl-q") as terminal:
        terminal.expect(r"\n30 101\r")
        terminal.send("\033[113;5u")
        assert terminal.wait() == 0
    with common.terminal("sandvault", "attach") as terminal:
        terminal.expect(r"\n30 101\r")
        terminal.send("exit $kept\n")
        assert terminal.wait() == 42


def test_a_detached_run_takes_lines_and_ctrl_c_from_whoever_attaches(common):
    session = detach(common, "trap 'exit 9' INT; echo ready; read line; echo got $line; while :; do sleep 0.1; done")
    with common.terminal("sandvault", "attach", session) as terminal:
        terminal.expect("ready")
        terminal.send("this\r")
        terminal.expect("got this")
        terminal.send("\x03")
        assert terminal.wait() == 9


def test_stop_ends_one_of_two_sessions_that_share_a_project(common):
    one, other = (detach(common, "echo up; exec sleep 300") for _ in range(2))
    wait_for(lambda: common.sv("logs", one).stdout == "up\n")
    common.sv("stop", one, check=True)
    assert one not in running(common) and other in running(common)
    assert "stopped" in common.sv("logs", "-f", one).stdout
    common.sv("stop", other, check=True)
    wait_for(lambda: not [process for process in processes() if "--detach" in process[3]], "the holders' end")


def test_scrollback_keeps_the_last_megabyte_in_whole_lines(common):
    session = detach(common, "seq 500000")
    common.sv("logs", "-f", session, check=True)
    kept = common.sv("logs", session).stdout
    assert 800_000 < len(kept) <= 1 << 20
    numbers = [int(line) for line in kept.splitlines()]
    assert numbers == list(range(numbers[0], 500001))


def test_a_replay_asks_the_terminal_no_old_questions(common):
    session = detach(
        common, r"printf 'a\033[6nb\033[cc\033]11;?\007\033]52;c;?\007\033Ptmux;\033\033]4;0;?\007\033\\\033[1md'"
    )
    common.sv("logs", "-f", session, check=True)
    assert common.sv("logs", session).stdout == "abc\033[1md"


def test_only_your_own_detached_sessions_can_be_viewed(common, bob):
    session = detach(common, "echo private")
    assert common.sv("logs", "-f", session).stdout == "private\n"
    assert "no detached session" in bob.sv("logs", session).stderr
    with common.session() as attended:
        assert "without --detach" in common.sv("attach", attended.id).stderr


def test_a_lease_does_not_run_out_while_someone_is_attached(common):
    start = "sandvault attach $(sandvault run --detach --lease 2s -- sh -c 'sleep 2.5; exit 5')"
    assert common.call("sh", "-c", start).returncode == 5


def test_logs_of_a_running_session_end_quietly_when_their_reader_has_had_enough(common):
    session = detach(common, "seq 100000; exec sleep 300")
    wait_for(lambda: common.sv("logs", session).stdout.endswith("100000\n"))
    for follow in "", "-f":
        result = common.call("bash", "-c", f"set -o pipefail; sandvault logs {follow} {session} | head -1")
        assert (result.returncode, result.stdout, result.stderr) == (128 + signal.SIGPIPE, "1\n", "")
    common.sv("stop", session, check=True)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
def test_a_session_whose_id_cannot_be_written_is_named_on_standard_error(common):
    result = common.call("sh", "-c", "sandvault run --detach -- echo up >/dev/full")
    assert result.returncode == 125
    assert common.sv("logs", "-f", result.stderr.split()[2]).stdout == "up\n"
