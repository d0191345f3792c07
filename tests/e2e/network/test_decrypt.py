"""A secret at its real https address: which hosts are decrypted, where the key goes, and what is refused."""

import base64
import gzip
import hashlib
import os
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from evidence import records
from harness import needs_namespaces, same_on_macos, wait_for
from keys import KEY
from layers import ceiling, policy_option
from origins import OTHER, PRIVATE, CompanyProxy, Handler, Server

CURL = 'curl -sS --path-as-is -H "Authorization: Bearer $KEY"'
STATUS = "-o /dev/null -w '%{http_code} '"
ISSUER = "curl -sS -o /dev/null -w '%{certs}' https://HOST | grep -m1 ^Issuer:"
OURS, THEIRS = "Issuer:CN = sandvault session authority\n", "Issuer:CN = ca\n"


def secret(**keys):
    return {"KEY": {"url": "https://api.test", **keys}}


def issuer_of(host):
    return ISSUER.replace("HOST", host)


def test_a_program_that_knows_only_the_real_address_is_given_the_key(ruled, secure):
    result = ruled.sh(f"{CURL} -d $KEY https://api.test/v1/a?b=c", secrets=secret())
    assert (result.stdout, result.stderr) == ("hello from api.test", "")
    [request] = secure.requests
    assert (request.method, request.path, request.headers["authorization"]) == ("POST", "/v1/a?b=c", f"Bearer {KEY}")
    assert request.body.endswith(b"KEY-placeholder")


@needs_namespaces("connections that ignore the proxy variables")
def test_so_is_one_that_ignores_the_proxy(ruled, secure):
    assert ruled.sh(f"{CURL} --noproxy '*' https://api.test", secrets=secret()).stdout == "hello from api.test"
    assert secure.requests[0].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("keys", "issuer"),
    [
        ({"network": {"allow": ["api.test"]}}, THEIRS),
        ({"network": {"allow": ["api.test"], "read": ["api.test"]}}, THEIRS),
        ({"network": {"allow": ["api.test"], "confirm": ["DELETE web.test"]}}, THEIRS),
        ({"network": {"read": ["api.test"], "tunnel": ["api.test"]}}, THEIRS),
        ({"network": {"tunnel": ["api.test"]}, "secrets": secret()}, THEIRS),
        ({"network": {"read": ["api.test"]}}, OURS),
        ({"network": {"allow": ["api.test"], "confirm": ["DELETE api.test"]}}, OURS),
        ({"network": {"allow": ["api.test"]}, "secrets": secret()}, OURS),
        ({"secrets": secret()}, OURS),
    ],
)
def test_only_a_host_with_a_secret_or_a_rule_on_requests_is_decrypted(ruled, keys, issuer):
    assert ruled.sh(issuer_of("api.test"), **keys).stdout == issuer


def test_a_tunnel_rule_opens_no_host_by_itself_and_carries_no_key(ruled, secure):
    script = f"{CURL} https://web.test; {CURL} https://api.test"
    result = ruled.sh(script, network={"tunnel": ["*"]}, secrets=secret())
    assert "blocked: web.test" in result.stderr
    [request] = secure.requests
    assert request.headers["authorization"].endswith("KEY-placeholder")


def test_each_session_has_its_own_authority_which_nothing_outside_trusts(ruled, alice):
    script = 'cat "$AGENT_ROOT/session-ca.pem"; grep -rl "PRIVATE KEY" "$AGENT_ROOT" 2>/dev/null'
    first, second = (ruled.sh(script, secrets=secret()).stdout for _ in range(2))
    assert first.endswith("-----END CERTIFICATE-----\n")
    assert first != second
    with ruled.session("cat $SSL_CERT_FILE >/dev/null; sed -n 2p $SSL_CERT_FILE; read _", secrets=secret()) as session:
        line = session.stdout.readline().strip()
        assert alice.call("grep", "-RF", line, "/etc/ssl/certs").returncode == 1


@pytest.mark.parametrize("header", ["X-Api-Key", "api-key", "X-Goog-Api-Key", "PRIVATE-TOKEN"])
def test_the_key_goes_into_the_usual_headers_and_no_other(ruled, secure, header):
    script = f'curl -sS -H "{header}: $KEY" -H "X-Note: $KEY" -A "$KEY" https://api.test/$KEY?k=$KEY'
    result = ruled.sh(script, secrets=secret())
    [request] = secure.requests
    assert [name for name, value in request.headers.items() if KEY in value] == [header]
    assert KEY not in request.path
    assert "KEY was not put into the header X-Note" in result.stderr
    assert "secrets.KEY.headers" in result.stderr


