"""mk/layers.py holds the includes to the layers that the architecture page draws."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKER = Path(__file__).resolve().parents[3] / "mk/layers.py"
CLEAN = {
    "lib/base/text.c": ["lib/base/text.h"],
    "lib/base/linux/platform.c": ["lib/base/text.h"],
    "cli/git/guard.c": ["cli/project/project.h", "cli/ui/output.h"],
    "cli/session/session.c": ["cli/git/guard.h", "lib/base/text.h"],
    "helper/gateway/main.c": ["helper/gateway/http.h", "lib/proto/wire.h"],
}


def check(folder, includes):
    for name, headers in includes.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("#include <stdio.h>\n" + "".join(f'#include "{header}"\n' for header in headers))
    return subprocess.run([sys.executable, CHECKER, *includes], cwd=folder, capture_output=True, text=True)


def test_a_clean_tree_passes(tmp_path):
    result = check(tmp_path, CLEAN)
    assert result.stderr == ""
    assert result.returncode == 0


@pytest.mark.parametrize(
    ("name", "header"),
    [
        pytest.param("cli/ui/parse.c", "cli/commands/agents.h", id="upward"),
        pytest.param("lib/base/darwin/platform.c", "lib/proto/wire.h", id="upward-from-a-platform"),
        pytest.param("helper/root/main.c", "helper/gateway/http.h", id="sideways-between-programs"),
        pytest.param("cli/session/start.c", "helper/root/monitor.h", id="from-the-cli-into-a-program"),
    ],
)
def test_an_include_that_breaks_the_layers_is_named(tmp_path, name, header):
    result = check(tmp_path, CLEAN | {name: [header]})
    assert result.returncode == 1
    assert result.stderr.startswith(f"{name}:2: ")
    assert f"may not include {header}" in result.stderr


def test_a_cycle_within_a_layer_is_named_with_each_of_its_includes(tmp_path):
    result = check(tmp_path, CLEAN | {"cli/project/project.c": ["cli/git/guard.h"]})
    assert result.returncode == 1
    assert "make a cycle" in result.stderr
    assert "cli/git/guard.c:2 includes cli/project/project.h" in result.stderr
    assert "cli/project/project.c:2 includes cli/git/guard.h" in result.stderr


def test_a_folder_that_is_in_no_layer_is_refused(tmp_path):
    result = check(tmp_path, CLEAN | {"cli/new/thing.c": []})
    assert result.returncode == 1
    assert "cli/new is in no layer" in result.stderr
