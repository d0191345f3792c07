"""Real programs trust the session's authority unasked, and with no policy a registry serves installs but no upload."""

import json
import shutil
from pathlib import Path

import origins
import pytest
from harness import MACOS, SOURCE, User, needs_namespaces, processes
from keys import KEY
from layers import policy_option

FOLDERS = [SOURCE / "build/tools/everyday/bin", SOURCE / "build/everyday/node_modules/.bin"]
PATH = ":".join(map(str, ["/usr/local/bin", "/usr/bin", Path(shutil.which("node") or "/").parent, *FOLDERS]))
NEWEST_PYTHON = SOURCE / "build/tools/clients/bin/python3"
SECRETS = {"KEY": {"url": "https://api.test"}}

FETCH = (
    """fetch("https://api.test/", {headers: {authorization: process.env.KEY}}).then(r => r.text()).then(console.log)"""
)
PYTHON = """import os, urllib.request as web
print(web.urlopen(web.Request("https://api.test/", headers={"Authorization": os.environ["KEY"]})).read().decode())"""
GO = """package main
import ("io"; "net/http"; "os")
func main() {
    request, _ := http.NewRequest("GET", "https://api.test/", nil)
    request.Header.Set("Authorization", os.Getenv("KEY"))
    reply, failure := http.DefaultClient.Do(request)
    if failure != nil { panic(failure) }
    io.Copy(os.Stdout, reply.Body)
}"""
JAVA = """import java.net.*; import java.net.http.*;
class Main { public static void main(String[] words) throws Exception {
    var request = HttpRequest.newBuilder(URI.create("https://api.test/")).header("Authorization", System.getenv("KEY"));
    System.out.println(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
} }"""
# The program, a file that it needs, and the command.
CLIENTS = [
    ("node", FETCH, "node client.js"),
    ("bun", FETCH, "bun client.js"),
    ("python3", PYTHON, "python3 client.py"),
    (str(NEWEST_PYTHON), PYTHON, "python3 client.py"),
    ("go", GO, "go run client.go"),
    ("java", JAVA, "java client.java"),
    ("git", "", 'git -c "http.extraHeader=Authorization: $KEY" ls-remote https://api.test/ || true'),
    ("wget", "", 'wget -qO- --header "Authorization: $KEY" https://api.test/'),
]


def require(program):
    found = shutil.which(program, path=PATH)
    if not found:
        pytest.skip(f"{program} is not installed; run: make everyday-tools clients")
    return Path(found)


@pytest.mark.parametrize(("program", "source", "command"), CLIENTS, ids=[Path(row[0]).name for row in CLIENTS])
def test_a_program_reaches_its_api_with_no_change(project, secure, program, source, command):
    if MACOS and program in ("node", "wget"):
        pytest.skip("on Linux alone: this build ignores the proxy variables or the bundle's")
    if MACOS and program == "go":
        pytest.skip("on Linux alone: this build of Go never asks the keychain, and compiling takes long")
    folder = require(program).parent
    if source:
        project.write(command.split()[-1], source)
    env = {"KEY": KEY, "PATH": f"{folder}:{PATH}", **secure.trust}
    result = project.sh(command, *policy_option(project.user, secrets=SECRETS), env=env, timeout=180)
    assert result.returncode == 0, result.stderr
    assert secure.requests[0].headers["authorization"] == KEY


def test_the_authority_in_your_git_settings_still_counts(secure, internet):
    project = User.create("gitte").project()
    script = "git ls-remote https://git.test/app"
    project.sh(script, "--allow", "git.test")
    assert secure.requests == []
    project.call("git", "config", "--global", "http.https://git.test/.sslCAInfo", internet[0], check=True)
    project.sh(script, "--allow", "git.test")
    assert secure.requests[0].path.startswith("/app/info/refs")


@pytest.fixture(scope="module")
def registry(internet):
    """The real names of two registries, whose authority is among the system's, so that the caller sets nothing."""
    folder = Path("/tmp/registry-certificates")
    folder.mkdir()
    hosts = ["registry.npmjs.org", "crates.io"]
    authority, certificate = origins.make_certificate(folder, hosts)
    bundle, names = Path("/etc/ssl/certs/ca-certificates.crt"), Path("/etc/hosts")
    before = {path: path.read_text() for path in (bundle, names)}
    bundle.write_text(before[bundle] + authority.read_text())
    names.write_text(before[names] + f"{origins.OTHER} {' '.join(hosts)}\n")
    with origins.Server(origins.OTHER, 443, certificate=certificate) as server:
        yield server
    for path, text in before.items():
        path.write_text(text)