@pytest.mark.parametrize("address", ["https://api.test", "$URL"])
def test_headers_takes_the_place_of_the_usual_ones(ruled, secure, address):
    ruled.sh(f'{CURL} -H "X-Pass: $KEY" {address}', secrets=secret(headers=["x-pass"], url_env="URL"))
    assert [name for name, value in secure.requests[0].headers.items() if KEY in value] == ["X-Pass"]


def test_at_the_brokers_address_a_header_that_is_named_like_a_credential_still_gets_the_key(ruled, secure):
    script = (
        'for url in $URL https://api.test; do curl -sS -H "X-Acme-Token: $KEY" -H "X-Amz-Meta-Key: $KEY" $url; done'
    )
    ruled.sh(script, secrets=secret(url_env="URL"))
    holders = [[name for name, value in request.headers.items() if KEY in value] for request in secure.requests]
    assert holders == [["X-Acme-Token"], []]


FOREIGN = [
    '-H "Authorization: Bearer mine"',
    '-H "Authorization: Bearer $KEY" -H "Authorization: Bearer mine"',
    '-H "Authorization: Bearer mine, Bearer $KEY"',
    '-H "Authorization: Bearer $KEY" -H "X-Api-Key: mine"',
    '-H "Authorization: Bearer $KEY" -H "X-Acme-Token: mine"',
    '-H "Authorization: Bearer $KEY" -b session=mine',
    '-H "Authorization: Bearer $KEY" --url-query access_token=mine',
    '-H "Authorization: Bearer $KEY" --url-query key=mine',
    '-b "session=mine; a=$KEY"',
    '-H "Authorization: Bearer $KEY" -H "Sec-WebSocket-Protocol: realtime, insecure-api-key.mine"',
    "-u me:mine",
    '-u "sk_live_mine0123456789abc:$KEY"',
    '-u "$KEY:mine-as-the-password"',
]


def test_an_agent_cannot_bring_its_own_credential_unless_the_host_is_allowed(ruled, secure):
    script = "; ".join(f"curl -sS {STATUS} {options} https://api.test" for options in FOREIGN)
    refused = ruled.sh(script, secrets=secret())
    assert (refused.stdout, secure.requests) == ("403 " * len(FOREIGN), [])
    assert "Authorization holds a credential that sandvault did not give" in refused.stderr
    assert ruled.sh(script, "--allow", "api.test", secrets=secret()).stdout == "200 " * len(FOREIGN)


def test_nor_at_the_brokers_address(ruled, secure):
    script = f'{CURL} {STATUS} $URL; {CURL} {STATUS} -H "X-Api-Key: mine" $URL'
    assert ruled.sh(script, secrets=secret(url_env="URL")).stdout == "200 403 "


def test_the_usual_ways_to_write_a_key_are_not_taken_for_another(ruled, secure):
    forms = ['-H "Authorization: $KEY"', '-H "Authorization: token $KEY"', '-u "me:$KEY"', '-u "$KEY:"']
    forms += ['-H "Authorization: Token token=\\"$KEY\\""', '-H "Idempotency-Key: 7" -H "X-Api-Key: $KEY"']
    script = "; ".join(f"curl -sS {STATUS} {form} https://api.test" for form in forms)
    assert ruled.sh(script, secrets=secret()).stdout == "200 " * len(forms)
    assert secure.requests[3].headers["authorization"] == "Basic " + base64.b64encode(f"{KEY}:".encode()).decode()


def test_a_cookie_that_the_key_has_earned_stays_outside(ruled, secure):
    secure.routes["/"] = lambda handler: handler.reply("", set_cookie="session=earned")
    assert "earned" not in ruled.sh(f"{CURL} -i https://api.test", secrets=secret()).stdout
    assert "earned" in ruled.sh(f"{CURL} -i https://api.test", "--allow", "api.test", secrets=secret()).stdout


