"""The very tests of local streams, arguments, statuses and terminals, with --host added to each command line."""

import copy

import pytest
from harness import Project
from session import test_streams, test_terminal

LOCAL_ONLY = {
    "test_a_project_can_have_any_name",
    "test_a_command_that_ignores_sigterm_is_killed_after_the_grace",  # names a file of this machine's
    "test_ps_lists_a_session_and_stop_ends_it",
    "test_stop_defaults_to_the_projects_latest_session",
    "test_the_environment_is_built_from_a_list",
    "test_a_variable_that_names_the_systems_certificates_still_leads_to_them_all",
}
for module in (test_streams, test_terminal):
    globals().update(
        {name: test for name, test in vars(module).items() if name[:5] == "test_" and name not in LOCAL_ONLY}
    )


@pytest.fixture(scope="module")
def common(rack, olive):
    """The same path is a project on both machines."""
    folder = olive.mkdir("streams")
    rack[0].user("olive", "mkdir streams")
    shim = olive.write(
        "shim/sandvault", f'#!/bin/sh\nexec /usr/local/bin/sandvault --host {rack[0].name} -C streams "$@"\n', 0o755
    )
    user = copy.copy(olive)
    user.popen = lambda *command, env=None, **keywords: olive.popen(
        *command, env={"PATH": f"{shim.parent}:/usr/bin:/bin", **(env or {})}, **keywords
    )
    project = Project(user, folder)
    assert project.run("touch", "there").returncode == 0
    assert (rack[0] / folder / "there").exists() and not (folder / "there").exists()
    return project
