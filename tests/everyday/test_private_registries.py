"""The real package managers install from a registry that wants the person's token, with no policy written. They cannot
publish there, and the token is nowhere inside."""

import base64
import json
import shutil
import urllib.parse
from pathlib import Path

import origins
import pytest
import registries
from harness import SOURCE, User, numbers
from values import grep_for, new_key

HOST, ADDRESS = "packages.test", "203.0.113.40"
NPM = f"https://{HOST}/npm/"
PYPI = f"https://{HOST}/pypi/simple/"
CARGO = f"https://{HOST}/cargo/"
FROM_NPM = SOURCE / "build/everyday/node_modules"
FROM_CONDA = SOURCE / "build/tools/everyday/bin"
READ_ONLY = "your token for this registry is read-only here"


def encode(text):
    return base64.b64encode(text.encode()).decode()


def list_files():
    files = registries.npm_package("left", NPM) | registries.python_package("left", PYPI)
    files |= registries.crate("left", CARGO + "index/")
    # As on real registries, the files lie beside the index and not below it.
    wheel = "left-1.0-py3-none-any.whl"
    files[f"https://{HOST}/pypi/files/{wheel}"] = files.pop(f"{PYPI}left/{wheel}")
    files[f"{PYPI}left/"] = f'<!DOCTYPE html><a href="../../files/{wheel}">{wheel}</a>'
    files[f"{CARGO}files/left/1.0.0/download"] = files.pop(f"{CARGO}index/files/left/1.0.0/download")
    files[f"{CARGO}index/config.json"] = json.dumps({"dl": f"{CARGO}files", "api": CARGO[:-1], "auth-required": True})
    scoped = json.loads(files[NPM + "left"].replace('"name": "left"', '"name": "@acme/left"'))
    return files | {NPM + "@acme/left": json.dumps(scoped), NPM + "-/npm/v1/security/advisories/bulk": "{}"}


@pytest.fixture(scope="module")
def certificates(root):
    folder = Path("/tmp/registry-certificates")
    folder.mkdir(mode=0o755)
    User("root").call("ip", "address", "replace", ADDRESS, "dev", "lo", env={"PATH": "/usr/sbin:/usr/bin"}, check=True)
    with Path("/etc/hosts").open("a") as hosts:
        print(ADDRESS, HOST, file=hosts)
    return origins.make_certificate(folder, [HOST])


@pytest.fixture
def registry(certificates):
    """Takes its `token` as a bearer token, by itself as cargo sends it, or as the password of the user "me"."""
    files, token = list_files(), new_key("token")

    def answer(handler):
        if handler.headers["authorization"] not in (f"Bearer {token}", token, "Basic " + encode(f"me:{token}")):
            return handler.reply("{}", 401, www_authenticate='Basic realm="packages"')
        if handler.command == "PUT":
            return handler.reply("{}", content_type="application/json")
        body = files.get(f"https://{HOST}{urllib.parse.unquote(handler.path)}")
        if body is None:
            return handler.reply("", 404)
        return handler.reply(body, content_type="text/html" if handler.path.endswith("/") else "application/json")

    with origins.Server(ADDRESS, 443, certificate=certificates[1]) as server:
        server.routes["/"], server.token = answer, token
        yield server


class Developer:
    """A new user with the tools on their PATH, in a project."""

    def __init__(self, registry, authority):
        self.user, self.token = User.create(f"pat{next(numbers)}"), registry.token
        self.project = self.user.project()
        (self.user.mkdir("bin") / "yarn1").symlink_to(FROM_NPM / "yarn/bin/yarn.js")
        node = Path(shutil.which("node")).parent
        folders = [self.user.home / "bin", FROM_NPM / ".bin", "/usr/bin", "/usr/local/bin", node, FROM_CONDA]
        self.variables = {"PATH": ":".join(map(str, folders)), "SSL_CERT_FILE": str(authority)}
        self.authority = str(authority)

    def fill(self, text):
        for mark, value in ("<token>", self.token), ("<pair>", encode(f"me:{self.token}")):
            text = text.replace(mark, value)
        return text.replace("<password>", encode(self.token))

    def has(self, settings):
        """Names in capitals are variables, and the others files in the home."""
        for name, text in settings.items():
            if name.isupper():
                self.variables[name] = self.fill(text)
            else:
                self.user.write(name, self.fill(text), 0o600)

    def sh(self, script, *options):
        return self.project.sh(script, *options, env=self.variables, timeout=180)

    def outside(self, script):
        trust = dict.fromkeys(["npm_config_cafile", "CARGO_HTTP_CAINFO"], self.authority)
        return self.project.call("sh", "-c", script, env={**self.variables, **trust}, timeout=180)

    def installs(self, script):
        """Checks that the script prints "left", and that no form of the token is inside afterwards."""
        forms = self.token, encode(f"me:{self.token}").rstrip("="), encode(self.token).rstrip("=")
        result = self.sh(f"({script}) >&2 || exit; " + "; ".join(map(grep_for, forms)))
        assert result.returncode == 0, result.stderr
        assert "left" in result.stderr.splitlines()
        assert result.stdout == ""


