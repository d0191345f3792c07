"""What sessions do reaches the audit log, a flood of it is summarised, and denials turn into a suggested policy."""

import json
import re

from evidence import LOG, records, session_of
from harness import SOURCE, wait_for
from layers import ceiling

KEY = "no-known-shape-0123"


def events_of(user, session, event):
    return records(user, "--session", session, "--event", event)


def secret_policy(user, **secret):
    document = {"secrets": {"DEMO": {"url": "http://api.test/v1", "url_env": "URL", **secret}}}
    return user.write(user.folder() / "policy.json", json.dumps(document))


def test_every_event_is_in_the_manual_and_has_a_wording():
    table, manual = (SOURCE / "lib/audit/event_table.h").read_text(), (SOURCE / "docs/audit.md").read_text()
    events = re.findall(r'^EVENT\(AUDIT_\w+, \d+, \.name = "([a-z.]+)"(.*?)\)$', table, re.MULTILINE | re.DOTALL)
    assert len(events) > 25
    assert len(events) == table.count("\nEVENT(")
    assert [name for name, columns in events if f"`{name}`" not in manual or ".wording =" not in columns] == []


def test_hosts_reached_and_denied_are_recorded_with_byte_counts(common, alice, web):
    web.routes["/"] = lambda handler: handler.reply("x" * 50000)
    script = "head -c 7000 /dev/zero | curl -sS -o /dev/null --data-binary @- web.test; curl -s evil.test"
    session = session_of(common, script, "--allow", "web.test")
    (reached,) = events_of(alice, session, "network.allowed")
    assert (reached["host"], reached["port"], reached["project"]) == ("web.test", 80, str(common.path))
    assert 7000 < reached["sent"] < 8000 and 50000 < reached["received"] < 51000
    assert [each["host"] for each in events_of(alice, session, "network.denied")] == ["evil.test"]
    assert records(alice, "--session", session)[-1]["event"] == "session.end"


def test_a_secrets_use_and_its_tokens_are_recorded_and_its_value_never(common, alice, web):
    web.routes["/"] = lambda handler: handler.reply(
        {"usage": {"input_tokens": 11, "output_tokens": 7}}, content_type="application/json"
    )
    script = f'curl -s -d x -H "x-api-key: $DEMO" $URL/chat; curl -s -X DELETE -H "x-api-key: $DEMO" $URL/all; : {KEY}'
    policy = secret_policy(alice, allow=["POST /v1/chat"])
    session = session_of(common, script, "--policy", policy, env={"DEMO": KEY})
    (used,) = events_of(alice, session, "secret.used")
    assert (used["secret"], used["host"], used["status"], used["tokens"]) == ("DEMO", "api.test", 200, 18)
    assert events_of(alice, session, "secret.denied")[0]["method"] == "DELETE"
    assert web.requests[0].headers["x-api-key"] == KEY
    assert not any(KEY in file.read_text() for file in LOG.iterdir())


def test_approvals_stored_secrets_trust_changes_undo_apply_and_discard_are_recorded(project, alice):
    with project.session("sandvault ask may I; touch made", "--snapshot") as session:
        alice.sv("approve", wait_for(lambda: alice.json("approvals"))[0]["id"], check=True)
        session.communicate()
    project.sv("undo", "--yes", check=True)
    for verb in ("apply", "discard"):
        project.sh(f"touch {verb}", "--overlay", check=True)
        project.sv(verb, "--yes", check=True)
    project.write(".sandvault.json", '{"nesting": true}')
    project.sv("policy", "trust", "--yes", check=True)
    alice.sv("secret", "set", "AUDITED", "--url", "https://api.test", input=KEY, check=True)
    alice.sv("secret", "remove", "AUDITED", "--yes", check=True)
    found = {each["event"]: each for each in records(alice, "--project", project.path)}
    assert found["approval.asked"]["text"] == "may I" and found["approval.answered"]["approved"]
    assert found["undo"]["session"] == session.id
    reported = {event for event, each in found.items() if each.get("reported")}
    assert reported == {"session.changes", "undo", "apply", "discard", "policy.trusted"}
    assert [each["event"] for each in records(alice, "--event", "secret", "-n", "2")] == [
        "secret.set",
        "secret.removed",
    ]


def test_what_the_guard_sets_aside_is_recorded(project, alice):
    session = session_of(project, "git config core.fsmonitor planted")
    (record,) = events_of(alice, session, "guard")
    assert record["reported"] and "core.fsmonitor" in record["reason"] and record["path"].endswith("config")


