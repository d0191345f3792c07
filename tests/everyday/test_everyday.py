"""Runs each line of commands.txt outside a sandbox and inside one, and compares what they leave."""

import fnmatch
import os
import re
import shlex
import shutil
from pathlib import Path

import origins
import pytest
import registries
from harness import SOURCE, Project, User
from starts import COMMON, HOME, SET_UP, STARTS
from trees import read_tree

LINES = (Path(__file__).parent / "commands.txt").read_text().splitlines()
ROWS = [line.split(maxsplit=1) for line in LINES if line and not line.startswith("#")]
FROM_NPM = SOURCE / "build/everyday/node_modules"
FROM_CONDA = SOURCE / "build/tools/everyday/bin"
# Only their being there is compared, since they hold times, random names or the path of a cache.
VOLATILE = """.git .hg .jj .gradle target build .pytest_cache *__pycache__ .yarn/install-state.gz */uv_cache.json
node_modules/.yarn-state.yml node_modules/.yarn-integrity node_modules/.modules.yaml
node_modules/.pnpm-workspace-state*.json""".split()
HISTORY = "git log --branches --topo-order --format='%T %an %ae %s %D'; git status --porcelain"


@pytest.fixture(scope="module")
def erin(root):
    """Has the tools on her PATH, and a registry for each."""
    user = User.create("erin")
    for name, text in HOME.items():
        user.write(name, text, 0o600)
    (user.mkdir("bin") / "yarn1").symlink_to(FROM_NPM / "yarn/bin/yarn.js")
    node = Path(shutil.which("node")).parent
    folders = [user.home / "bin", FROM_NPM / ".bin", "/usr/bin", "/usr/local/bin", node, FROM_CONDA]
    user.path = ":".join(map(str, [*folders, *Path("/usr/lib/postgresql").glob("*/bin")]))
    # Debian's package leaves this to the members of its own group.
    Path("/run/postgresql").mkdir()
    os.chown("/run/postgresql", user.uid, user.gid)
    origins.build_internet(Path("/tmp/certificates"))
    with Path("/etc/hosts").open("a") as hosts:
        print(origins.PUBLIC, *registries.HOSTS, file=hosts)
    with origins.Server(origins.PUBLIC, 80) as server:
        server.routes["/"] = registries.route()
        yield user


def is_below_a_volatile_path(path):
    return any(fnmatch.fnmatch(path, f"{pattern}/*") for pattern in VOLATILE)


def describe(project):
    tree = {path: entry for path, entry in read_tree(project.path).items() if not is_below_a_volatile_path(path)}
    for pattern in VOLATILE:
        tree |= dict.fromkeys(fnmatch.filter(tree, pattern))
    # The session changes its own copy.
    del tree[".env"]
    return {**tree, "history": project.call("sh", "-c", HISTORY, check=True).stdout}


def run_from_the_start(project, start, command, prefix):
    """Returns what it leaves. `prefix` goes before each part that is to run inside."""
    shutil.rmtree(project.path)
    for name, text in {**COMMON, **STARTS[start]}.items():
        project.write(name, text)
    project.call("sh", "-c", SET_UP, check=True)
    marked = command if "{{" in command else f"{{{{ {command} }}}}"
    script = re.sub(r"\{\{ (.*?) \}\}", lambda part: f"{prefix} sh -c {shlex.quote(part[1])}", marked)
    variables = {"PATH": project.user.path, "TMPDIR": str(project.user.folder("tmp"))}
    result = project.call("sh", "-c", script, env=variables, timeout=180)
    assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}"
    return describe(project)


@pytest.mark.parametrize(("start", "command"), ROWS, ids=[command[:60] for _, command in ROWS])
def test_a_command_does_inside_what_it_does_outside(erin, start, command):
    project = Project(erin, erin.folder("project"))
    outside = run_from_the_start(project, start, command, "")
    inside = run_from_the_start(project, start, command, "sandvault run --")
    assert inside == outside
    assert (project / ".env").read_text() == COMMON[".env"]
