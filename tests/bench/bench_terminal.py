"""Output to a terminal, through the filter and without sandvault."""

import os
import time

from harness import User
from measure import become, interleave, report

alice = User.create("alice")
project = alice.project()
become(alice, project.path)

SIZE_IN_MIB = 32
LINES = {
    "text": "The quick brown fox jumps over the lazy dog, and naïve code compiles.\n",
    "colours": "".join(f"\033[38;5;{colour}mword\033[m " for colour in range(12)) + "\033[K\n",
}


def rate(*command):
    """MiB a second that a terminal takes from the command."""
    start = time.perf_counter()
    pid, master = os.forkpty()
    if pid == 0:
        os.execvp(command[0], command)
    try:
        while os.read(master, 1 << 16):
            pass
    except OSError:
        pass
    assert os.waitpid(pid, 0)[1] == 0, command
    os.close(master)
    return SIZE_IN_MIB / (time.perf_counter() - start)


for name, line in LINES.items():
    (project / name).write_text(line * ((SIZE_IN_MIB << 20) // len(line)))
    contenders = {
        "sandvault run cat": lambda name=name: rate("sandvault", "run", "cat", name),
        "script -c cat": lambda name=name: rate("script", "-qc", f"cat {name}", "/dev/null"),
    }
    report(f"Output to a terminal: {name}", interleave(contenders, 5), "script -c cat", "MiB/s", 1)
