"""`sandvault secret`, and how a session finds a secret's value."""

import contextlib
import ctypes.util
import json
import os
import termios
from pathlib import Path

import pytest
import wire
from harness import temporary_file
from layers import policy_option
from origins import PRIVATE, CompanyProxy, Server

URL = "https://api.example.com/v1"
VALUE = "stored-value-8d1f27c0"


@pytest.fixture
def stored(alice):
    alice.sv("secret", "set", "DEMO_KEY", "--url", URL, input=f"\ufeff{VALUE}\r\n", check=True)
    yield
    alice.sv("secret", "remove", "DEMO_KEY", "--yes")


def naming(user, **secret):
    return policy_option(user, secrets={"DEMO_KEY": secret})


def urls(user):
    return {row["name"]: row["url"] for row in user.json("secret", "list")}


@contextlib.contextmanager
def organisations_secret(url):
    """DEMO_KEY, as `fleet push-policy` leaves it on a host."""
    sodium, seed = ctypes.CDLL(ctypes.util.find_library("sodium")), os.urandom(32)
    plain = wire.fields("DEMO_KEY", url, VALUE)
    public, private, box = (ctypes.create_string_buffer(size) for size in (32, 32, len(plain) + 48))
    assert sodium.sodium_init() >= 0 and sodium.crypto_box_seed_keypair(public, private, seed) == 0
    assert sodium.crypto_box_seal(box, plain, ctypes.c_ulonglong(len(plain)), public) == 0
    Path("/etc/sandvault/fleet").mkdir(exist_ok=True)
    with (
        temporary_file("/etc/sandvault/fleet/host.key", f"sandvault-seed 1 {seed.hex()}\n"),
        temporary_file("/etc/sandvault/fleet/secrets", b"sandvault-secrets 1\n" + box.raw),
    ):
        yield


def test_an_organisations_secret_trusts_none_of_the_callers_cas(common, alice, internet, secure):
    def request():
        return common.sh('curl -sS -H "x-key: $DEMO_KEY" $URL/', *naming(alice, url_env="URL"), env=secure.trust).stdout

    with organisations_secret("https://api.test"):
        assert "certificate" in request() and secure.requests == []
        with temporary_file("/etc/ssl/certs/ca-certificates.crt", internet[0].read_text()):
            assert request() == "hello from api.test"
    assert secure.requests[0].headers["x-key"] == VALUE


def test_an_organisations_secret_passes_no_proxy_of_the_callers_in_the_clear(common, alice, web):
    secrets = {"DEMO_KEY": {}, "OWN": {"url": "http://api.test"}}
    policy = alice.write(alice.folder() / "policy.json", json.dumps({"secrets": secrets}))
    # On one connection, so that the gateway has one to the proxy at hand.
    script = 'curl -sS -H "x-key: $DEMO_KEY" -H "x-own: $OWN" $SANDVAULT_GATEWAY/OWN/a $SANDVAULT_GATEWAY/DEMO_KEY/b'
    with organisations_secret("http://api.test"), Server(PRIVATE, handler=CompanyProxy) as proxy:
        env = {"OWN": "own-value", "http_proxy": f"http://user:p%40ss@{PRIVATE}:{proxy.port}"}
        common.sh(script, "--policy", policy, env=env, check=True)
    assert proxy.paths == ["http://api.test/a"]
    assert [(request.path, request.headers["x-key"]) for request in web.requests] == [("/b", VALUE)]


def test_a_secret_is_listed_and_removed_by_its_owner_alone(stored, alice, bob):
    assert urls(alice)["DEMO_KEY"] == URL
    assert "DEMO_KEY" not in urls(bob)
    assert bob.sv("secret", "remove", "DEMO_KEY", "--yes").returncode == 125
    assert alice.sv("secret", "remove", "DEMO_KEY").returncode == 125
    alice.sv("secret", "remove", "DEMO_KEY", "--yes", check=True)
    assert "DEMO_KEY" not in urls(alice)


def test_no_file_or_command_gives_the_value_back(stored, common, alice):
    sealed = Path(f"/var/lib/sandvault/secrets/{alice.uid}/DEMO_KEY")
    assert sealed.stat().st_size > len(VALUE)
    for path in sealed, f"/etc/sandvault/secret-keys/{alice.uid}":
        assert "Permission denied" in alice.call("cat", path).stderr
    for folder in "/var/lib/sandvault/secrets", "/var/log/sandvault", "/etc/sandvault":
        assert not [path for path in Path(folder).rglob("*") if path.is_file() and VALUE.encode() in path.read_bytes()]
    flags = naming(alice)
    for words in ["secret", "list"], ["policy", "show", *flags], ["run", *flags, "env"]:
        result = common.sv(*words, check=True)
        assert VALUE not in result.stdout + result.stderr


