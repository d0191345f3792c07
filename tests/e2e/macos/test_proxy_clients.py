"""Real programs that ignore the proxy variables, on their way through the gateway on macOS."""

import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import defaults
import pytest
from agents import mount_modules, real
from harness import MACOS, ON_A_MAC, User, processes, wait_for
from origins import OTHER, PUBLIC

pytestmark = pytest.mark.skipif(not MACOS or ON_A_MAC, reason="in the macOS shape alone: `make shape` runs it")
ALLOW = ("--allow", "web.test")
ALLOW_SSH = ("--allow", "git.test:2222")


@pytest.fixture(scope="module")
def pat(root):
    return User.create("pat")


@pytest.fixture(scope="module")
def place(pat):
    return pat.project()


@pytest.fixture(scope="module")
def sshd(internet, pat, place):
    """git.test:2222, where the project's account can log in as pat."""
    settings = "User pat\nPort 2222\nStrictHostKeyChecking no\nLogLevel error\n"
    setup = "mkdir ~/.ssh; cat >~/.ssh/config; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519; cat ~/.ssh/*.pub"
    pat.write(".ssh/authorized_keys", place.sh(setup, input=settings, check=True).stdout)
    subprocess.run(["usermod", "--password", "*", "pat"], check=True)
    key = pat.folder() / "host_key"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    Path("/run/sshd").mkdir(exist_ok=True)
    options = [f"ListenAddress={PUBLIC}:2222", "PidFile=none", "Subsystem=sftp internal-sftp"]
    words = ["/usr/sbin/sshd", "-D", "-f", "/dev/null", "-h", key, *(f"-o{option}" for option in options)]
    with subprocess.Popen(words) as server:
        wait_for(lambda: socket.socket().connect_ex((PUBLIC, 2222)) == 0, "sshd's start")
        yield
        server.terminate()


def test_git_and_scp_reach_an_allowed_host_over_ssh(sshd, pat, place):
    origin = pat.project()
    data = pat.write("data", os.urandom(3 << 20))
    script = f"git ls-remote git.test:{origin.path} && scp git.test:data down && scp down git.test:up"
    place.sh(script, *ALLOW_SSH, check=True)
    assert (pat.home / "up").read_bytes() == data.read_bytes()


def test_ssh_to_an_unlisted_host_is_told_why_not(sshd, place):
    result = place.sh("ssh git.test true")
    assert result.returncode == 255
    assert "sandvault: git.test:2222 is not in network.allow" in result.stderr
    assert "HTTP" not in result.stderr


def test_the_token_is_in_no_command_line_while_ssh_runs(sshd, place):
    with place.session("echo $https_proxy; ssh git.test 'echo in; read _'", *ALLOW_SSH) as session:
        token = session.stdout.readline().split(":")[2].partition("@")[0]
        assert session.stdout.readline() == "in\n"
        commands = "\n".join(command for *_, command in processes())
    assert "sandvault connect git.test 2222" in commands
    assert token not in commands


@pytest.mark.parametrize("words", [("a\r\nb", "22"), ("git.test", "0"), ("git.test", "ssh")])
def test_connect_refuses_a_bad_host_or_port(place, words):
    assert place.run("sandvault", "connect", *words).returncode == 125


def test_only_the_sessions_own_processes_need_no_password(web, place):
    ask = "curl -so /dev/null -w '%{{http_code}}\n' --proxy {} http://web.test/"
    with place.session(f"echo $SANDVAULT_GATEWAY; {ask.format('$SANDVAULT_GATEWAY')}; read _", *ALLOW) as session:
        gateway = session.stdout.readline().strip()
        assert session.stdout.readline() == "200\n"
        assert place.call("sh", "-c", ask.format(gateway)).stdout == "407\n"
        # Another session of the same account. It may not even be let through to the port.
        assert place.sh(ask.format(gateway)).stdout in ("407\n", "000\n")
    assert len(web.requests) == 1


def test_a_burst_of_clients_with_no_password_is_served(web, place):
    burst = "curl -sZ --parallel-immediate --parallel-max 200 --proxy $SANDVAULT_GATEWAY 'http://web.test/[1-200]'"
    assert place.sh(burst, *ALLOW).stdout.count("hello from web.test") == 200


