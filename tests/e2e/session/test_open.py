import socket
import urllib.parse

import pytest
from harness import MACOS, needs_namespaces, numbers, wait_for
from layers import ceiling

LOGIN = """
import http.server, sys, threading, webbrowser
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.path, flush=True)
        self.send_error(204)
server = http.server.HTTPServer(("127.0.0.1", 1455), Handler)
if webbrowser.open(sys.argv[1]):
    server.handle_request()
"""
RETURN = "http://localhost:1455/callback"
URL = "https://login.test/authorize?a=$(b)&redirect_uri=" + urllib.parse.quote(RETURN, safe="")


@pytest.fixture
def browser(alice):
    """Notes the URL that it was given, and comes back as a finished login does."""
    script = f'#!/bin/sh\nprintf %s "$1" >"$0.opened"\nexec curl -s "{RETURN}?code=42"\n'
    return alice.write(f"browser{next(numbers)}", script, 0o755)


def log_in(project, browser, answer):
    project.write("login.py", LOGIN)
    options = ["--publish", "1455"] if MACOS else []
    with project.session(f"python3 login.py '{URL}'", *options, env={"BROWSER": str(browser)}) as session:
        [question] = wait_for(lambda: project.json("approvals"), "the question")
        assert URL in question["text"] and "port 1455" in question["text"]
        assert not browser.with_suffix(".opened").exists()
        project.sv(answer, question["id"], check=True)
        return session.communicate()


def test_an_approved_login_opens_outside_and_returns_to_loopback_inside(project, browser):
    assert log_in(project, browser, "approve")[0] == "/callback?code=42\n"
    assert browser.with_suffix(".opened").read_text() == URL


@needs_namespaces("one port both inside and outside")
def test_a_page_is_not_opened_after_a_no_or_if_its_port_is_taken_outside(project, browser):
    assert "not opened" in log_in(project, browser, "deny")[1]
    with socket.create_server(("127.0.0.1", 1455)):
        assert "cannot publish port 1455" in log_in(project, browser, "approve")[1]
    assert not browser.with_suffix(".opened").exists()


@pytest.mark.parametrize(
    "url", ["file:///etc/passwd", "vscode://x", "--help.me", "https://a.test/ b", "https://a@b.test"]
)
def test_only_plain_web_addresses_are_asked_about(common, url):
    assert common.run("xdg-open", url).returncode == 125


def test_a_page_that_the_policy_forbids_is_not_asked_about(common):
    assert "offline" in common.sh(f"xdg-open '{URL}'", "--offline").stderr
    with ceiling(network={"publish": []}):
        assert "ceiling" in common.run("xdg-open", URL).stderr
