"""The terminal's filter, for a command on another host."""

import pytest
from hosts import RemoteProject


@pytest.mark.parametrize("options", [[], ["-T"]])
def test_a_hosts_output_is_filtered_and_its_warnings_are_legible(rack, olive, options):
    rack[0].user("olive", "rm -rf drawn && mkdir drawn")
    app = RemoteProject(rack[0], None, "-C", "drawn")
    script = r"echo x >.envrc; printf '<\033[21t\033]1337;x\007>\033[30;40m\033]0;'"
    with app.terminal("sandvault", "run", *app.where, *options, "sh", "-c", script, env={"NO_COLOR": "1"}) as terminal:
        terminal.wait()
    assert b"<>\x1b[30;40m\x1b[0msandvault: .envrc has changed" in terminal.output
