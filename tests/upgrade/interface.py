"""The commands and flags that a build lists in its --help."""

import functools
import re
import subprocess
from typing import NamedTuple

# The name of a value stands one space after its flag, and is in capitals or is a list of choices.
FLAG = re.compile(r"^  (?:(-\w),|   ) (--[\w-]+)( [^\sa-z]| \w+\|)?", re.M)


class Flag(NamedTuple):
    name: str
    spellings: tuple
    takes_value: bool


def ask(build, *words):
    return subprocess.run([build.program, *words], capture_output=True, text=True, stdin=subprocess.DEVNULL)


@functools.cache
def flags_by_command(build, *command):
    """The flags of a command and of all those below it. A command is a tuple of words."""
    result = ask(build, *command, "--help")
    assert result.returncode == 0, result
    found = {
        command: [
            Flag(name, (letter, name) if letter else (name,), bool(value))
            for letter, name, value in FLAG.findall(result.stdout)
        ]
    }
    listed = result.stdout.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for word in re.findall(r"^  (\S+)", listed, re.M):
        found.update(flags_by_command(build, *command, word))
    return found
