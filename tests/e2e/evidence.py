"""The audit log, as the tests read it."""

import json
import os
import pwd
import shutil
from pathlib import Path

from harness import SOURCE, processes_of, wait_for

LOG = Path("/var/log/sandvault/audit")


def records(user, *filters):
    output = user.sv("audit", "log", "--json", *filters, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def session_of(project, script="true", *options, **keywords):
    """Runs a session to its end, and returns its ID."""
    result = project.sh(f"echo $SANDVAULT_SESSION; {script}", *options, **keywords)
    assert result.stdout, result.stderr
    return result.stdout.split()[0]


def recorder_pid():
    """Of the recorder itself, not one of its children."""
    running = [each for each in processes_of(pwd.getpwnam("_sandvault-recorder").pw_uid) if each[3]]
    return min(pid for pid, parent, _, _ in running if parent not in {each[0] for each in running})


def install_weakened():
    """Installs the build of mk/weakened.mk beside the real one. Returns its command, whose `setup` switches to it."""
    prefix = Path("/usr/local/weakened")
    shutil.copytree("/usr/local/libexec/sandvault", prefix / "libexec/sandvault")
    (prefix / "bin").mkdir()
    for program in (SOURCE / os.environ.get("BUILD", "build") / "weakened").iterdir():
        shutil.copy(program, prefix / ("bin" if program.name == "sandvault" else "libexec/sandvault"))
    return prefix / "bin/sandvault"


def question(user, session):
    """The one question that a session is waiting on."""
    (row,) = wait_for(lambda: [row for row in user.json("approvals") if row["session"] == session.id], "a question")
    return row


def answer(user, verdict, *options):
    """Waits for the one open question, answers it, and returns its text."""
    [question] = wait_for(lambda: user.json("approvals"), "a question")
    user.sv(verdict, question["id"], *options, check=True)
    return question["text"]
