"""Trust in a policy file and stored secrets outlast the upgrade."""

import json

from builds import before_upgrade

GRANT = '{"env": {"set": {"GRANTED": "yes"}}}'
VALUE = "stored-before-the-upgrade"


def trusted_project(user):
    project = user.project()
    project.write(".sandvault.json", GRANT)
    project.sv("policy", "trust", "--yes", check=True)
    return project


def is_granted(project):
    return project.sh("echo $GRANTED", check=True).stdout == "yes\n"


@before_upgrade
def trusted(machine):
    return trusted_project(machine.alice)


def test_trust_holds_until_it_is_revoked(trusted):
    assert is_granted(trusted)
    trusted.sv("policy", "trust", "--revoke", check=True)
    assert not is_granted(trusted)


@before_upgrade
def changed_since_trusted(machine):
    project = trusted_project(machine.alice)
    project.write(".sandvault.json", GRANT + "\n")
    return project


def test_trust_is_still_of_the_bytes_that_were_shown(changed_since_trusted):
    assert not is_granted(changed_since_trusted)
    changed_since_trusted.write(".sandvault.json", GRANT)
    assert is_granted(changed_since_trusted)


@before_upgrade
def secrets(machine):
    for name in ("USED", "REMOVED"):
        machine.alice.sv("secret", "set", name, "--url", "http://api.test/stored", input=VALUE, check=True)


def test_a_stored_secret_reaches_its_server_and_stays_outside(secrets, alice, machine):
    # Storing another must not replace the key that opens the first.
    alice.sv("secret", "set", "LATER", "--url", "http://api.test/later", input="another-value", check=True)
    policy = alice.write("secret.json", json.dumps({"secrets": {"USED": {"url_env": "URL"}}}))
    result = alice.project().sh('env; curl -sSf -H "x-key: $USED" $URL/v1', "--policy", policy, check=True)
    assert [request.headers["x-key"] for request in machine.web.requests if request.path == "/stored/v1"] == [VALUE]
    assert VALUE not in result.stdout


def test_a_stored_secret_is_listed_and_can_be_removed(secrets, alice):
    def urls():
        return {secret["name"]: secret["url"] for secret in alice.json("secret", "list")}

    assert urls()["REMOVED"] == "http://api.test/stored"
    alice.sv("secret", "remove", "REMOVED", "--yes", check=True)
    assert "REMOVED" not in urls()
