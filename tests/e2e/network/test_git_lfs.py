"""Git LFS with the real git-lfs, by each of its three ways: downloads pass, uploads and locks wait for the person, and
no credential of the server's gets inside."""

import hashlib
import json
import os
import subprocess

import forge as forges
import pytest
from evidence import records
from forge import API_TOKEN, AUTHENTICATE, HOME, OBJECT_TOKEN, REMOTE, SIGNED_QUERY, TRANSFER
from harness import needs_namespaces, same_on_macos
from keys import NOTHING_FOUND, search_for
from layers import ceiling, policy_option
from origins import git_backend

KEY = "key-" + os.urandom(12).hex()
OLD = b"a large file\n" * 100_000
OLD_ID = hashlib.sha256(OLD).hexdigest()
NEW_ID = hashlib.sha256(bytes(1 << 20)).hexdigest()
CLONE = f"""cd $TMPDIR; export HOME=$TMPDIR; git lfs install --skip-repo >/dev/null
    git config --global lfs.concurrenttransfers 2
    git clone -q {REMOTE} app || exit; cd app"""
ADD = "head -c 1048576 /dev/zero >new.bin; git add new.bin; git commit -qm new"
SECRETS = {
    "secret": {"url": "https://git.test", "repositories": ["acme/app"]},
    "secret's url": {"url": "https://git.test/acme/app.git"},
    "whole host": {"url": "https://git.test"},
}
OVER_HTTP = ["secret", "authenticate"]
WAYS = [*OVER_HTTP, "transfer"]


@pytest.fixture
def forge(code_host, secure):
    """acme/app has old.bin in LFS."""
    forge = code_host.reset()
    forge.git.write(f"objects/{OLD_ID}", OLD)
    forge.git.write("seed/.gitattributes", "*.bin filter=lfs -text\n")
    forge.git.write(
        "seed/old.bin", f"version https://git-lfs.github.com/spec/v1\noid sha256:{OLD_ID}\nsize {len(OLD)}\n"
    )
    script = """cd seed; export GIT_CONFIG_NOSYSTEM=1; git add .; git -c user.name=a -c user.email=a@b commit -qm old
        git push -q ../acme/app.git main"""
    forge.git.call("sh", "-ec", script, check=True)
    secure.routes["/store/"] = forges.lfs_storage
    secure.routes["/acme/app.git/info/lfs/"] = forges.lfs_api(KEY)
    secure.routes["/"] = git_backend(HOME, KEY)
    return forge


@pytest.fixture(scope="module")
def place(code_host):
    return code_host.gwen.project()


@pytest.fixture
def by(forge, secure, place):
    """Runs a script in a session that reaches acme/app in that way."""

    def run(way, script, *options, start=place.sh, **keys):
        if way in SECRETS:
            # The server over HTTP runs as root.
            subprocess.run(["chown", "-R", "root", HOME / "acme"], check=True)
            keys["secrets"] = {"KEY": SECRETS[way]}
        else:
            forge.offer(f"git-lfs-{way}", AUTHENTICATE if way == "authenticate" else TRANSFER)
            keys["git"] = {"remotes": [REMOTE]}
        env = {**forge.env, **secure.trust, "KEY": KEY}
        return start(script, *policy_option(forge.gwen, **keys), *options, env=env)

    return run


@pytest.mark.parametrize("way", [*WAYS, "secret's url"])
def test_a_download_passes(by, way):
    result = by(way, f"{CLONE}; sha256sum <old.bin; git lfs locks >/dev/null")
    assert (result.returncode, result.stdout) == (0, f"{OLD_ID}  -\n"), result.stderr


@pytest.mark.parametrize("way", WAYS)
def test_an_upload_waits_for_approval_and_then_the_push_does(forge, by, place, way):
    script = f"{CLONE}; {ADD}; for try in 1 2; do git push -q >../errors 2>&1; echo $? $(cat ../errors); read _; done"
    question = f"upload to git.test/acme/app.git: 1 LFS object of 1M ({NEW_ID[:12]})"
    with by(way, script, start=place.session) as session:
        assert forge.answer("deny") == question
        assert "the upload was not approved: the person said no" in session.stdout.readline()
        print(file=session.stdin, flush=True)
        forge.question()
        assert list(forge.objects()) == [OLD_ID]
        # A lasting yes to an upload is none to a push.
        forge.answer("approve", "--for", "10m")
        assert forge.answer("approve").startswith("push to git.test/acme/app.git: update refs/heads/main")
        assert session.stdout.readline().split()[0] == "0"
    assert forge.objects()[NEW_ID] == bytes(1 << 20)
    assert forge.events(session.id, "git.push")[0]["text"] == question