def test_npm_installs_and_audits_but_cannot_publish_with_a_token_of_its_own(project, registry):
    require("npm")
    project.write("left/package.json", json.dumps({"name": "left", "version": "1.0.0"}))
    project.call("tar", "czf", "left.tgz", "left", check=True)
    version = {"name": "left", "version": "1.0.0", "dist": {"tarball": "https://registry.npmjs.org/left.tgz"}}
    registry.routes = {
        "/left.tgz": lambda handler: handler.reply((project / "left.tgz").read_bytes()),
        "/left": lambda handler: handler.reply({"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}),
        "/": lambda handler: handler.reply({}),
    }
    project.write("package.json", json.dumps({"name": "app", "version": "1.0.0"}))
    installed = project.sh("npm install left@1 && npm audit", env={"PATH": PATH})
    assert "found 0 vulnerabilities" in installed.stdout, installed.stderr
    assert "blocked" not in installed.stderr
    assert "/-/npm/v1/security/advisories/bulk" in registry.paths
    publish = "npm publish --//registry.npmjs.org/:_authToken=mine"
    refused = project.sh(publish, env={"PATH": PATH})
    assert "PUT /app is refused, since registry.npmjs.org is read-only" in refused.stderr
    assert "PUT" not in [request.method for request in registry.requests]
    assert project.sh(publish, "--allow", "registry.npmjs.org", env={"PATH": PATH}).returncode == 0
    assert registry.requests[-1].headers["authorization"] == "Bearer mine"


def test_cargo_searches_but_cannot_yank_with_a_token_of_its_own(project, registry):
    require("cargo")
    project.write(".cargo/config.toml", '[registries.mine]\nindex = "sparse+https://crates.io/index/"\n')
    found = {"crates": [{"name": "left", "max_version": "1.0.0"}], "meta": {"total": 1}}
    registry.routes = {
        "/index/config.json": lambda handler: handler.reply({"dl": "https://crates.io/dl", "api": "https://crates.io"}),
        "/api/v1/crates?": lambda handler: handler.reply(found),
        "/": lambda handler: handler.reply({"ok": True}),
    }
    assert 'left = "1.0.0"' in project.sh("cargo search --registry mine left", env={"PATH": PATH}).stdout
    yank = "CARGO_REGISTRIES_MINE_TOKEN=mine cargo yank --registry mine left@1.0.0"
    assert "crates.io is read-only" in project.sh(yank, env={"PATH": PATH}).stderr
    assert project.sh(yank, "--allow", "crates.io", env={"PATH": PATH}).returncode == 0


def test_a_rust_program_with_its_own_tls_trusts_it(project, registry):
    require("uv")
    project.write("requirements.txt", "left\n")
    registry.routes = {"/": lambda handler: handler.reply("<html></html>", content_type="text/html")}
    project.sh("uv pip compile --no-config --index-url https://crates.io/simple requirements.txt", env={"PATH": PATH})
    assert "/simple/left/" in registry.paths


@needs_namespaces("a mount over the system's bundle")
def test_so_does_a_program_that_has_no_environment(common, registry):
    registry.routes = {}
    assert common.sh("env -i /usr/bin/curl -sS https://crates.io").stdout == "hello from crates.io"


def gateways():
    return [pid for pid, *_ in processes() if Path(f"/proc/{pid}/comm").read_text().startswith("sandvault-gate")]


@needs_namespaces("leases")
def test_the_gateway_starts_only_when_a_program_reads_the_authorities(project):
    with project.session('read _; head -1 "$SSL_CERT_FILE"; read _') as session:
        before = gateways()
        session.stdin.write("\n")
        session.stdin.flush()
        assert session.stdout.readline() == "-----BEGIN CERTIFICATE-----\n"
        assert len(set(gateways()) - set(before)) == 1


def test_an_offline_session_has_no_authority(common):
    script = 'ls "$AGENT_ROOT" | grep -c session-ca; echo "[$NODE_EXTRA_CA_CERTS]"'
    assert common.sh(script, "--offline").stdout == "0\n[]\n"
    assert common.sh(script).stdout.startswith("1\n[/")