def test_a_secrets_rules_and_budget_hold_at_the_real_address(ruled, secure, alice):
    paths = ["/v1/a", "/v1/../admin", "/v1/..%2fadmin", "/v1/./b", "/v1/c"]
    script = "echo $SANDVAULT_SESSION; " + "; ".join(f"{CURL} {STATUS} https://api.test{path}" for path in paths)
    session, statuses = ruled.sh(script, secrets=secret(allow=["GET /v1/*"], budget={"requests": 2})).stdout.split("\n")
    assert statuses == "200 403 403 200 403 "
    assert secure.paths == ["/v1/a", "/v1/b"]
    used = records(alice, "--session", session, "--event", "secret.used")
    assert [(row["secret"], row["path"], row["status"]) for row in used] == [
        ("KEY", "/v1/a", 200),
        ("KEY", "/v1/b", 200),
    ]


def test_a_path_that_no_rule_judges_is_sent_as_it_was_written(ruled, secure):
    ruled.sh(f"{CURL} https://api.test/a//b/%7euser/@x%2fy", secrets=secret())
    assert secure.paths == ["/a//b/%7euser/@x%2fy"]


def test_two_secrets_of_one_host_go_in_one_request_and_each_keeps_its_rules(ruled, secure):
    secrets = {**secret(), "OTHER": {"url": "https://api.test", "allow": ["/both"]}}
    script = f'for path in both one; do {CURL} {STATUS} -H "X-Api-Key: $OTHER" https://api.test/$path; done'
    assert ruled.sh(script, secrets=secrets, env={**secure.trust, "OTHER": "other-value"}).stdout == "200 403 "
    [request] = secure.requests
    assert (request.headers["authorization"], request.headers["x-api-key"]) == (f"Bearer {KEY}", "other-value")


def test_a_secret_goes_to_its_further_hosts_under_a_placeholder_of_its_own_shape(ruled, secure, web):
    script = f"echo $KEY; {CURL} https://web.test; {CURL} http://web.test; {CURL} https://evil.test"
    result = ruled.sh(script, secrets=secret(hosts=["web.test"], placeholder="ghp_0000000000"))
    assert result.stdout.startswith("ghp_0000000000\nhello from web.test")
    assert [request.headers["authorization"] for request in secure.requests] == [f"Bearer {KEY}"]
    assert web.requests == []


def test_further_hosts_get_neither_a_stored_value_nor_past_the_ceiling(ruled, secure, alice):
    alice.sv("secret", "set", "STORED", "--url", "https://api.test", input="stored-value", check=True)
    assert ruled.sh("true", secrets={"STORED": {}}).returncode == 0
    assert "cannot go to evil.test" in ruled.sh("true", secrets={"STORED": {"hosts": ["evil.test"]}}).stderr
    alice.sv("secret", "remove", "--yes", "STORED", check=True)
    with ceiling(network={"allow": ["api.test", "web.test"]}):
        assert ruled.sh("true", secrets=secret(hosts=["web.test"])).returncode == 0
        assert "above the administrator's ceiling" in ruled.sh("true", secrets=secret(hosts=["evil.test"])).stderr


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ('-H "Host: evil.test" https://api.test', "names another host, evil.test"),
        ("--request-target http://evil.test/ https://api.test", "names another host, evil.test"),
        ("--connect-to evil.test:443:api.test:443 -k https://evil.test", "its TLS hello names another host"),
        ("-X CONNECT --request-target api.test:443 https://api.test", "CONNECT is not sent"),
        ("-d x -H 'X_HTTP_METHOD_OVERRIDE: DELETE' https://api.test", "overrides a POST's method"),
        ("-X TRACE https://api.test", "TRACE is never brokered"),
    ],
)
def test_the_host_that_is_judged_is_the_one_that_is_dialled(ruled, secure, options, reason):
    result = ruled.sh(f"{CURL} {options}; {CURL} https://api.test/control", "--allow", "evil.test", secrets=secret())
    assert reason in result.stderr
    assert secure.paths == ["/control"]


def test_the_key_goes_to_no_server_that_fails_verification(ruled, secure):
    untrusted = ruled.sh(f"{CURL} https://api.test", secrets=secret(), env={})
    misnamed = ruled.sh(f"{CURL} https://notweb.test", secrets=secret(url="https://notweb.test"))
    for result in untrusted, misnamed:
        assert '"code":502' in result.stdout
        assert "set SSL_CERT_FILE outside" in result.stderr
    assert secure.requests == []


