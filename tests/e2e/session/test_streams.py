"""`run` behaves as the command itself would: streams, arguments, statuses and signals."""

import os
import random
import signal
import subprocess

import pytest
from harness import PATIENCE, wait_for

NOISE = random.Random(1).randbytes(1 << 20)


def test_random_bytes_pass_unchanged_through_pipes(common):
    result = common.run("cat", input=NOISE)
    assert (result.returncode, result.stdout == NOISE, result.stderr) == (0, True, b"")


@pytest.mark.parametrize("redirect", [">", ">>"])
def test_random_bytes_pass_unchanged_between_files(common, redirect):
    folder = common.user.folder()
    common.user.write(folder / "in", NOISE)
    common.call("sh", "-c", f"sandvault run cat <{folder}/in {redirect}{folder}/out", check=True)
    assert (folder / "out").read_bytes() == NOISE


def test_the_streams_can_be_opened_by_name(common):
    result = common.sh("cat /dev/stdin >/dev/stdout; echo x >/dev/stderr", input="in")
    assert (result.stdout, result.stderr) == ("in", "x\n")


def test_output_and_errors_keep_their_order_in_one_pipe(common):
    result = common.sh("for i in $(seq 200); do echo $i; echo -$i >&2; done", stderr=subprocess.STDOUT)
    assert result.stdout.split() == [word for i in range(1, 201) for word in (str(i), f"-{i}")]


def test_a_reader_that_leaves_ends_the_writer(common):
    result = common.call("bash", "-c", "sandvault run yes | head -1; echo ${PIPESTATUS[0]}")
    assert (result.stdout, result.stderr) == ("y\n141\n", "")


def test_the_end_of_output_does_not_wait_for_input(common):
    with common.user.popen("sandvault", "run", "echo", "done", cwd=common.path) as process:
        assert process.wait(PATIENCE) == 0
        assert process.stdout.read() == "done\n"


def test_output_that_cannot_be_written_is_an_error(common):
    result = common.call("sh", "-c", "sandvault run echo lost >/dev/full")
    assert result.returncode == 125 and "No space left" in result.stderr


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["true"], 0),
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill $$"], 143),
        (["sh", "-c", "kill -9 $$"], 137),
        (["sh", "-c", "kill -STOP $$; exit 7"], 7),
        (["no-such-command"], 127),
        (["/etc/passwd"], 126),
    ],
)
def test_the_exit_status_is_the_commands(common, command, status):
    assert common.run(*command).returncode == status


def test_odd_signal_state_in_the_caller_is_not_inherited(common):
    def disturb():
        for number in (signal.SIGCHLD, signal.SIGPIPE, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())

    assert common.sh("kill $$; exit 3", preexec_fn=disturb).returncode == 143