@pytest.fixture
def developer(registry, certificates):
    return Developer(registry, certificates[0])


SCOPE = NPM.removeprefix("https:")
QUIET = "fund=false\nupdate-notifier=false\n"
DEFAULT = f"{QUIET}registry={NPM}\n"
TOKEN = {".npmrc": f"{DEFAULT}{SCOPE}:_authToken=<token>\n{SCOPE}:always-auth=true\n"}
NPM_SETTINGS = {
    "token": TOKEN,
    "variable": {".npmrc": f"{DEFAULT}{SCOPE}:_authToken=${{COMPANY_TOKEN}}\n", "COMPANY_TOKEN": "<token>"},
    "host": {".npmrc": f'{DEFAULT}//{HOST}/:_authToken="<token>"\n'},
    "auth": {".npmrc": f'{DEFAULT}{SCOPE}:_auth="<pair>"\n'},
    "password": {".npmrc": f"{DEFAULT}{SCOPE}:username=me\n{SCOPE}:_password=<password>\n"},
    "old auth": {".npmrc": f"{DEFAULT}_auth=<pair>\n"},
    "url": {".npmrc": f"{QUIET}registry=https://me:<token>@{HOST}/npm/\n"},
}
PACKAGE = json.dumps({"name": "app", "version": "1.0.0", "license": "MIT"})
USE_LEFT = "node -p \"require('left')\""


@pytest.mark.parametrize("settings", NPM_SETTINGS.values(), ids=NPM_SETTINGS)
def test_npm_installs_and_audits(developer, registry, settings):
    developer.has(settings)
    developer.project.write("package.json", PACKAGE)
    developer.installs(f"npm install left && npm audit && {USE_LEFT}")
    assert "/npm/-/npm/v1/security/advisories/bulk" in registry.paths


@pytest.mark.parametrize("command", ["pnpm add left", "yarn1 add left", "bun add left"])
def test_the_others_that_read_npmrc_install(developer, command):
    developer.has({**TOKEN, ".yarnrc": f'registry "{NPM}"\ndisable-self-update-check true\n'})
    developer.project.write("package.json", PACKAGE)
    developer.installs(f"{command} && {USE_LEFT}")


def test_a_project_may_name_the_scope_and_the_variable(developer):
    line = f"{SCOPE}:_authToken=${{NPM_TOKEN}}\n"
    developer.has({".npmrc": f"{QUIET}audit=false\n{line}", "NPM_TOKEN": "<token>"})
    developer.project.write(".npmrc", f"@acme:registry={NPM}\n{line}")
    developer.project.write("package.json", PACKAGE)
    developer.installs("npm install @acme/left && node -p \"require('@acme/left')\"")


def count_uploads(registry):
    return [request.method for request in registry.requests].count("PUT")


def test_npm_cannot_publish(developer, registry):
    developer.has(TOKEN)
    developer.project.write("package.json", PACKAGE)
    refused = developer.sh("npm publish")
    assert refused.returncode != 0
    assert READ_ONLY in refused.stderr
    assert count_uploads(registry) == 0
    allowed = developer.outside("npm publish")
    assert allowed.returncode == 0, allowed.stderr
    assert count_uploads(registry) == 1


WITH_LOGIN = PYPI.replace("//", "//me:<token>@")
NETRC = {".netrc": f"machine code.test login me password other\nmachine {HOST}\n  login me\n  password <token>\n"}
PIP = "python3 -m pip install --disable-pip-version-check --target lib left && python3 lib/left.py"
UV = "uv pip install --python /usr/bin/python3 --target lib left && python3 lib/left.py"
UV_INDEX = '[[index]]\nname = "my-corp"\nurl = "{}"\ndefault = true\n'
PYTHON_SETTINGS = {
    "pip url": (PIP, {".config/pip/pip.conf": f"[global]\nindex-url = {WITH_LOGIN}\n"}),
    "pip netrc": (PIP, {".config/pip/pip.conf": f"[global]\nindex-url = {PYPI}\n", **NETRC}),
    "pip variable": (PIP, {"PIP_INDEX_URL": WITH_LOGIN}),
    "uv url": (UV, {".config/uv/uv.toml": UV_INDEX.format(WITH_LOGIN)}),
    "uv netrc": (UV, {"UV_DEFAULT_INDEX": PYPI, **NETRC}),
    "uv variables": (
        UV,
        {
            ".config/uv/uv.toml": UV_INDEX.format(PYPI),
            "UV_INDEX_MY_CORP_USERNAME": "me",
            "UV_INDEX_MY_CORP_PASSWORD": "<token>",
        },
    ),
}


