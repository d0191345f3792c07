"""The cost of a held call: deleting files beside a stand-in, and looking them up under --learn."""

import subprocess
import time

from harness import User
from measure import become, interleave, report

FILL = "mkdir tree && cd tree && seq 20000 | xargs touch"

alice = User.create("alice")
plain, redacted = alice.project(), alice.project()
redacted.write(".env", "KEY=secret\n")
become(alice, plain.path)


def time_on_a_tree(project, command, *options):
    subprocess.run(["sh", "-c", f"rm -rf tree; {FILL}"], cwd=project.path, check=True)
    start = time.perf_counter()
    words = ["sandvault", "run", *options, "--", "sh", "-c", command]
    subprocess.run(words, cwd=project.path, check=True, capture_output=True)
    return time.perf_counter() - start


deleting = {
    "with a stand-in": lambda: time_on_a_tree(redacted, "rm -r tree"),
    "with none": lambda: time_on_a_tree(plain, "rm -r tree"),
}
report("Deleting 20,000 files", interleave(deleting, 5), "with none")
looking = {
    "with --learn": lambda: time_on_a_tree(plain, "ls -l tree", "--learn"),
    "without": lambda: time_on_a_tree(plain, "ls -l tree"),
}
report("Examining 20,000 files", interleave(looking, 5), "without")
