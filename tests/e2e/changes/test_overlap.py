"""The plan of an undo names the sessions whose work it would take back too."""

import pytest
from harness import SHARINGS
from trees import latest


def plan(project, session):
    return project.sv("undo", "--dry-run", session).stdout


@pytest.mark.parametrize("sharing", SHARINGS)
def test_the_plan_names_a_session_that_overlaps_or_is_still_running(project, sharing):
    options = "--snapshot", "--share", sharing
    project.sh("touch earlier", *options, check=True)
    earlier = latest(project)["id"]
    with project.session("touch alone; echo ready; read _; touch at-the-end", *options) as outer:
        outer.stdout.readline()
        project.sh("touch theirs; git config user.name x", *options, check=True)
        inner = latest(project)["id"]
        assert f"It overlaps session {outer.id} " in plan(project, inner)
        assert "overlaps" not in plan(project, earlier)
        assert f"Session {outer.id} (sh -c " in plan(project, earlier)
        outer.communicate("\n")
    project.write("between", "mine")
    project.sh("touch later", *options, check=True)

    told = plan(project, outer.id)
    assert f"It overlaps session {inner} (sh -c 'touch theirs" in told
    assert "whichever of them did it: .git/, theirs\n" in told
    assert "delete   theirs\n" in told
    assert told.count("overlaps") == 1
    assert "still running" not in told
    assert f"It overlaps session {outer.id} " in plan(project, inner)
    assert "overlaps" not in plan(project, latest(project)["id"]), "the control: one after the other is no overlap"


def test_the_plan_names_an_apply_that_was_made_during_the_session(project):
    project.sh("touch applied", "--overlay", check=True)
    with project.session("read _; touch own", "--snapshot") as session:
        assert f"Session {session.id} " in project.sv("apply", check=True).stdout
        applied = latest(project)["id"]
        session.communicate("\n")
    assert f"It overlaps the apply {applied}." in plan(project, session.id)


def test_the_plan_names_a_session_that_took_no_snapshot_and_has_ended(project):
    project.sh("true", check=True)
    with project.session() as around:
        with project.session("read _; touch own", "--snapshot") as session:
            within = project.sh("touch theirs; echo $SANDVAULT_SESSION", check=True).stdout.strip()
            session.communicate("\n")
        around.communicate("\n")
    project.sh("true", check=True)
    assert f"It overlaps sessions that have no snapshot: {within}, {around.id}.\n" in plan(project, session.id)
