"""The real agents that `make agents` installs, and the mock API that they run against."""

import contextlib
import json
import socket
import subprocess
import sys

import pytest
from harness import SOURCE, wait_for

INSTALLED = SOURCE / "build/agents"
KEY = "made-up-key-0123456789-0123456789-0123456789"
real = pytest.mark.skipif(not (INSTALLED / "installed").exists(), reason="the agents are not installed: make agents")


def mount_modules(user):
    """Puts the packages where `npm install --global` leaves them under a prefix in the home."""
    modules = user.mkdir(".npm-global/lib/node_modules")
    if not any(modules.iterdir()):
        subprocess.run(["mount", "-n", "--bind", INSTALLED / "node_modules", modules], check=True)
    return modules


@contextlib.contextmanager
def mock_api(command):
    """Yields its URL, and a list that holds its requests afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    requests = []
    words = [sys.executable, SOURCE / "tests/agents/mock_api.py", str(port), command]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            wait_for(lambda: is_listening(port), "the mock's start")
            yield f"http://127.0.0.1:{port}", requests
        finally:
            server.kill()
        requests += map(json.loads, server.stdout)


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
