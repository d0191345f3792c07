"""Every name for "this machine" leads to the session's own server."""

from pathlib import Path

import origins
import pytest
from harness import MACOS, needs_namespaces, temporary_file

SERVE = """/usr/bin/python3 -m http.server 8321 2>/dev/null >&2 &
until curl -so /dev/null localhost:8321; do sleep 0.02; done
"""
FETCH = "import sys, urllib.request; sys.stdout.buffer.write(urllib.request.urlopen(sys.argv[1]).read())"
CLIENTS = {
    "curl": "curl -s http://{}/name",
    "no proxy": "curl -s --noproxy '*' http://{}/name",
    "urllib": f'/usr/bin/python3 -c "{FETCH}" http://{{}}/name',
}


@pytest.fixture
def site(project, internet):
    project.write("name", "inside\n")
    with temporary_file("/etc/hosts", Path("/etc/hosts").read_text() + "127.0.0.1 MyApp.test  # mine\n"):
        yield project


@pytest.mark.parametrize("client", CLIENTS)
def test_each_local_name_reaches_the_server_inside(site, client):
    hosts = (
        ["0.0.0.0", "myapp.test"] if MACOS else ["0.0.0.0", "127.0.0.2", "$(hostname)", "myapp.test", "app.localhost"]
    )
    script = SERVE + "\n".join(CLIENTS[client].format(f"{host}:8321") for host in hosts)
    result = site.sh(script)
    assert (result.stdout, result.stderr) == ("inside\n" * len(hosts), "")


@needs_namespaces("a loopback of its own")
def test_a_client_that_sends_such_an_address_to_the_proxy_gets_there_and_never_to_the_host(site):
    proxied = "curl -s --noproxy '' {} http://127.0.0.2:{}/name"
    with origins.Server("127.0.0.2") as server:
        script = SERVE + "; ".join(proxied.format(option, 8321) for option in ("", "--proxytunnel"))
        assert site.sh(script).stdout == "inside\n" * 2
        assert "deliberate" in site.sh(proxied.format("", server.port)).stdout
        assert site.sh(f"curl -s myapp.test:{server.port} 127.0.0.2:{server.port}").stdout == ""
        assert server.connections == 0
        assert "hello" in site.sh(proxied.format("", server.port), "--allow", f"127.0.0.2:{server.port}").stdout
