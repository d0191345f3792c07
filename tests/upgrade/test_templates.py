"""Templates that the released build saved."""

import pytest
from builds import before_upgrade


@before_upgrade
def template_home(machine):
    """Saves two templates, and gives the path that their home had."""
    project = machine.alice.project()
    home = project.sh("echo saved >~/file; echo $HOME", check=True).stdout
    for name in ("used", "removed"):
        project.sv("template", "save", name, check=True)
    return home


@pytest.mark.parametrize("sharing", ["idmap", "acl"])
def test_a_session_starts_from_a_template(template_home, alice, sharing):
    assert alice.project().sh("cat ~/file", "--template", "used", "--share", sharing).stdout == "saved\n"


def test_a_templates_home_keeps_its_path(template_home, alice):
    assert alice.project().sh("echo $HOME", "--template", "used").stdout == template_home


def test_a_template_is_listed_and_can_be_removed(template_home, alice):
    assert {template["name"] for template in alice.json("template", "list")} == {"used", "removed"}
    alice.sv("template", "remove", "removed", "--yes", check=True)
    assert {template["name"] for template in alice.json("template", "list")} == {"used"}