@pytest.mark.parametrize("way", WAYS)
@same_on_macos
def test_many_objects_take_one_question_and_a_lasting_yes_to_a_push_covers_them(forge, by, place, way):
    add = "for n in $(seq 20); do echo $1 $n >$1$n.bin; done; git add .; git commit -qm $1; git push -q >&2; echo $?"
    with by(way, f"{CLONE}; add() {{ {add}; }}; add a; add b", start=place.session) as session:
        assert "20 LFS objects" in forge.answer("approve")
        assert forge.answer("approve", "--for", "10m").startswith("push to")
        assert session.stdout.read() == "0\n0\n"
    assert len(forge.objects()) == 41


@pytest.mark.parametrize("way", WAYS)
@same_on_macos
def test_a_lock_and_an_unlock_wait_for_approval(forge, secure, by, place, way):
    def locks_taken():
        over_http = [each for each in secure.requests if each.method == "POST" and each.path.endswith("/locks")]
        return len(over_http) + (HOME / "transfer-log").read_text().count("lock path=")

    script = f"{CLONE}; for try in 1 2; do git lfs lock old.bin >&2; echo $?; done; git lfs unlock --force --id 1 >&2"
    with by(way, script, start=place.session) as session:
        assert forge.answer("deny") == "take an LFS lock in git.test/acme/app.git: old.bin"
        assert (session.stdout.readline(), locks_taken()) == ("2\n", 0)
        forge.answer("approve")
        assert (session.stdout.readline(), locks_taken()) == ("0\n", 1)
        assert forge.answer("deny").endswith(" an LFS lock in git.test/acme/app.git: 1")


@needs_namespaces("a root of its own, which can be searched whole")
@pytest.mark.parametrize("way", WAYS)
def test_no_credential_gets_inside_or_into_the_log(forge, by, way):
    credentials = [KEY, API_TOKEN, OBJECT_TOKEN, SIGNED_QUERY]
    traced = "export GIT_TRACE=1 GIT_TRACE_PACKET=1 GIT_CURL_VERBOSE=1 LFS_DEBUG_HTTP=1; exec 2>/tmp/trace"
    script = f"""echo $SANDVAULT_SESSION; {traced}; {CLONE}; grep -q 'Ticket \\|get-object' /tmp/trace && echo traced
        sandvault git-ssh -- git@git.test 'git-lfs-authenticate acme/app.git upload' >/tmp/grant
        {search_for(*credentials)}"""
    session, *rest = by(way, script).stdout.split()
    assert rest == ["traced", *NOTHING_FOUND.split()]
    log = str(records(forge.gwen, "--session", session))
    assert [each for each in credentials if each in log] == []


@pytest.mark.parametrize("way", OVER_HTTP)
@same_on_macos
def test_the_store_needs_no_rule_but_a_deny_rule_and_the_ceiling_hold(secure, by, way):
    quickly = f"HOME=$TMPDIR git config --global lfs.transfer.maxretries 1; {CLONE}"
    assert "network.deny" in by(way, quickly, network={"deny": ["web.test"]}).stderr
    with ceiling(network={"allow": ["git.test", "git.test:22"]}):
        assert "web.test is above the administrator's ceiling" in by(way, quickly).stderr
    assert [path for path in secure.paths if path.startswith("/store")] == []
    assert by(way, f"{CLONE}; curl -s https://web.test/ || echo closed").stdout == "closed\n"


BATCH = """
import base64, json, os, urllib.error, urllib.request
def send(method, url, headers, body=None):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers, method=method)) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()
def batch(operation, oid, size, query="", **more):
    headers = {"Authorization": "Basic " + base64.b64encode(b"x:" + os.environb[b"KEY"]).decode()}
    headers["Content-Type"] = "application/vnd.git-lfs+json"
    body = json.dumps({"operation": operation, "objects": [{"oid": oid, "size": size}], **more}).encode()
    url = os.environ["SANDVAULT_GATEWAY"] + "/KEY/acme/app.git/info/lfs/objects/batch" + query
    status, reply = send("POST", url, headers, body)
    return json.loads(reply)["objects"][0].get("actions") if status == 200 else status
"""


def python(script):
    return f"/usr/bin/python3 - <<'END'\n{BATCH}{script}\nEND"


