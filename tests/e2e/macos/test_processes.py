"""ps, pgrep and pkill in a macOS session. These run on a Mac too, so they use no root."""

import re

import pytest
from harness import MACOS, ON_A_MAC

pytestmark = pytest.mark.skipif(not MACOS, reason="on macOS alone: `make shape` runs it here")
# Starts two sleepers, $old and $new, and waits until each has become `sleep`.
SLEEPERS = """
    start() { sleep $1 >/dev/null 2>&1 & until [ "$(ps -o ucomm= -p $!)" = sleep ]; do :; done; }
    start 601; old=$!; start 602; new=$!
"""


def outputs(project, *commands, options=()):
    """Runs each beside the sleepers. Gives its lines, with names in place of the IDs, and then its exit status."""
    script = SLEEPERS + 'echo "$old $new $$ $PPID"\n' + "".join(f'{each} 2>&1\necho "[$?]"\n' for each in commands)
    pids, _, text = project.sh(script, *options, check=True).stdout.partition("\n")
    for pid, name in zip(pids.split(), ("OLD", "NEW", "SHELL", "GUEST")):
        text = re.sub(rf"(?<![\w.:-])(?<!sleep ){pid}(?![\w.:])", name, text)
    return [
        [*(" ".join(line.split()) for line in lines.splitlines()), int(status)]
        for lines, status in re.findall(r"(.*?)^\[(\d+)\]\n", text, re.S | re.M)
    ]


def check(project, expected, **keywords):
    assert dict(zip(expected, outputs(project, *expected, **keywords), strict=True)) == expected


def test_ps_takes_the_forms_that_scripts_use(common):
    check(
        common,
        {
            "ps -p $old -o comm=": ["sleep", 0],
            "ps -o ppid=,command= -p $old": ["SHELL sleep 601", 0],
            "ps -o pid= -o args= -p $old,$new": ["OLD sleep 601", "NEW sleep 602", 0],
            "ps -co pid=ID,command $new": ["ID COMMAND", "NEW sleep", 0],
            "ps -A -o pid,ppid,stat,command | grep '60[1]$'": ["OLD SHELL S sleep 601", 0],
            "ps axo pid,command | grep '60[2]$'": ["NEW sleep 602", 0],
            "ps -o pid --no-headers --ppid $$ | head -2": ["OLD", "NEW", 0],
            "ps -o pid --ppid $old": ["PID", 1],
            "ps -p 1 -o pid=": [1],
            'ps -U "$USER" -o ucomm= | grep -c sleep': ["2", 0],
            "kill -STOP $old; until ps -o stat= -p $old | grep T; do :; done": ["T", 0],
        },
    )


def test_the_usual_listings_have_the_columns_of_macos(common):
    aux, full, started = outputs(common, "ps aux", "ps -ef", "ps -o lstart=,etime= -p $old")
    assert aux[0] == "USER PID %CPU %MEM VSZ RSS TT STAT STARTED TIME COMMAND"
    assert [row.split()[1] for row in aux[:-1] if row.split()[10:] == ["sleep", "601"]] == ["OLD"]
    assert full[0] == "UID PID PPID C STIME TTY TIME CMD"
    assert [row.split()[1:3] for row in full[:-1] if row.split()[7:] == ["sleep", "602"]] == [["NEW", "SHELL"]]
    assert re.fullmatch(r"\w{3} \w{3} \w+ \d\d:\d\d:\d\d \w+ \d\d:\d\d", started[0])


def test_ps_names_the_terminal_and_its_foreground(common):
    with common.terminal("sandvault", "run", "--", "sh", "-c", "ps -o stat=,tty= -p $$; true") as terminal:
        terminal.expect(r"[RS]\+ +ttys\d{3}")


def test_pgrep_chooses_as_that_of_macos_does(common):
    check(
        common,
        {
            "pgrep -P $$": ["OLD", "NEW", 0],
            "pgrep -P $old": [1],
            "pgrep -l slee": ["OLD sleep", "NEW sleep", 0],
            "pgrep -x slee": [1],
            "pgrep -xi -d, SLEEP": ["OLD,NEW", 0],
            "pgrep 601": [1],
            "pgrep -lf 'sleep 60[1]'": ["OLD sleep 601", 0],
            "pgrep -n sleep": ["NEW", 0],
            "pgrep -o sleep": ["OLD", 0],
            "pgrep -q sleep": [0],
            "pgrep -g 0": ["OLD", "NEW", 0],
            "pgrep -f only-in-the-shells-own-line": [1],
            "pgrep -af only-in-the-shells-own-line": ["SHELL", 0],
            "pgrep -f AGENT_ROO[T]=": [1],
        },
    )


def test_pkill_signals_what_matches_and_nothing_else(common):
    check(
        common,
        {
            "pkill -f 'sleep 601'; wait $old 2>/dev/null; (exit $?)": [143],
            "pkill -0 sleep": [0],
            "pkill -9 -x sleep; wait $new 2>/dev/null; (exit $?)": [137],
            "pkill -SIGKILL sleep": [1],
        },
    )


def test_pkill_never_takes_the_guest(common):
    check(
        common,
        {
            "ps -o ucomm= -p $PPID": ["sandvault-guest", 0],
            "ps -Ao ucomm | grep -c sandvault-gues": ["0", 1],
            "pkill -9 -a sandvault-gues": [1],
            "pkill -9 -v nothing-has-this-name": [0],
            "echo alive": ["alive", 0],
        },
    )


def test_another_session_of_the_project_is_neither_shown_nor_signalled(common):
    with common.session(SLEEPERS + "echo $old; read _; pgrep -f 'sleep 60[1]'") as other:
        pid = other.stdout.readline().strip()
        assert common.sh(f"ps -p {pid} -o pid=; pkill -9 sleep; echo $?").stdout == "1\n"
        assert other.communicate("\n")[0] == f"{pid}\n"


def test_what_is_not_supported_is_named_with_the_status_of_macos(common):
    expected = {
        "ps -E": ("no option -E", 1),
        "ps -o wchan": ("no column 'wchan'", 1),
        "ps -p x": ("not a process ID", 1),
        "ps aux --sort=-%mem": ("no option --sort", 1),
        "pgrep": ("give a pattern", 2),
        "pgrep --ignore-ancestors x": ("no option --ignore-ancestors", 2),
        "pgrep '('": ("not a regular expression", 2),
        "pkill -P ''": ("empty list", 2),
        "pkill -f ''": ("pattern is empty", 2),
        "pkill -f sleep -9": ("must come before", 2),
    }
    for (message, status), output in zip(expected.values(), outputs(common, *expected), strict=True):
        assert message in output[0]
        assert output[-1] == status


@pytest.mark.skipif(ON_A_MAC, reason="the stand-in plays the refusal")
def test_if_macos_withholds_command_lines_pgrep_says_so_and_goes_by_the_path(common):
    warning = "pgrep: macOS withholds command lines here, so -f matches only each program's path"
    expected = {"pgrep -f bin/sleep": [warning, "OLD", "NEW", 0], "pgrep -x sleep": ["OLD", "NEW", 0]}
    check(common, expected, options=["--env", "SHAPE_NO_PROCARGS=1"])