@pytest.mark.parametrize(("script", "settings"), PYTHON_SETTINGS.values(), ids=PYTHON_SETTINGS)
def test_pip_and_uv_install(developer, script, settings):
    developer.has(settings)
    developer.installs(script)


def test_uv_cannot_publish(developer, registry):
    developer.has({"UV_DEFAULT_INDEX": WITH_LOGIN})
    wheel = "left-1.0-py3-none-any.whl"
    developer.project.write(wheel, list_files()[f"https://{HOST}/pypi/files/{wheel}"])
    login = "-u x-access-token -p $REGISTRY_PYTHON_PACKAGES_TEST"
    refused = developer.sh(f"uv publish {login} --publish-url https://{HOST}/pypi/ {wheel}")
    assert refused.returncode != 0
    assert READ_ONLY in refused.stderr
    assert registry.requests == []
    developer.outside(f"uv publish -u me -p {registry.token} --publish-url https://{HOST}/pypi/ {wheel}")
    assert [request.method for request in registry.requests] == ["POST"]


CARGO_CONFIG = f"""[registry]\nglobal-credential-providers = ["cargo:token"]
[registries.my-corp]\nindex = "sparse+{CARGO}index/"\n"""
CREDENTIALS = {
    ".cargo/config.toml": CARGO_CONFIG,
    ".cargo/credentials.toml": '[registry]\ntoken = "for-crates-io"\n[registries.my-corp]\ntoken = "<token>"\n',
}
CARGO_SETTINGS = {
    "file": CREDENTIALS,
    "variables": {
        "CARGO_REGISTRIES_MY_CORP_INDEX": f"sparse+{CARGO}index/",
        "CARGO_REGISTRIES_MY_CORP_TOKEN": "<token>",
    },
}
CRATE = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'


def write_crate_that_uses_left(project):
    project.write("Cargo.toml", CRATE + '[dependencies]\nleft = { version = "1", registry = "my-corp" }\n')
    project.write("src/main.rs", 'fn main() { println!("{}", left::NAME); }\n')


@pytest.mark.parametrize("settings", CARGO_SETTINGS.values(), ids=CARGO_SETTINGS)
def test_cargo_builds(developer, settings):
    developer.has(settings)
    write_crate_that_uses_left(developer.project)
    developer.installs("cargo run -q")
    assert developer.sh(grep_for("for-crates-io")).stdout == ""


def test_cargo_cannot_publish(developer, registry):
    developer.has(CREDENTIALS)
    developer.project.write("Cargo.toml", CRATE)
    developer.project.write("src/lib.rs", "")
    publish = "cargo publish --registry my-corp --allow-dirty --no-verify"
    refused = developer.sh(publish)
    assert refused.returncode != 0
    assert READ_ONLY in refused.stderr
    assert count_uploads(registry) == 0
    # It would go on to wait for the crate to appear in the index.
    developer.outside(f"timeout 5 {publish}")
    assert count_uploads(registry) == 1


@pytest.mark.parametrize("tool", ["npm", "pip", "cargo"])
def test_a_companys_authority_that_only_the_settings_name_is_trusted(developer, tool):
    del developer.variables["SSL_CERT_FILE"]
    authority = developer.user.write("company.pem", Path(developer.authority).read_text())
    developer.has({**TOKEN, **CREDENTIALS, "PIP_INDEX_URL": WITH_LOGIN})
    developer.project.write("package.json", PACKAGE)
    write_crate_that_uses_left(developer.project)
    script, file, lines = {
        "npm": (f"npm install --fetch-retries=0 left && {USE_LEFT}", ".npmrc", f"{TOKEN['.npmrc']}cafile={authority}"),
        "pip": (PIP.replace("install", "install --retries 0"), ".config/pip/pip.conf", f"[global]\ncert={authority}"),
        "cargo": (
            "cargo run -q --config net.retry=0",
            ".cargo/config.toml",
            f'{CARGO_CONFIG}[http]\ncainfo="{authority}"',
        ),
    }[tool]
    assert developer.sh(script).returncode != 0
    developer.has({file: lines})
    developer.installs(script)