def test_a_ticket_serves_only_its_own_request_in_its_own_session(forge, by, place):
    script = f"""
download = batch("download", "{OLD_ID}", {len(OLD)})["download"]
upload = batch("upload", "{NEW_ID}", 1 << 20)["upload"]
print(send("GET", download["href"], download["header"])[0], send("PUT", download["href"], download["header"], b"")[0])
print([send("PUT", upload["href"], upload["header"], bytes(size))[0] for size in (10, 1 << 20)])
print(json.dumps(download["header"]))
"""
    with by("secret", python(script), start=place.session) as session:
        forge.answer("approve")
        assert session.stdout.readline() == "200 403\n"
        assert session.stdout.readline() == "[403, 200]\n"
        header = json.loads(session.stdout.readline())
    again = f'print(send("GET", os.environ["SANDVAULT_GATEWAY"] + "/.lfs/{OLD_ID}", {header})[0])'
    assert by("secret", python(again)).stdout == "400\n"


def test_a_rule_on_writes_holds_no_download_but_one_on_the_method_does(forge, by, place):
    download = python(f'print(batch("download", "{OLD_ID}", 1)["download"]["href"].split("/")[3])')
    assert by("whole host", download, network={"confirm": ["WRITE git.test"]}).stdout == ".lfs\n"
    with by("whole host", download, network={"confirm": ["POST git.test"]}, start=place.session):
        assert "POST https://git.test/acme/app.git/info/lfs/objects/batch" in forge.answer("deny")


def test_another_client_of_a_secret_with_no_rules_is_left_alone(by):
    upload = python(f'print(batch("upload", "{NEW_ID}", 1)["upload"]["href"].split("/")[2])')
    assert by("whole host", upload).stdout == "web.test\n"


def test_a_batch_that_a_server_could_read_as_an_upload_is_refused(by):
    script = f"""
print(list(batch("download", "{OLD_ID}", 1)))
print(batch("download", "{OLD_ID}", 1, "?operation=upload"), batch("download", "{OLD_ID}", 1, Operation="upload"))
print(batch("download", "../other", 1), batch("download", "{OLD_ID}", -1))
"""
    assert by("secret", python(script)).stdout == "['download']\n403 403\n403 403\n"


@pytest.mark.parametrize("echoes", [True, False], ids=["as Gitea repeats it", "as git-lfs would add it"])
def test_an_object_on_the_same_host_gets_the_secret(secure, by, echoes):
    def batch(handler):
        action = {"href": f"https://git.test/own/{OLD_ID}"}
        if echoes:
            action["header"] = {"Authorization": handler.headers["authorization"]}
        objects = [{"oid": OLD_ID, "size": len(OLD), "actions": {"download": action}}]
        handler.reply({"objects": objects}, content_type="application/vnd.git-lfs+json")

    secure.routes = {"/own/": lambda handler: handler.reply(OLD), **secure.routes, "/acme/app.git/info/lfs/": batch}
    assert by("secret", f"{CLONE}; sha256sum <old.bin").stdout == f"{OLD_ID}  -\n"
    *_, for_batch, for_object = secure.requests
    assert for_object.headers["authorization"] == for_batch.headers["authorization"]


def test_a_reply_that_cannot_be_sealed_is_withheld(secure, by):
    reply = {"transfer": "tus", "objects": [], "token": OBJECT_TOKEN}
    secure.routes["/acme/app.git/info/lfs/"] = lambda handler: handler.reply(
        reply, content_type="application/vnd.git-lfs+json"
    )
    result = by("secret", f"export GIT_CURL_VERBOSE=1; {CLONE}")
    assert result.returncode != 0
    assert OBJECT_TOKEN not in result.stderr
    assert "offers no basic transfer" in result.stderr


def test_an_object_that_no_batch_has_offered_does_not_reach_the_ssh_server(by, place):
    def packets(*lines):
        return "".join(line if line in ("0000", "0001") else f"{len(line) + 4:04x}{line}" for line in lines)

    script = "sandvault git-ssh -- git@git.test 'git-lfs-transfer acme/app.git upload' 2>&1 >/dev/null"
    with by("transfer", script, start=place.session) as session:
        session.stdin.write(packets("version 1", "0000", f"put-object {NEW_ID}", "size=1", "0001", "x", "0000"))
        session.stdin.flush()
        assert session.stdout.readline() == "sandvault: no batch of this session has offered that object\n"
    assert (HOME / "transfer-log").read_text() == "version 1\n"
