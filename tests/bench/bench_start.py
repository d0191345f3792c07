"""Start to exit of a command that does nothing, beside bubblewrap and Anthropic's sandbox-runtime."""

import subprocess
import time

from harness import SOURCE, User
from measure import become, interleave, report, time_command

BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp true".split()
SANDBOX_RUNTIME = [str(SOURCE / "build/peers/node_modules/.bin/srt"), "true"]


def rate(command, count=200):
    start = time.perf_counter()
    for _ in range(count):
        time_command(command)
    return count / (time.perf_counter() - start)


alice = User.create("alice")
small, large = alice.project(), alice.project()
become(alice, small.path)
for folder in range(2000):
    path = large / f"{folder // 50}/{folder}"
    path.mkdir(parents=True)
    for name in range(10):
        (path / str(name)).touch()
subprocess.run(["git", "-C", large.path, "add", "-A"], check=True)

contenders = {
    "sandvault": ["sandvault", "run", "--", "true"],
    "bubblewrap": BUBBLEWRAP,
}
interleave(contenders, 5)
report("Start to exit, 20 ms apart", interleave(contenders, 100, pause=0.02), "bubblewrap")
in_large = {
    "sandvault": ["sandvault", "run", "-C", str(large.path), "--", "true"],
    "sandvault, with snapshots": ["sandvault", "run", "--snapshot", "-C", str(large.path), "--", "true"],
    "git status": ["git", "-C", str(large.path), "status", "--porcelain"],
}
interleave(in_large, 3)
report("In a project of 20,000 files in 2,000 folders", interleave(in_large, 30, pause=0.02), "git status")
rates = {name: lambda name=name: rate(contenders[name]) for name in ("sandvault", "bubblewrap")}
report("Starts back to back", interleave(rates, 5, pause=0.2), "bubblewrap", "a second", 1)
slowest = {"sandvault": contenders["sandvault"], "sandbox-runtime": SANDBOX_RUNTIME}
report("Start to exit, 200 ms apart", interleave(slowest, 15, pause=0.2), "sandvault")
