import os
import pwd
import shutil
import tempfile
from pathlib import Path

import hosts
import origins
import pytest
from harness import HELPER_LOG, MACOS, ON_A_MAC, SANITIZER_REPORT, User, require_root


def pytest_sessionstart():
    if not os.environ.get("ISOLATED") and not (ON_A_MAC and os.geteuid() != 0):
        pytest.exit("these tests make accounts and mounts; run them with `make e2e`", 2)


def pytest_collection_modifyitems(items):
    """Keeps this machine's part of the files. Those that share the rack of hosts stay together."""
    part, parts = map(int, os.environ.get("PART", "1/1").split("/"))
    racked = {item.path for item in items if "rack" in item.fixturenames}
    others = sorted({item.path for item in items} - racked)
    mine = set(others[part - 1 :: parts]) | (racked if part == parts else set())
    items[:] = [item for item in items if item.path in mine]


def shorten_system_bundle():
    """No test reaches a public server, and every TLS client would spend most of its time on reading the whole list of
    authorities. `make test-tools` and the benchmarks keep it whole."""
    bundle, end = Path("/etc/ssl/certs/ca-certificates.crt"), "-----END CERTIFICATE-----\n"
    bundle.write_text("".join(certificate + end for certificate in bundle.read_text().split(end)[:3]))


@pytest.fixture(scope="session")
def root():
    require_root()
    shorten_system_bundle()
    user = User("root")
    user.sv("setup", check=True)
    # macOS limits processes by uid, and the kernel counts those of every throwaway machine that runs beside this one.
    own_uids = "first_uid = 80000\n" if MACOS else ""
    Path("/etc/sandvault/helper.conf").write_text(f"max_projects = 900\n{own_uids}")
    return user


@pytest.fixture(scope="session")
def alice(request):
    """On a Mac, whoever runs the tests, with a home of their own making."""
    if os.geteuid() == 0:
        request.getfixturevalue("root")
        yield User.create("alice")
        return
    user = User(pwd.getpwuid(os.geteuid()).pw_name)
    user.home = Path(tempfile.mkdtemp(prefix="sandvault-tests.", dir=user.home))
    user.home.chmod(0o755)
    if user.sv("status").returncode != 0:
        user.home.rmdir()
        pytest.exit("sandvault is not set up for you; run `make quickstart` first", 2)
    yield user
    for project in user.json("project", "list"):
        if Path(project["path"] or "/").is_relative_to(user.home):
            user.sv("project", "remove", "--yes", project["path"], check=True)
    shutil.rmtree(user.home)


@pytest.fixture(scope="session")
def bob(root):
    return User.create("bob")


@pytest.fixture(scope="session")
def stranger(root):
    """Is not enrolled."""
    return User.create("stranger", enrolled=False)


@pytest.fixture
def project(alice):
    """A new repository of alice's."""
    return alice.project()


@pytest.fixture(scope="session")
def common(alice):
    """One project for all the tests that leave nothing in it, which spares making an account."""
    project = alice.project()
    project.run("true", check=True)
    return project


@pytest.fixture(autouse=True)
def no_sanitizer_report_from_the_service():
    yield
    log = HELPER_LOG.read_text(errors="replace") if os.access(HELPER_LOG, os.R_OK) else ""
    if SANITIZER_REPORT.search(log):
        HELPER_LOG.write_text("")
        pytest.fail(log)


@pytest.fixture(scope="session")
def internet():
    """The names and addresses of origins.py. Gives the file of its CA, and that of its servers' key and certificate."""
    return origins.build_internet(Path("/tmp/certificates"))


@pytest.fixture
def web(internet):
    """Plain HTTP for web.test and its neighbours."""
    with origins.Server(origins.PUBLIC, 80) as server:
        yield server


@pytest.fixture
def secure(internet):
    """The same over TLS. Pass its `trust` as the caller's environment."""
    with origins.Server(origins.PUBLIC, 443, certificate=internet[1]) as server:
        server.trust = {"SSL_CERT_FILE": str(internet[0])}
        yield server


@pytest.fixture(scope="session")
def rack(root):
    """Three hosts that began with no sandvault, once `fleet provision` has been over them."""
    with hosts.started(3, hosts.RACK) as three:
        assert [host.name for host in three if host.root("ls /usr/local/bin/sandvault", check=False).stdout] == []
        for host, row in zip(three, hosts.provision(three).values()):
            host.first_provision = row
        yield three


@pytest.fixture(scope="session")
def olive(root):
    return hosts.operator()
