"""The optional records of a session's output and of the programs that it runs."""

import hashlib
import json
from pathlib import Path

from evidence import records, session_of
from harness import needs_namespaces
from layers import ceiling

TOKEN = "ghp_" + "a1B2" * 9


def programs_of(project, script, *options):
    session = session_of(project, script, *options)
    return [
        (each["program"], each["command"])
        for each in records(project.user, "--session", session, "--event", "program.run")
    ]


def test_nothing_is_recorded_unless_asked(common, alice):
    assert programs_of(common, "/bin/true") == []
    assert records(alice, "--event", "session.recording", "--session", session_of(common)) == []


def test_a_terminal_is_recorded_as_an_asciicast_without_tokens_or_a_typed_password(common, alice):
    script = f"stty -echo; echo ready; read word; echo {TOKEN[:9]}''{TOKEN[9:]}; stty size; echo café"
    with common.terminal("sandvault", "run", "--record", "sh", "-c", script, rows=30, columns=100) as terminal:
        terminal.expect("ready")
        terminal.send("typed-password\n")
        terminal.expect(TOKEN)
        assert terminal.wait() == 0
    record = records(alice, "--event", "session.recording")[-1]
    contents = Path(record["path"]).read_bytes()
    assert record["digest"] == hashlib.blake2b(contents, digest_size=32).hexdigest()
    assert Path(record["path"]).stat().st_mode & 0o777 == 0o600
    header, *events = map(json.loads, contents.splitlines())
    assert (header["version"], header["width"], header["height"]) == (2, 100, 30)
    assert "".join(text for _, _, text in events) == "ready\r\n[REDACTED]\r\n30 100\r\ncafé\r\n"
    assert [time for time, _, _ in events] == sorted(time for time, _, _ in events)


@needs_namespaces("recording the programs that run")
def test_each_program_is_recorded_once_with_its_arguments(common):
    script = f"env true 'a b' {TOKEN}; cd /tmp; cp /bin/true copy; (./copy &) | /bin/cat; no-such-program"
    programs = programs_of(common, script, "--record-programs")
    assert [Path(program).name for program, _ in programs[:4]] == ["sh", "env", "true", "cp"]
    assert programs[2][1] == ["true", "a b", "[REDACTED]"]
    assert sorted(programs[4:]) == [("/bin/cat", ["/bin/cat"]), ("/tmp/copy", ["./copy"])]


@needs_namespaces("recording the programs that run")
def test_a_program_run_by_descriptor_or_with_hidden_memory_is_still_seen(common):
    by_descriptor = "import os; os.execve(os.open('/usr/bin/true', 0), ['disguise'], {})"
    hidden = "import ctypes, os; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); os.execv('/usr/bin/true', ['x'])"
    programs = programs_of(common, f'python3 -c "{by_descriptor}"; python3 -c "{hidden}"', "--record-programs")
    assert ("/usr/bin/true", ["disguise"]) in programs and programs[-1] == ("?", [])


@needs_namespaces("recording the programs that run")
def test_the_ceiling_turns_recording_on_and_no_policy_turns_it_off(common, alice):
    opt_out = alice.write("opt-out.json", '{"audit": {"programs": false}}')
    with ceiling(audit={"programs": True}):
        assert programs_of(common, "true")
        assert common.sh("true", "--policy", opt_out).returncode == 125
