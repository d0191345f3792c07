"""Usage: layers.py FILE...

Checks the includes of the product's C files against the layers that docs/architecture.md draws. A file may include
its own folder, a folder on an earlier line, or one on its own line as long as that makes no cycle.

It also checks that the CLI starts programs only through cli/fs/programs.h.
"""

from __future__ import annotations

import graphlib
import re
import sys
from pathlib import Path

LIBRARY = [
    ["lib/base"],
    ["lib/proto"],
    ["lib/policy", "lib/git", "lib/audit", "lib/seatbelt", "lib/confine", "lib/dotenv"],
]
CLI = [
    ["cli/fs", "cli/ui", "cli/client"],
    ["cli/redact"],
    [
        "cli/carry",
        "cli/secrets",
        "cli/git",
        "cli/project",
        "cli/policy",
        "cli/move",
        "cli/tty",
        "cli/snapshot",
        "cli/audit",
        "cli/detach",
        "cli/simulator",
    ],
    ["cli/session"],
    ["cli/tools", "cli/mcp", "cli/verify", "cli/remote", "cli/admin", "cli/fleet", "cli/doctor", "cli/git_bridge"],
    ["cli/commands"],
    ["cli"],
]
# Each is a program of its own, which includes the library and no other program.
PROGRAMS = [
    "helper/root",
    "helper/supervisor",
    "helper/gateway",
    "helper/recorder",
    "helper/inside/guest",
    "helper/inside/enter",
    "helper/inside/probe",
    "helper/inside/ps",
    "cli/ssh",
]
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"([^"]+)"|<((?:cli|helper|lib)/[^>]+)>)')

START = re.compile(r"\b(spawn_start|spawn_fork|spawn_become|posix_spawnp?|exec[lv]p?e?|popen|system)\b(?=[(,])")
MAY_START = {
    "cli/fs/programs.c",
    "cli/admin/linux/daemon.c",  # root's copy of the helper, by its path
    "cli/verify/walls.c",  # root's copy of the probe, by its path
    "cli/commands/template.c",  # only inside a sandbox
}


def allowed_folders() -> dict[str, set[str]]:
    """For each folder, those that it may include."""
    allowed: dict[str, set[str]] = {}
    seen: set[str] = set()
    for layer in LIBRARY + CLI:
        seen = seen | set(layer)
        for folder in layer:
            allowed[folder] = seen
    library = {folder for layer in LIBRARY for folder in layer}
    for program in PROGRAMS:
        allowed[program] = library | {program}
    return allowed


def folder_of(path: str) -> str:
    """A platform's subfolder counts as its parent."""
    folder = Path(path).parent
    if folder.name in ("linux", "darwin"):
        folder = folder.parent
    return str(folder)


def find_faults(paths: list[str]) -> list[str]:
    allowed = allowed_folders()
    faults = []
    # For each folder, the others that it includes, with one place where it does.
    edges: dict[str, dict[str, str]] = {folder: {} for folder in allowed}
    for path in paths:
        folder = folder_of(path)
        if folder not in allowed:
            faults.append(f"{path}: {folder} is in no layer; add it to mk/layers.py and docs/architecture.md")
            continue
        for number, line in enumerate(Path(path).read_text().splitlines(), 1):
            is_checked = path.startswith("cli/") and folder not in PROGRAMS and path not in MAY_START
            if is_checked and START.search(line.partition("//")[0].partition('"')[0]):
                faults.append(f"{path}:{number}: start programs with cli/fs/programs.h, which checks who wrote them")
            match = INCLUDE.match(line)
            if not match:
                continue
            header = match[1] or match[2]
            included = folder_of(header)
            if included not in allowed:
                faults.append(f"{path}:{number}: {header} is in no layer; name a header from the top of the tree")
            elif included not in allowed[folder]:
                faults.append(
                    f"{path}:{number}: {folder} may not include {header}; move what both need to a lower layer"
                )
            elif included != folder:
                edges[folder].setdefault(included, f"{path}:{number} includes {header}")
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        places = [edges[includer][included] for included, includer in zip(cycle, cycle[1:])]
        faults.append("these includes make a cycle of folders: " + "; ".join(places))
    return faults


if __name__ == "__main__":
    found = find_faults(sys.argv[1:])
    sys.exit("\n".join(found) if found else 0)