def test_a_reply_is_scrubbed_however_it_comes(ruled, secure):
    text = os.urandom(300_000).hex() + KEY + "," + base64.b64encode(KEY.encode()).decode()
    secure.routes["/plain"] = lambda handler: handler.reply(text, x_echo=KEY)
    secure.routes["/gzip"] = lambda handler: handler.reply(gzip.compress(text.encode()), content_encoding="gzip")
    output = ruled.sh(f"{CURL} -i --compressed https://api.test/plain https://api.test/gzip", secrets=secret()).stdout
    assert output.count("KEY-placeholder") == 5
    assert output.count(text[:600_000]) == 2
    assert KEY not in output


def test_large_bodies_arrive_whole_both_ways_on_one_connection(ruled, secure):
    download = os.urandom(8 << 20)
    secure.routes["/down"] = lambda handler: handler.reply(download)
    script = f"""cd $TMPDIR; {CURL} -o a https://api.test/down --next -sS -T a https://api.test/sized \\
        --next -sS -H "Transfer-Encoding: chunked" -T a https://api.test/chunked >/dev/null; sha256sum <a"""
    assert ruled.sh(script, secrets=secret()).stdout.split()[0] == hashlib.sha256(download).hexdigest()
    assert [request.body == download for request in secure.requests] == [False, True, True]
    assert secure.connections == 1


@pytest.mark.parametrize("keys", [{"secrets": secret()}, {"network": {"read": ["api.test"]}}])
@pytest.mark.parametrize("event", ["data: first\n\n", '{"event":"first"}'])
def test_a_stream_is_not_buffered(ruled, secure, keys, event):
    seen = threading.Event()

    def stream(handler):
        handler.begin_stream()
        handler.wfile.write(event.encode())
        seen.wait(30)
        handler.wfile.write(b"last")

    secure.routes["/"] = stream
    with ruled.session("curl -sSN https://api.test", **keys) as session:
        assert session.stdout.read(len(event)) == event
        seen.set()
        assert session.stdout.read() == "last"


def test_nor_is_a_request_that_is_a_stream(ruled, secure):
    def first_chunk(handler):
        handler.rfile.readline()
        seen.append(handler.rfile.readline())
        return b""

    seen = []
    secure.RequestHandlerClass = type("Streaming", (Handler,), {"read_body": first_chunk})
    with ruled.session(f"(echo one; read _) | {CURL} -T - https://api.test", secrets=secret()):
        assert wait_for(lambda: seen) == [b"one\n"]


@pytest.mark.parametrize(("method", "times"), [("GET", 2), ("POST", 1)])
def test_only_a_read_is_sent_again_when_a_kept_connection_dies(ruled, secure, method, times):
    secure.routes["/pay"] = lambda handler: setattr(handler, "close_connection", True)
    script = f"{CURL} {STATUS} https://api.test/first --next -sS {STATUS} -X {method} https://api.test/pay"
    assert ruled.sh(script, secrets=secret()).stdout == "200 502 "
    assert secure.paths.count("/pay") == times


def test_a_reply_that_cannot_be_searched_is_cut_off_with_a_notice(ruled, secure):
    secure.routes["/"] = lambda handler: handler.reply("hidden", content_encoding="unheard-of")
    result = ruled.sh(f"{CURL} https://api.test", secrets=secret())
    assert "hidden" not in result.stdout
    assert "encoding" in result.stderr
    assert ruled.sh("curl -sS https://api.test", secrets=secret(), network={"read": ["api.test"]}).stdout == "hidden"


def test_a_read_rule_for_a_secrets_host_keeps_the_secret_to_reading(ruled, secure):
    script = "; ".join(f"{curl} {STATUS} https://api.test" for curl in (CURL, f"{CURL} -d x", "curl -s -d x"))
    assert ruled.sh(script, secrets=secret(), network={"read": ["api.test"]}).stdout == "200 403 403 "
    assert secure.requests[0].headers["authorization"] == f"Bearer {KEY}"
    for keys in (
        {"secrets": secret(allow=["/*"]), "network": {"read": ["api.test"]}},
        {"secrets": secret(), "network": {"read": ["*"]}},
    ):
        assert ruled.sh(script, **keys).stdout == "200 200 200 "


