"""Runs each command that has --json, on state that is made in the same way for either build."""

import json
from collections import defaultdict

import hosts
from evidence import LOG, records, session_of
from harness import PATIENCE, User, wait_for

SCHEMA = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}
TOOL = {
    "description": "A tool",
    "owner": "us",
    "timeout": "10s",
    "input": SCHEMA,
    "example": {"text": "7"},
    "policy": {"files": {"write": ["build"]}, "network": {"allow": ["web.test"]}},
}
POLICY = {
    "extends": ["github"],
    "files": {"hide": ["*.pem"], "protect": ["deploy"], "show": ["public.pem"], "read": ["/usr/share"]},
    "network": {"allow": ["web.test"], "deny": ["notweb.test"], "quiet": ["other.test"]},
    "env": {"pass": ["EDITOR"], "set": {"NAME": "value"}},
    "secrets": {"KEY": {"url": "http://api.test/v1", "url_env": "URL", "allow": ["GET /*"], "budget": {"requests": 9}}},
    "limits": {"time": "1h"},
    "workflow": {"http": "5s", "fuse": "10m"},
    "tools": {
        "repeat": {**TOOL, "command": ["/bin/echo", "{text}"], "output_schema": {"type": "integer"}},
        "write": {**TOOL, "command": ["/usr/bin/touch", "--", "{text}"], "idempotent": True},
    },
}
WORK = """
curl -s web.test evil.test -o /dev/null -o /dev/null
for method in GET DELETE; do curl -s -X $method -H "x-key: $KEY" $URL/all; done
sandvault tool call repeat --input '{"text": "7"}'
git config core.fsmonitor planted
echo more >>edited; rm deleted; touch .envrc
"""


class Answers(defaultdict):
    """The JSON documents that each command printed, by its name."""

    def __init__(self):
        super().__init__(list)

    def ask(self, where, command, *arguments, status=0):
        result = where.sv(*command.split(), "--json", *arguments, timeout=3 * PATIENCE)
        assert result.returncode == status, result
        self[command].append(json.loads(result.stdout))
        return self[command][-1]

    def add_records(self, audit_records):
        """Each goes under its event, since each event has fields of its own."""
        self["audit log"] += [{record["event"]: record} for record in audit_records]


def ask_about_policy(answers, project):
    project.write("wrong.json", '{"netwrok": {}}')
    project.write("bare.json", '{"tools": {"bare": {"command": ["/bin/true"]}}}')
    answers.ask(project, "policy show")
    answers.ask(project, "policy show", "--publish", "8000", "--write", project.user.folder())
    answers.ask(project, "policy check")
    answers.ask(project, "policy check", "wrong.json", status=1)
    for subject, status in (("web.test", 0), ("evil.test", 1), ("notweb.test", 1), ("edited", 0), ("key.pem", 1)):
        answers.ask(project, "why", subject, status=status)
    answers.ask(project, "tool list")
    answers.ask(project, "tool call", "repeat", "--input", '{"text": "7"}')
    answers.ask(project, "tool call", "repeat", "--input", "{}", status=125)
    answers.ask(project, "tool check", "--dry-run", "--base", "bare.json", status=1)
    answers.ask(project, "tool check", "bare.json", status=1)


def ask_about_sessions(answers, project):
    answers.ask(project, "run", "sh", "-c", "curl -s evil.test")
    answers.ask(project, "run", "--timeout", "100ms", "sleep", "60", status=124)
    detached = project.sh("sandvault ask may I; read _", "--detach", check=True).stdout.strip()
    wait_for(lambda: project.json("approvals"), "the question")
    (question,) = answers.ask(project, "approvals")
    with project.session() as attached:
        answers.ask(project, "ps")
        answers.ask(project, "project info")
        answers.ask(project, "status")
        attached.communicate("\n", PATIENCE)
    project.sv("approve", question["id"], check=True)
    project.sv("stop", detached, check=True)
    wait_for(lambda: not project.is_running(detached), "the session's end")


def ask_about_changes(answers, project):
    project.write("large", "x" * 5000)
    project.sv("snapshots", "--max-file", "4K", check=True)
    session = session_of(project, WORK, "--snapshot", "--record", "--record-programs")
    answers.ask(project, "diff")
    answers.ask(project, "policy suggest", session)
    answers.ask(project, "snapshots", session)
    project.sv("undo", "--yes", check=True)
    for verb in ("apply", "discard"):
        project.sh(f"touch {verb}", "--overlay", check=True)
        answers.ask(project, "snapshots")
        project.sv(verb, "--yes", check=True)


def ask_about_the_machine(answers, project):
    user = project.user
    project.sv("template", "save", "saved", check=True)
    user.sv("run", "true", check=True)  # makes the scratch project
    for command in ("template list", "secret list", "project list", "doctor", "verify", "audit verify"):
        answers.ask(project, command)
    lines = User("root").sv("audit", "export", check=True).stdout.splitlines(keepends=True)
    answers.ask(project, "audit verify", user.write("cut.jsonl", "".join(lines[:3] + lines[4:])), status=1)


def ask_about_a_fleet(answers, build, host):
    olive = hosts.operator()
    project, listed = olive.project(), ("--inventory", hosts.inventory(host.name))
    ceiling = olive.write("answers-ceiling.json", '{"limits": {"time": "1h"}}')
    answers.ask(project, "fleet provision", *listed, "--package", build.tarball)
    answers.ask(project, "fleet push-policy", *listed, ceiling)
    answers.ask(project, "fleet push-policy", *listed, ceiling, "--output", olive.folder())
    answers.ask(project, "fleet status", *listed)
    answers.ask(project, "fleet status", "--inventory", hosts.inventory(f"{host.address}:23"), status=1)
    answers.ask(project, "fleet run", *listed, "--", "echo", "hello")
    answers.ask(project, "fleet run", *listed, "--timeout", "2h", "--", "true", status=1)
    answers.ask(project, "fleet describe", "--host", host.name)

    # A last line that a crash tore gives a note, and an edited record gives a problem.
    host.root(f"sandvault uninstall --yes && for log in {LOG}/*.jsonl; do printf '{{\"torn' >>$log; done")
    host.root("sandvault setup")
    answers.ask(project, "audit verify", "--host", host.name)
    answers.ask(project, "fleet audit", *listed)
    answers.add_records(map(json.loads, host.root("sandvault audit log --json").stdout.splitlines()))
    host.root(f"sed -i 2s/sequence/SEQUENCE/ {LOG}/*.jsonl")
    answers.ask(project, "fleet audit", *listed, status=1)


def collect(machine, build):
    """Asks the installed build, which must be `build`, as a new user and with a new host."""
    answers = Answers()
    user = User.create(f"asks-{build.name}")
    project = user.project()
    for name in ("edited", "deleted", "key.pem", "build/file"):
        project.write(name, "text\n")
    project.write(".sandvault.json", json.dumps(POLICY))
    project.sv("policy", "trust", "--yes", check=True)
    user.sv("secret", "set", "KEY", "--url", "http://api.test/v1", input="a-stored-value", check=True)

    ask_about_policy(answers, project)
    ask_about_sessions(answers, project)
    ask_about_changes(answers, project)
    ask_about_the_machine(answers, project)
    ask_about_a_fleet(answers, build, *machine.start_hosts(1))

    user.sv("secret", "remove", "KEY", "--yes", check=True)
    project.sv("project", "remove", "--yes", check=True)
    answers.add_records(records(user))
    return dict(answers)
