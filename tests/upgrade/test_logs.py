"""The audit log, recordings and the output of detached sessions that the released build wrote."""

import hashlib
import json
from pathlib import Path
from types import SimpleNamespace

from builds import RELEASED, UserOfBuild, before_upgrade
from evidence import records, session_of
from harness import wait_for


@before_upgrade
def ended_detached(machine):
    project = machine.alice.project()
    session = project.sh("echo last words; exit 4", "--detach", check=True).stdout.strip()
    project.sv("logs", "--follow", session, check=True)
    wait_for(lambda: not project.is_running(session), "the session's end")
    return project, session


def test_the_output_of_an_ended_session_can_be_read(ended_detached):
    project, session = ended_detached
    assert project.sv("logs", session).stdout.strip() == "last words"


def test_the_latest_detached_session_is_found_and_has_its_status(ended_detached):
    project, _ = ended_detached
    with project.terminal("sandvault", "attach") as terminal:
        assert terminal.wait() == 4


@before_upgrade
def audited(machine):
    alice = machine.alice
    project = alice.project()
    session = session_of(project, "curl -s evil.test; echo recorded", "--record", "--record-programs")
    bundle = alice.write("released.jsonl", machine.root.sv("audit", "export", check=True).stdout)
    key = alice.write("released.pub", alice.sv("audit", "key", check=True).stdout)
    (verdict,) = alice.json("audit", "verify")
    written = records(alice, "--session", session)
    return SimpleNamespace(
        project=project, session=session, records=written, bundle=bundle, key=key, head=verdict["head"]
    )


def test_released_records_read_as_they_did(audited, alice):
    assert "network.denied" in [record["event"] for record in audited.records]
    assert records(alice, "--session", audited.session) == audited.records


def test_the_chain_goes_on_from_the_released_head_under_the_same_key(audited, alice):
    audited.project.sh("true", check=True)
    (verdict,) = alice.json("audit", "verify", "--key", audited.key, "--head", audited.head)
    assert verdict["ok"]
    assert verdict["head"] != audited.head


def test_the_new_recorder_found_nothing_to_recover(audited, machine):
    assert records(machine.root, "--event", "log.recovered") == []


def test_a_released_bundle_verifies(audited, alice):
    (verdict,) = alice.json("audit", "verify", audited.bundle, "--key", audited.key)
    assert verdict["ok"]


def test_an_auditor_with_the_released_build_verifies_a_new_bundle(audited, alice, machine):
    audited.project.sh("true", check=True)
    bundle = alice.write("new.jsonl", machine.root.sv("audit", "export", check=True).stdout)
    (verdict,) = UserOfBuild(alice.name, RELEASED).json("audit", "verify", bundle, "--key", audited.key)
    assert verdict["ok"]


def test_a_report_covers_a_released_session(audited, alice):
    alice.sv("audit", "report", "--output", "report.html", check=True)
    assert audited.session in (alice.home / "report.html").read_text()


def test_a_policy_is_suggested_from_a_released_denial(audited):
    suggestion = json.loads(audited.project.sv("policy", "suggest", audited.session, check=True).stdout)
    assert suggestion == {"network": {"allow": ["evil.test"]}}


def test_a_recording_is_where_the_log_says_and_has_its_digest(audited, alice):
    (record,) = records(alice, "--session", audited.session, "--event", "session.recording")
    recording = Path(record["path"]).read_bytes()
    assert b"recorded" in recording
    assert hashlib.blake2b(recording, digest_size=32).hexdigest() == record["digest"]