def test_a_reply_that_is_cut_short_is_not_taken_for_a_whole_one(ruled, secure):
    def cut(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf\n")
        handler.close_connection = True

    secure.routes["/cut"] = cut
    script = f"for path in cut whole; do {CURL} --http1.0 -o /dev/null https://api.test/$path && echo $path; done"
    assert ruled.sh(script, secrets=secret()).stdout == "whole\n"


def pin_of(certificate):
    pipeline = "openssl x509 -pubkey -noout | openssl pkey -pubin -outform der | openssl dgst -sha256 -binary | base64"
    output = subprocess.run(
        pipeline, shell=True, input=certificate.read_text(), capture_output=True, text=True, check=True
    )
    return output.stdout.strip()


@pytest.mark.parametrize("way", ["its own CA", "a pinned key"])
def test_a_client_that_pins_is_told_of_network_tunnel_which_lets_it_through(ruled, secure, internet, common, way):
    common.write("their-ca.pem", internet[0].read_text())
    options = "--cacert their-ca.pem" if way == "its own CA" else f"--pinnedpubkey sha256//{pin_of(internet[1])}"
    script = f"curl -s {options} https://api.test"
    refused = ruled.sh(script, network={"read": ["api.test"]})
    assert (refused.stdout, secure.connections) == ("", 0)
    assert 'add "api.test" to network.tunnel' in refused.stderr
    assert ruled.sh(script, network={"read": ["api.test"], "tunnel": ["api.test"]}).stdout == "hello from api.test"


@same_on_macos
def test_it_is_told_even_if_its_failure_ends_the_session_on_a_busy_machine(internet, common):
    common.write("their-ca.pem", internet[0].read_text())
    policy = policy_option(common.user, network={"read": ["api.test"]})
    script = "exec curl -s --cacert their-ca.pem https://api.test"
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: common.sh(script, *policy), range(24)))
    assert [result for result in results if "network.tunnel" not in result.stderr] == []


CONNECT = "openssl s_client -quiet -proxy ${https_proxy##*[/@]} -connect api.test:443 -servername api.test"


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        (f"{CONNECT} -alpn h2 </dev/null", "needs HTTP/2"),
        (f"printf 'PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n' | {CONNECT}", "needs HTTP/2"),
        (f"echo '* OK IMAP' | {CONNECT}", "speaks another protocol than HTTP"),
        ("echo SSH-2.0-x | sandvault connect api.test 443", "speaks another protocol than HTTP"),
    ],
)
def test_what_cannot_be_judged_is_refused_and_never_tunnelled(ruled, secure, script, problem):
    result = ruled.sh(script, "--allow", "api.test", secrets=secret())
    assert problem in result.stderr
    assert "network.tunnel" in result.stderr
    assert secure.connections == 0


def test_a_client_that_prefers_http_2_falls_back(ruled):
    assert (
        ruled.sh(f"{CURL} --http2 -o /dev/null -w '%{{http_version}}' https://api.test", secrets=secret()).stdout
        == "1.1"
    )


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_server_that_wants_a_client_certificate_leads_to_network_tunnel(ruled, secure, internet, common, version):
    secure.context.maximum_version = version
    secure.context.verify_mode = ssl.CERT_REQUIRED
    secure.context.load_verify_locations(internet[0])
    common.write("client.pem", internet[1].read_text())
    script = "curl -sS --cert client.pem https://api.test"
    refused = ruled.sh(script, secrets=secret())
    assert "client certificate" in refused.stderr
    assert "network.tunnel" in refused.stderr
    assert ruled.sh(script, secrets=secret(), network={"tunnel": ["api.test"]}).stdout == "hello from api.test"


def test_a_decrypted_request_goes_through_the_company_proxy(ruled, secure):
    with Server(PRIVATE, handler=CompanyProxy) as proxy:
        env = {**secure.trust, "https_proxy": f"http://user:p%40ss@{PRIVATE}:{proxy.port}"}
        result = ruled.sh(f"{CURL} https://hidden.test", secrets=secret(url="https://hidden.test"), env=env)
    assert result.stdout == "hello from hidden.test"
    assert proxy.paths == ["hidden.test:443"]


def test_a_host_that_is_an_address_gets_a_certificate_for_that_address(ruled, internet):
    with Server(OTHER, 443, certificate=internet[1]):
        result = ruled.sh(f"curl -sS https://{OTHER}", network={"read": [OTHER]})
    # The client has accepted the gateway's certificate. The server's own is not for that address.
    assert f"the request to {OTHER} failed" in result.stdout
