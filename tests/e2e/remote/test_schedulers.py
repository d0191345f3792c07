"""The Ansible role and the Nomad job, under the real programs, inside the tests' own network."""

import json
import os
import re
import shutil
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import hosts
import pytest
from harness import PATIENCE, SOURCE, wait_for

NOMAD = shutil.which("nomad", path=f"{SOURCE}/build/tools/nomad/bin:{os.environ['PATH']}")
NOMAD_CONFIG = """
disable_update_check = true
client {
  cpu_total_compute = 1000
  options = { "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault",
              "driver.allowlist" = "raw_exec" }
}
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
"""

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("SANITIZE")), reason="slow, and runs no code of ours that others do not"
)


@pytest.mark.skipif(not shutil.which("ansible-playbook"), reason="needs ansible-core")
def test_the_ansible_role_sets_a_host_up_and_changes_nothing_the_second_time(olive):
    ceiling = olive.write("role-ceiling.json", '{"limits": {"time": "1h"}}')
    variables = {
        "sandvault_package": str(hosts.tarball()),
        "sandvault_users": ["olive", "pat"],
        "sandvault_fleet_key": olive.sv("fleet", "key").stdout,
        "sandvault_ceiling": str(ceiling),
        "sandvault_install_libraries": False,  # there is no network to get them from
        "ansible_python_interpreter": "/usr/bin/python3",
    }
    settings = {"ANSIBLE_PIPELINING": "1", "ANSIBLE_SSH_ARGS": "-o ControlMaster=auto -o ControlPersist=10"}
    with hosts.started(1) as (host,):
        listed = hosts.inventory(host.name)
        host.root("mkdir -p /etc/sandvault && cat >/etc/sandvault/policy.json", input='{"limits": {"time": "30m"}}')
        play = ["ansible-playbook", "-i", listed, SOURCE / "pkg/ansible/site.yml", "-e", json.dumps(variables)]
        said = [olive.call(*play, env=settings, check=True, timeout=3 * PATIENCE).stdout for _ in range(2)]
        assert [re.search(r"changed=(\d+)", text).group(1) for text in said] == ["3", "0"]
        assert [
            host.user("pat", f"sandvault run --timeout {time} true", check=False).returncode for time in ("1m", "2h")
        ] == [0, 125]
        assert hosts.fleet("push-policy", listed, ceiling)[0] == 0


def ask(path):
    try:
        return json.load(urllib.request.urlopen(f"http://127.0.0.1:4646/v1/{path}", timeout=PATIENCE))
    except urllib.error.URLError:
        return []


@pytest.fixture
def nomad(root, alice):
    config = Path("/tmp/nomad.hcl")
    config.write_text(NOMAD_CONFIG)
    # As root it would make control groups, which are the real machine's. To start a task as a user it must set groups.
    become = [
        "setpriv",
        "--reuid=alice",
        "--regid=alice",
        "--init-groups",
        "--inh-caps=+setgid",
        "--ambient-caps=+setgid",
    ]
    agent = [*become, NOMAD, "agent", "-dev", "-config", config]
    with open("/tmp/nomad.log", "w") as log, subprocess.Popen(agent, stdout=log, stderr=log) as process:
        try:
            wait_for(lambda: [node for node in ask("nodes") if node["Status"] == "ready"], "Nomad's start")
            yield (
                lambda *words, **keywords: (
                    root.call(NOMAD, *words, env={"CHECKPOINT_DISABLE": "1"}, check=True, **keywords).stdout
                )
            )
        finally:
            process.terminate()


@pytest.mark.skipif(not NOMAD, reason="needs Nomad; run: make nomad")
def test_the_nomad_job_runs_a_dispatched_script_in_a_sandbox(nomad, alice):
    folder = alice.mkdir("job $(touch planted) 'x'")
    alice.write("diary", "private")
    nomad("job", "run", "-var", "user=alice", "-var", "memory=256", SOURCE / "pkg/nomad/sandvault.nomad.hcl")
    script = "id -un >who; cat ../diary >leak; exit 3"
    said = nomad("job", "dispatch", "-detach", "-meta", f"directory={folder}", "sandvault", "-", input=script)
    job = re.search(r"Job ID += (\S+)", said).group(1)
    ended = wait_for(lambda: [each for each in ask(f"job/{job}/allocations") if each["ClientStatus"] == "failed"])
    errors = nomad("alloc", "logs", "-stderr", ended[0]["ID"])
    events = ended[0]["TaskStates"]["run"]["Events"]
    assert [event["ExitCode"] for event in events if event["Type"] == "Terminated"] == [3], errors
    assert (folder / "who").read_text() == alice.json("project", "info", cwd=folder)["account"] + "\n"
    assert (folder / "leak").read_text() == "" and not (alice.home / "planted").exists()