JAVA = """
import java.net.*;
import java.net.http.*;
class Get {
    public static void main(String[] urls) throws Exception {
        for (String url : urls) {
            var request = HttpRequest.newBuilder(URI.create(url)).build();
            System.out.println(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
            System.out.println(new String(URI.create(url).toURL().openStream().readAllBytes()));
        }
    }
}
"""


def test_both_of_javas_clients_get_out_and_its_options_hold_no_token(web, secure, internet, place):
    place.write("Get.java", JAVA)
    trust = ["-importcert", "-noprompt", "-file", internet[0], "-keystore", "roots", "-storepass", "secret"]
    place.call("keytool", *trust, check=True)
    options = "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=roots -Djavax.net.ssl.trustStorePassword=secret"
    script = "echo $https_proxy; java -XX:TieredStopAtLevel=1 Get.java http://web.test https://web.test"
    result = place.sh(script, *ALLOW, "--env", options)
    proxy, *replies = result.stdout.splitlines()
    assert replies == ["hello from web.test"] * 4, result.stderr
    assert proxy.split(":")[2].partition("@")[0] not in result.stderr


def test_maven_fetches_a_parent(web, place):
    name = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>"
    pom = "<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>{}</project>"
    web.routes["/test/parent/1/parent-1.pom"] = lambda handler: handler.reply(pom.format(name))
    mirror = "<mirror><id>web</id><mirrorOf>*</mirrorOf><url>http://web.test</url></mirror>"
    place.write("settings.xml", f"<settings><mirrors>{mirror}</mirrors></settings>")
    place.write("pom.xml", pom.format(f"<parent>{name}<relativePath/></parent><artifactId>child</artifactId>"))
    result = place.sh("MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn -B -gs settings.xml validate", *ALLOW)
    assert "BUILD SUCCESS" in result.stdout, result.stdout + result.stderr


def test_grpc_calls_an_allowed_server(internet, place):
    grpc = pytest.importorskip("grpc")
    echo = {"Echo": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("Test", echo)])
    server.add_insecure_port(f"{OTHER}:5051")
    server.start()
    try:
        call = "import grpc; print(grpc.insecure_channel('other.test:5051').unary_unary('/Test/Echo')(b'hi'))"
        result = place.python(call, "--allow", "other.test:5051")
    finally:
        server.stop(0).wait()
    assert result.stdout == "b'hi'\n", result.stderr


BROWSE = """
require("{}/playwright-core").chromium.launch().then(async browser => {{
    const page = await browser.newPage();
    for (const url of process.argv.slice(2)) {{
        await page.goto(url);
        console.log(await page.textContent("body"));
    }}
    await browser.close();
}})
"""


@real
def test_playwrights_own_launch_goes_through_the_gateway(web, pat, place):
    modules = mount_modules(pat)
    pat.mkdir(".npm-global/bin").joinpath("playwright").symlink_to(modules / "playwright-core/cli.js")
    environment = {"PATH": f"{pat.home}/.npm-global/bin:{os.environ['PATH']}"}
    find = f"require('{modules}/playwright-core/lib/coreBundle').registry.registry.findExecutable"
    wanted = pat.call("node", "-p", f"{find}('chromium-headless-shell').executablePath()", check=True).stdout.strip()
    pat.write(wanted, defaults.HEADLESS_SHELL, 0o755)
    place.write("browse.js", BROWSE.format(modules))
    script = "node browse.js http://web.test http://other.test"
    result = place.sh(script, "--preset", "browser", *ALLOW, env=environment)
    assert result.stdout.startswith("hello from web.test\n"), result.stderr
    assert "other.test is not in network.allow" in result.stdout


def test_chromium_is_puppeteers_headless_shell_and_can_run_as_one_process(web, pat, place):
    script = "$PUPPETEER_EXECUTABLE_PATH --dump-dom http://web.test"
    options = ["--preset", "browser", *ALLOW, "--env", "SANDVAULT_BROWSER_FLAGS=--single-process"]
    assert "npx playwright install" in place.sh(script, *options).stderr
    pat.write(
        ".cache/puppeteer/chrome-headless-shell/mac_arm-1/a/chrome-headless-shell", defaults.HEADLESS_SHELL, 0o755
    )
    result = place.sh(script, *options)
    assert "hello from web.test" in result.stdout, result.stderr