def test_a_request_above_the_ceiling_is_recorded_as_refused(common, alice):
    with ceiling(network={"allow": []}):
        assert common.sh("true", "--allow", "above.test").returncode == 125
    refusal = records(alice, "--event", "refused")[-1]
    assert "above.test" in refusal["reason"] and refusal["project"] == str(common.path) and "reported" not in refusal


FLOOD = """
import base64, os, socket
print(os.environ["SANDVAULT_SESSION"], flush=True)
login = b"Proxy-Authorization: Basic " + base64.b64encode(os.environb[b"http_proxy"][7:].rpartition(b"@")[0])
port = int(os.environ["http_proxy"].rsplit(":", 1)[1])
for number in range(3000):
    with socket.create_connection(("127.0.0.1", port)) as proxy:
        proxy.sendall(b"CONNECT h%d.evil.test:443 HTTP/1.1\\r\\n%s\\r\\n\\r\\n" % (number, login))
        assert b" 403 " in proxy.recv(99)
print("done", flush=True)
input()
"""


def test_a_flood_is_counted_exactly_and_hides_no_other_record(common, alice, web):
    size = sum(file.stat().st_size for file in LOG.iterdir())
    command = ["sandvault", "run", "--allow", "web.test", "sh", "-c", 'python3 -c "$0"; curl -s web.test', FLOOD]
    with alice.popen(*command, cwd=common.path) as flooder:
        flooding = flooder.stdout.readline().strip()
        assert flooder.stdout.readline() == "done\n"
        neighbour = session_of(common, "curl -s other.test")
        flooder.communicate("\n")
    written = events_of(alice, flooding, "network.denied")
    counted = sum(each["count"] for each in events_of(alice, flooding, "flood"))
    assert len(written) < 1000 and len(written) + counted == 3000
    assert sum(file.stat().st_size for file in LOG.iterdir()) - size < 500_000
    assert [each["host"] for each in events_of(alice, flooding, "network.allowed")] == ["web.test"]
    assert [each["host"] for each in events_of(alice, neighbour, "network.denied")] == ["other.test"]
    assert "too many to name" in alice.sv("policy", "suggest", flooding, check=True).stderr
    assert "<b>3,000</b><span>Denials" in alice.sv("audit", "report", "--session", flooding, check=True).stdout


def test_suggest_gives_the_least_that_lifts_the_denials_and_applies_nothing(project, alice, web):
    script = "curl -fs web.test; curl -fs web.test; curl -s api.test:8080; curl -s evil.test; true"
    project.write(".sandvault.json", '{"network": {"deny": ["evil.test"]}}')
    project.sh("curl -s other.test")
    assert "hello" not in project.sh(script).stdout
    result = project.sv("policy", "suggest", check=True)
    assert json.loads(result.stdout) == {"network": {"allow": ["api.test:8080", "web.test"]}}
    assert "left out: evil.test" in result.stderr
    assert "hello" not in project.sh(script).stdout
    addition = alice.write("addition.json", result.stdout)
    assert project.sh("curl -fs web.test", "--policy", addition).stdout == "hello from web.test"
    assert json.loads(project.sv("policy", "suggest", check=True).stdout) == {}


def test_suggest_leaves_out_what_the_ceiling_forbids_and_knows_only_ones_own_sessions(common, alice, bob):
    session = session_of(common, "curl -s web.test; curl -s other.test")
    with ceiling(network={"allow": ["web.test"]}):
        result = alice.sv("policy", "suggest", session[:8], check=True)
    assert json.loads(result.stdout) == {"network": {"allow": ["web.test"]}} and "other.test" in result.stderr
    assert bob.sv("policy", "suggest", session).returncode == 125


def test_suggest_adds_a_refused_request_exactly_and_never_an_agents_wildcard(common, alice, web):
    script, environment = "curl -fsu :$DEMO -X PUT $URL/files/a; curl -fsu :$DEMO -X DELETE $URL/'*'", {"DEMO": KEY}
    policy = ["--policy", secret_policy(alice, allow=["GET /v1/models"])]
    result = alice.sv("policy", "suggest", session_of(common, script, *policy, env=environment), check=True)
    assert json.loads(result.stdout) == {"secrets": {"DEMO": {"allow": ["PUT /v1/files/a"]}}}, result.stderr
    common.sh(script, *policy, "--policy", alice.write("addition.json", result.stdout), env=environment)
    assert web.paths == ["/v1/files/a"]
