"""Only known escape sequences reach a terminal, by whatever way a command's output gets there."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import SHARINGS

# The clipboard, kitty's remote control, iTerm2's files, APC, the title's report, a link to a file, and a C1 control.
UNKNOWN = (
    r"\033]52;c;?\007\033P@kitty-cmd{}\033\\\033]1337;File=:eA==\007\033_Gt=f;eA==\033\\\033[21t"
    r"\033]8;;file:///x\007\302\23321t"
)
PRINT = f"printf '<{UNKNOWN}\\033[1mbold>'"
EXACT = subprocess.run(["sh", "-c", PRINT], capture_output=True, check=True).stdout
FILTERED = b"<\x1b[1mbold>"
# Black on black, concealed, in line-drawing characters, in a region of two lines, and with a string left open.
OBSCURE = r"printf '\033]11;#000\007\033]4;3;#000\007\033[30;40;8m\033(0\033[1;2robscured\033]0;'"
RESETS = [b"\x1b]111\a", b"\x1b]104;3\a", b"\x1b[0m", b"\x1b(B", b"\x1b[r"]


def shown(project, line, script=PRINT, **keywords):
    """What a terminal gets from a shell's line, in which $0 is the script."""
    with project.terminal("sh", "-c", line, script, **keywords) as terminal:
        terminal.wait()
        return terminal.output


def test_without_sandvault_the_terminal_gets_everything(common):
    assert shown(common, 'sh -c "$0"') == EXACT


@pytest.mark.parametrize(
    "line",
    [
        'sandvault run sh -c "$0"',
        'sandvault run -T sh -c "$0"',
        'sandvault run -T sh -c "$0" 2>/dev/null </dev/null',
        'sandvault run -T sh -c "$0 >&2" >/dev/null',
        'true | sandvault run sh -c "$0 >&2" | cat',
        'sandvault run sh -c "$0 >/dev/tty" >/dev/null 2>&1',
        'id=$(sandvault run --detach sh -c "$0"); sandvault logs -f $id >/dev/null; sandvault logs $id',
        'sandvault logs -f $(sandvault run --detach sh -c "$0; sleep 0.1")',
        'sandvault attach $(sandvault run --detach sh -c "$0; sleep 0.1")',
    ],
)
def test_only_known_sequences_reach_a_terminal(common, line):
    assert FILTERED in shown(common, line)


def test_a_pipe_or_a_file_gets_the_exact_bytes(project):
    shown(project, 'sandvault run sh -c "$0" | cat >piped; sandvault run -T sh -c "$0" >file')
    assert (project / "piped").read_bytes() == EXACT
    assert (project / "file").read_bytes() == EXACT


def test_a_detached_scripts_log_keeps_its_bytes(common):
    session = common.sh(r"printf '\001\233\033_x\033\\'", "--detach", check=True).stdout.strip()
    assert common.sv("logs", "-f", session, text=False).stdout == b"\x01\x9b\x1b_x\x1b\\"


def test_only_a_command_with_a_terminal_writes_the_clipboard(common):
    script = r"printf '<\033]52;c;aGk=\007>'"
    assert shown(common, 'sandvault run sh -c "$0"', script) == b"<\x1b]52;c;aGk=\a>"
    assert shown(common, 'sandvault run -T sh -c "$0"', script) == b"<>"


def test_a_recording_is_safe_to_play(project):
    project.write("recorded.json", json.dumps({"audit": {"terminal": True}}))
    session = project.sh(f"echo $SANDVAULT_SESSION; {PRINT}", "--policy", "recorded.json").stdout.split()[0]
    (cast,) = Path(project.user.home).rglob(f"{session}.cast")
    played = "".join(json.loads(line)[2] for line in cast.read_text().splitlines()[1:])
    assert FILTERED.decode() in played


def between(output, first, second):
    return re.search(b"%s(.*?)%s" % (first, second), output, re.DOTALL).group(1)


@pytest.mark.parametrize("sharing", SHARINGS)
@pytest.mark.parametrize("option", ["", "-T", "--overlay"])
def test_the_terminal_is_made_legible_before_the_warning_at_the_end(project, sharing, option):
    line = f'sandvault run {option} --share {sharing} sh -c "$0"'
    output = shown(project, line, f"echo x >.envrc; {OBSCURE}", env={"NO_COLOR": "1"})
    before_warning = between(output, b"obscured", b"sandvault: ")
    assert [reset for reset in RESETS if reset not in before_warning] == []
    assert b"\x1b]0;" not in output


@pytest.mark.parametrize("options", [[], ["-T"]])
def test_the_terminal_is_made_legible_before_a_question_during_the_session(common, options):
    script = f"{OBSCURE}; read _; sandvault ask why >/dev/null 2>&1"
    with common.terminal("sandvault", "run", *options, "sh", "-c", script, env={"NO_COLOR": "1"}) as terminal:
        terminal.expect("obscured")
        terminal.send("go\n")
        terminal.expect("to answer, run")
        before_question = between(terminal.output, b"obscured", b"to answer, run")
    assert [reset for reset in RESETS if reset not in before_question] == []