def test_the_server_gets_the_stored_value_unless_the_callers_variable_has_one(stored, common, alice, secure):
    alice.sv("secret", "set", "DEMO_KEY", "--url", "https://api.test", input=f"\ufeff{VALUE}\r\n", check=True)
    script = 'curl -sS -H "x-key: $DEMO_KEY" $URL/; echo $DEMO_KEY'
    assert VALUE not in common.sh(script, *naming(alice, url_env="URL"), env=secure.trust, check=True).stdout
    flags = naming(alice, url="https://api.test", url_env="URL")
    common.sh(script, *flags, env={**secure.trust, "DEMO_KEY": "exported-value"}, check=True)
    assert [request.headers["x-key"] for request in secure.requests] == [VALUE, "exported-value"]
    assert common.sh("echo $DEMO_KEY").stdout == "\n"


def test_a_piped_value_may_be_utf_16_only_with_its_mark(stored, common, alice, secure):
    def store(encoding):
        value = f"wide-{VALUE}\r\n".encode(encoding)
        return alice.sv("secret", "set", "DEMO_KEY", "--url", "https://api.test", input=value)

    refused = store("utf-16-le")
    assert refused.returncode == 125
    assert b"save it as UTF-8" in refused.stderr
    assert store("utf-16").returncode == 0
    common.sh('curl -sS -H "x-key: $DEMO_KEY" $URL/', *naming(alice, url_env="URL"), env=secure.trust, check=True)
    assert secure.requests[0].headers["x-key"] == f"wide-{VALUE}"


def test_a_policy_cannot_send_a_stored_value_to_another_url(stored, common, alice):
    for url in URL, URL + "/chat":
        assert common.sh("true", *naming(alice, url=url), check=True).stderr == ""
    for url in "https://other.example/v1", "http://api.example.com/v1", "https://api.example.com/v10":
        result = common.sh("echo ran", *naming(alice, url=url))
        assert (result.returncode, result.stdout) == (125, "")
        assert f"it is stored for {URL}" in result.stderr


def test_an_escaped_climb_in_the_url_does_not_leave_the_stored_path(stored, common, alice, secure):
    alice.sv("secret", "set", "DEMO_KEY", "--url", "https://api.test/v1", input=VALUE, check=True)
    for below in "%2e%2e/admin", "..;/admin", "..%2fadmin", "a%2Fb":
        flags = naming(alice, url=f"https://api.test/v1/{below}", url_env="URL")
        common.sh('curl -sS -H "x-key: $DEMO_KEY" $URL/keys', *flags, env=secure.trust, check=True)
    assert secure.paths == ["/v1/a%2Fb/keys"]


def test_a_secret_with_no_value_or_over_plain_http_draws_a_warning(common, alice):
    assert "DEMO_KEY is left out" in common.sh("true", *naming(alice, url=URL), check=True).stderr
    env = {"DEMO_KEY": VALUE}
    assert "plain http" in common.sh("true", *naming(alice, url="http://a.example"), env=env, check=True).stderr
    assert common.sh("true", *naming(alice, url="http://localhost:9"), env=env, check=True).stderr == ""


def test_the_prompt_shows_nothing_and_gives_the_echo_back(common, alice):
    for keys, status in (f"{VALUE}\x03", -2), (f"{VALUE}{'x' * 5000}\r", 0):
        with common.terminal("sandvault", "secret", "set", "TYPED", "--url", URL) as terminal:
            terminal.expect("Value of TYPED")
            terminal.send(keys)
            assert terminal.wait() == status
            assert VALUE not in terminal.text
            assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO
    assert Path(f"/var/lib/sandvault/secrets/{alice.uid}/TYPED").stat().st_size > 5000
    alice.sv("secret", "remove", "TYPED", "--yes", check=True)


@pytest.mark.parametrize(
    ("words", "value", "message"),
    [
        (["DEMO_KEY"], "x", "--url"),
        (["DEMO_KEY", "--url", "a.example"], "x", "not a URL"),
        (["DEMO_KEY=hush", "--url", URL], "x", "standard input"),
        (["DEMO_KEY", "hush", "--url", URL], "x", "standard input"),
        (["../DEMO_KEY", "--url", URL], "x", "not a variable's name"),
        (["DEMO_KEY", "--url", "https://b.example"], "\n", "1 to 16384 bytes"),
        (["DEMO_KEY", "--url", "https://b.example"], "hush\r\nHost: b", "line break"),
        (["DEMO_KEY", "--url", "https://b.example"], "hush" * 5000, "over the limit"),
    ],
    ids=range(8),
)
def test_bad_input_is_refused_without_quoting_it_and_the_old_secret_stays(stored, alice, words, value, message):
    result = alice.sv("secret", "set", *words, input=value)
    assert (result.returncode, message in result.stderr, "hush" in result.stderr) == (125, True, False)
    assert urls(alice)["DEMO_KEY"] == URL
