"""A fleet that the released build set up goes on with its keys, ceilings, secrets and collected logs."""

import json
from pathlib import Path
from types import SimpleNamespace

import hosts
import origins
import pytest
from builds import NEW, RELEASED, UserOfBuild, before_upgrade

CEILING = '{"limits": {"time": "1h"}}'
VALUE = "the-organisations-value"
each_host = pytest.mark.parametrize("host_build", [RELEASED, NEW], ids=lambda build: f"{build} host")


def fleet(command, host, *arguments, client=NEW, status=0, **keywords):
    """The host's row."""
    listed = hosts.inventory(host.name)
    result = UserOfBuild("olive", client).sv("fleet", command, "-i", listed, "--json", *arguments, **keywords)
    assert result.returncode == status, result
    (row,) = json.loads(result.stdout)
    return row


@before_upgrade
def pushed(machine):
    """For each host of the rack, what the released build pushed to it and collected from it."""
    olive = hosts.operator()
    ceiling = olive.write("ceiling.json", CEILING)
    found = {}
    for build, host in machine.rack.items():
        api = machine.enter_context(origins.Server(host.gateway))
        secret = ("--secret", f"ORG_KEY=http://{host.gateway}:{api.port}")
        older = fleet("push-policy", host, ceiling, "--output", olive.folder(), client=RELEASED)["bundle"]
        fleet("push-policy", host, ceiling, *secret, client=RELEASED, env={"ORG_KEY": VALUE})
        found[build] = SimpleNamespace(
            api=api,
            secret=secret,
            older_bundle=Path(older).read_bytes(),
            audit=fleet("audit", host, client=RELEASED),
            signing_key=olive.sv("fleet", "key", check=True).stdout,
        )
    return found


def key_that_arrives(host, api):
    policy = json.dumps({"secrets": {"ORG_KEY": {"url_env": "ORG_URL"}}})
    host.user("olive", "cat >secret.json", input=policy)
    script = 'curl -sSf -H "x-key: $ORG_KEY" $ORG_URL/v1'
    host.user("olive", f"mkdir -p work && cd work && sandvault run --policy ../secret.json sh -c '{script}'")
    return api.requests.pop().headers["x-key"]


def test_the_operator_keeps_the_signing_key(pushed):
    assert hosts.operator().sv("fleet", "key").stdout == pushed[NEW].signing_key


@each_host
@pytest.mark.parametrize("client", [RELEASED, NEW], ids=lambda build: f"{build} client")
def test_a_host_is_healthy_and_has_not_drifted(pushed, rack, client, host_build):
    row = fleet("status", rack[host_build], client=client)
    assert row["healthy"]
    assert row["drift"] is False


def test_the_pushed_ceiling_holds_on_an_upgraded_host(pushed, rack):
    for time, status in (("2h", 125), ("1m", 0)):
        assert rack[NEW].user("olive", f"sandvault run --timeout {time} true", check=False).returncode == status


def test_an_upgraded_host_opens_the_organisations_secret(pushed, rack):
    assert key_that_arrives(rack[NEW], pushed[NEW].api) == VALUE


def test_an_upgraded_host_refuses_a_bundle_older_than_the_last_it_took(pushed, rack):
    result = rack[NEW].root("sandvault fleet accept", input=pushed[NEW].older_bundle, check=False)
    assert result.returncode == 125
    assert b"older" in result.stderr


@each_host
def test_the_audit_goes_on_from_the_key_and_head_that_were_seen(pushed, rack, host_build):
    seen, row = pushed[host_build].audit, fleet("audit", rack[host_build])
    assert row["first_seen"] is False
    assert row["key"] == seen["key"]
    assert row["problems"] == []


MIXED = pytest.mark.parametrize(
    "client, host_build", [(NEW, RELEASED), (RELEASED, NEW), (NEW, NEW)], ids=lambda build: build.name
)


@MIXED
def test_a_command_runs_on_a_host(pushed, rack, client, host_build):
    project = hosts.operator().project()
    project.write("file", "sent\n")
    assert fleet("run", rack[host_build], "--", "cat", "file", client=client, cwd=project.path)["stdout"] == "sent\n"


@MIXED
def test_a_ceiling_and_a_secret_are_pushed_with_the_released_keys(pushed, rack, client, host_build):
    """It comes last, since it replaces what the released build pushed."""
    host, state = rack[host_build], pushed[host_build]
    value = f"pushed-by-the-{client}-client"
    ceiling = hosts.operator().write("next-ceiling.json", f"{CEILING} // from the {client} client")
    assert fleet("push-policy", host, ceiling, *state.secret, client=client, env={"ORG_KEY": value})["changed"]
    assert (host / "etc/sandvault/policy.json").read_text() == ceiling.read_text()
    assert key_that_arrives(host, state.api) == value
