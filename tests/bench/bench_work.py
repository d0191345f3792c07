"""Real work inside, beside the same work outside."""

import shutil

from harness import SOURCE, User
from measure import become, interleave, report

alice = User.create("alice")
project = alice.project()
become(alice, project.path)
shutil.copytree(SOURCE / "lib", project / "lib")

compile_all = ["sh", "-c", "for file in lib/base/*.c; do gcc -O2 -D_GNU_SOURCE -I. -c $file -o out.o || exit; done"]
compiles = {"inside": ["sandvault", "run", "--", *compile_all], "outside": compile_all}
report("Compiling sandvault's lib/base", interleave(compiles, 15), "outside", "s", 1)

SIZE_IN_GIB = 2
pipeline = f"dd if=/dev/zero bs=64K count={SIZE_IN_GIB << 14} status=none | {{}} | cat"
pipes = {name: ["sh", "-c", pipeline.format(name)] for name in ("sandvault run cat", "cat")}
rates = {name: SIZE_IN_GIB / seconds for name, seconds in interleave(pipes, 7).items()}
report("The middle of a pipeline", rates, "cat", "GiB/s", 1)
