"""A download over TLS that is decrypted on the way, beside a direct one, mitmproxy, and nginx as a proxy."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

from harness import User, wait_for
from layers import policy_option
from measure import interleave, report
from origins import PUBLIC, build_internet

SIZE, NGINX_PROXY_PORT, MITMPROXY_PORT, SMALL_REQUESTS = 1 << 30, 8443, 8080, 500
FILES = Path("/run/files")

authority, certificate = build_internet(Path("/tmp/certificates"))
certificate.chmod(0o644)
FILES.mkdir()
(FILES / "small").write_bytes(os.urandom(1000))
with (FILES / "large").open("wb") as large:
    large.writelines(os.urandom(1 << 20) for _ in range(SIZE >> 20))
project = User.create("alice").project()


def nginx(name, server):
    """Each has one worker, as a connection has one thread in the gateway."""
    Path(f"/tmp/{name}.conf").write_text(f"""daemon off; pid /tmp/{name}.pid; error_log stderr; events {{}}
        http {{ access_log off; ssl_protocols TLSv1.3; ssl_certificate {certificate}; ssl_certificate_key {certificate};
            upstream origin {{ server {PUBLIC}:443; keepalive 1; }} server {{ {server} }} }}""")
    return ["nginx", "-c", f"/tmp/{name}.conf"]


SERVERS = {
    443: nginx("origin", f"listen {PUBLIC}:443 ssl; root {FILES};"),
    NGINX_PROXY_PORT: nginx(
        "proxy",
        f"""listen {PUBLIC}:{NGINX_PROXY_PORT} ssl; location / {{ proxy_pass https://origin;
            proxy_ssl_protocols TLSv1.3; proxy_http_version 1.1; proxy_set_header Connection "";
            proxy_max_temp_file_size 0; }}""",
    ),
    MITMPROXY_PORT: [
        *["mitmdump", "-q", "--listen-host", PUBLIC, "-p", str(MITMPROXY_PORT), "--no-http2"],
        *["--set", "stream_large_bodies=1m", "--set", f"ssl_verify_upstream_trusted_ca={authority}"],
    ],
}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((PUBLIC, port)) == 0


def contenders(path):
    """Each gives curl's own times. The first request is left out, since it may have to start the gateway."""
    curl = "curl -sSf -w '%{stderr}%{time_total}\\n' -H \"Authorization: $KEY\""
    env = {"KEY": "sk-" + os.urandom(24).hex(), "SSL_CERT_FILE": str(authority)}

    def command(options="", port=443):
        return f"{curl} {options} https://api.test:{port}/small 'https://api.test:{port}/{path}' >/dev/null"

    def seconds(result):
        return sum(map(float, result.stderr.split()[1:]))

    def outside(*words):
        return lambda: seconds(project.call("sh", "-c", command(*words), env=env, check=True, timeout=300))

    def inside(**keys):
        options = policy_option(project.user, **keys)
        return lambda: seconds(project.sh(command(), *options, env=env, check=True, timeout=300))

    return {
        "direct": outside(f"--cacert {authority}"),
        "sandvault, a tunnel": inside(network={"allow": ["api.test"]}),
        "sandvault, read-only": inside(network={"read": ["api.test"]}),
        "sandvault, with a secret": inside(secrets={"KEY": {"url": "https://api.test"}}),
        "nginx as a proxy": outside(f"--cacert {authority}", NGINX_PROXY_PORT),
        "mitmproxy": outside(f"-k -x {PUBLIC}:{MITMPROXY_PORT}"),
    }


with contextlib.ExitStack() as stack:
    for port, command in SERVERS.items():
        server = stack.enter_context(subprocess.Popen(command))
        stack.callback(server.terminate)
        wait_for(lambda port=port: is_listening(port))
    rates = {name: SIZE / 1e9 / seconds for name, seconds in interleave(contenders("large"), 5).items()}
    report("A download of 1 GiB over TLS", rates, "direct", "GB/s", 1)
    times = interleave(contenders(f"small?[1-{SMALL_REQUESTS}]"), 3)
    report("A small request on an open connection", times, "direct", scale=1000 / SMALL_REQUESTS)