@pytest.mark.parametrize("redirects", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-", "</", "0>/dev/null", "1</dev/null"])
def test_odd_descriptors_in_the_caller_do_not_hang(common, redirects):
    assert common.call("sh", "-c", f"sandvault run sh -c 'cat; echo x; exit 42' {redirects}").returncode == 42


def test_streams_that_do_not_block_lose_nothing(common):
    result = common.run("cat", input=NOISE, preexec_fn=lambda: [os.set_blocking(fd, False) for fd in range(3)])
    assert result.stdout == NOISE


def test_the_callers_other_descriptors_stay_outside(common):
    command = "sh -c 'head -c 5 <&7 || echo closed'"
    assert common.call("sh", "-c", f"exec 7</etc/passwd; {command}", check=True).stdout == "root:"
    inside = common.call("sh", "-c", f"exec 7</etc/passwd; sandvault run {command}", check=True)
    assert inside.stdout == "closed\n"
    assert "Bad file descriptor" in inside.stderr


def test_arguments_are_never_parsed_again(common):
    words = [b"a b", b"[x]", b"*", b"'\"", b"line\nbreak", b"$(id)", b"", "日本語".encode(), b"\xff", b"-sS", b"--help"]
    result = common.sv("run", "printf", r"%s\0", *words, input=b"")
    assert result.stdout.split(b"\0")[:-1] == words


def test_a_megabyte_of_arguments_arrives(common):
    assert common.run("sh", "-c", "echo $#", "-", *["x" * 1000] * 1000).stdout == "1000\n"


def test_a_project_can_have_any_name(alice):
    folder = alice.mkdir("-a [b]* 'c\" $(d),\\:\n\x1b[31mü")
    result = alice.sv("run", "sh", "-c", 'printf %s "$PWD" >here', cwd=folder, check=True)
    assert (folder / "here").read_text() == str(folder) and result.stderr == ""
    assert alice.json("project", "info", cwd=folder)["path"] == str(folder)
    listed = alice.sv("project", "list", check=True).stdout
    assert "[31mü" in listed
    assert "\x1b" not in listed


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2"])
def test_a_signal_to_the_cli_reaches_the_command(common, name):
    with common.session(f"trap 'exit 9' {name}; echo ready; sleep 99 & wait") as session:
        session.stdout.readline()
        session.send_signal(getattr(signal, f"SIG{name}"))
        assert session.wait(PATIENCE) == 9


def test_a_time_limit_sends_sigterm_and_exits_124(common):
    result = common.sh("trap 'echo asked; exit 0' TERM; sleep 99 & wait", "--timeout", "700ms")
    assert (result.returncode, result.stdout) == (124, "asked\n") and "time limit" in result.stderr
    assert common.sh("exit 5", "--timeout", "1m").returncode == 5


def test_a_command_that_ignores_sigterm_is_killed_after_the_grace(common):
    policy = common.user.write(common.user.folder() / "policy.json", '{"limits": {"grace": "100ms"}}')
    assert common.sh("trap '' TERM; sleep 999", "--timeout", "300ms", "--policy", policy).returncode == 124


def test_ps_lists_a_session_and_stop_ends_it(common):
    with common.session("sleep 99") as session:
        (row,) = common.json("ps")
        assert row["id"] == session.id and row["project"] == str(common.path)
        assert "sleep 99" in row["command"] and row["started"].endswith("Z")
        common.sv("stop", session.id[:6], check=True)
        assert common.json("ps") == []
        assert session.wait(PATIENCE) == 143


def test_stop_defaults_to_the_projects_latest_session(common):
    with common.session() as first, common.session() as second:
        common.sv("stop", check=True)
        wait_for(second.poll)
        assert [row["id"] for row in common.json("ps")] == [first.id]


def test_the_environment_is_built_from_a_list(common):
    outer = {"API_TOKEN": "secret", "SSH_AUTH_SOCK": "/tmp/agent", "LD_PRELOAD": "", "WANTED": "a=b c"}
    result = common.run("env", "-0", options=["--env", "WANTED", "--env", "SET=1 2"], env=outer)
    inner = dict(entry.split("=", 1) for entry in result.stdout.split("\0")[:-1])
    info = common.info()
    assert not {"API_TOKEN", "SSH_AUTH_SOCK", "LD_PRELOAD"} & inner.keys()
    assert (inner["WANTED"], inner["SET"], inner["TERM"]) == ("a=b c", "1 2", "xterm")
    assert (inner["HOME"], inner["USER"], inner["SANDVAULT_SHARED"]) == (info["home"], info["account"], info["shared"])
    assert (inner["SANDVAULT_PROJECT"], inner["TMPDIR"]) == (str(common.path), inner["AGENT_ROOT"] + "/tmp")


def test_the_callers_umask_holds_inside(common):
    assert common.sh("umask", umask=0o027).stdout == "0027\n"


def test_a_variable_that_names_the_systems_certificates_still_leads_to_them_all(common):
    bundle = next(path for path in ("/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/cert.pem") if os.path.exists(path))
    script = 'grep -c BEGIN "$NODE_EXTRA_CA_CERTS"'
    outside = int(common.call("grep", "-c", "BEGIN", bundle).stdout)
    assert int(common.sh(script, "--offline", env={"NODE_EXTRA_CA_CERTS": bundle}, check=True).stdout) == outside
    # The one more is the session's own.
    assert int(common.sh(script, env={"NODE_EXTRA_CA_CERTS": bundle}).stdout) == outside + 1
    assert int(common.sh(script).stdout) == 1
