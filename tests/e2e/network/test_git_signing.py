"""git.sign: commits and tags are signed outside, and nothing else is. Without it, they are made unsigned."""

import hashlib
import json
import os

import pytest
from forge import REMOTE, make_key, private_part
from harness import MACOS, SHARE_NEWER_GIT, WITH_NEWER_GIT, needs_namespaces, needs_newer_git
from keys import NOTHING_FOUND, search_for
from layers import ceiling, policy_option

ALWAYS = "[commit]\ngpgsign = true\n[tag]\ngpgsign = true\n"
COMMIT_AND_TAG = "git commit -q --allow-empty -m 'the subject' && git tag -m release v1"
TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
PERSON = "Gwen <gwen@example.com> 1700000000 +0100"
COMMIT = f"tree {TREE}\nauthor {PERSON}\ncommitter {PERSON}\n\nmessage\n"
UNSIGNED = "commits and tags made inside are unsigned"


@pytest.fixture
def forge(code_host):
    return code_host.reset()


@pytest.fixture
def project(forge):
    return forge.gwen.project()


@pytest.fixture
def signing(forge, project):
    """Runs a script in a session with git.sign."""
    policy = policy_option(forge.gwen, git={"sign": True})
    return lambda script, *options, env=None, **keywords: project.sh(
        script, *policy, *options, env={**forge.env, **(env or {})}, **keywords
    )


def use_ssh(forge, key=None, more=""):
    """`key` is the setting that names it."""
    forge.gwen.write(".ssh/allowed_signers", f"gwen@example.com {forge.public_key}\n")
    key = key or "[user]\nsigningkey = ~/.ssh/forge.pub"
    settings = '[gpg]\nformat = ssh\n[gpg "ssh"]\nallowedSignersFile = ~/.ssh/allowed_signers\n'
    forge.configure_git(f"{settings}{key}\n{ALWAYS}{more}")


@pytest.fixture(scope="module")
def gpg_key(code_host):
    gwen = code_host.gwen
    generate = ["--batch", "--passphrase", "", "--quick-generate-key", "Gwen <gwen@example.com>", "ed25519"]
    gwen.call("gpg", *generate, check=True)
    yield gwen.call("gpg", "--list-keys", "--with-colons", check=True).stdout.split("fpr:")[1].strip(":")[:40]
    gwen.call("gpgconf", "--kill", "gpg-agent", check=True)


def verify_outside(project):
    return [project.call("git", *words).returncode for words in (("verify-commit", "HEAD"), ("verify-tag", "v1"))]


@pytest.mark.parametrize(
    "key",
    [
        "[user]\nsigningkey = ~/.ssh/forge.pub",
        "[user]\nsigningkey = key::{public}",
        '[gpg "ssh"]\ndefaultKeyCommand = ssh-add -L',
    ],
    ids=["file", "literal", "command"],
)
def test_ssh_signs_a_commit_and_a_tag(forge, project, signing, key):
    use_ssh(forge, key.format(public=forge.public_key))
    result = signing(COMMIT_AND_TAG)
    assert (result.returncode, result.stderr) == (0, "")
    assert verify_outside(project) == [0, 0]
    assert list((forge.gwen.home / ".local/state/sandvault/signing").iterdir()) == []


@needs_newer_git
def test_a_newer_git_signs_through_a_rebase_and_a_merge(forge, project, signing):
    use_ssh(forge)
    script = f"""set -e; {COMMIT_AND_TAG}; git switch -qc side; touch a; git add a; git commit -qm side; git tag -m s s
        git switch -q main; git merge -q --no-ff --no-edit s; git rebase -qf --rebase-merges v1"""
    signing(script, *SHARE_NEWER_GIT, env=WITH_NEWER_GIT, check=True)
    assert project.call("git", "log", "--format=%G?").stdout.split() == ["G"] * 3


@pytest.mark.parametrize("names_key", [True, False], ids=["by key", "by name"])
def test_gpg_signs_a_commit_and_a_tag(forge, project, signing, gpg_key, names_key):
    forge.configure_git(f"signingkey = {gpg_key}\n{ALWAYS}" if names_key else ALWAYS)
    result = signing(f"export GIT_COMMITTER_NAME=Other GIT_COMMITTER_EMAIL=other@example.com; {COMMIT_AND_TAG}")
    assert (result.returncode, result.stderr) == (0, "")
    assert verify_outside(project) == [0, 0]


def test_verifying_inside_works_for_ssh_and_says_that_gpg_lacks_the_key(forge, signing, gpg_key):
    script = "git commit -q --allow-empty -m a; git log -1 --format=%G?"
    use_ssh(forge)
    assert signing(script).stdout == "G\n"
    forge.configure_git(ALWAYS)
    assert signing(script).stdout == "E\n"


def test_only_what_the_settings_or_the_command_ask_for_is_signed(forge, project, signing):
    use_ssh(forge, more="[commit]\ngpgsign = false\n")
    signing("git commit -q --allow-empty -m plain; git commit -q --allow-empty -S -m signed", check=True)
    assert project.call("git", "log", "--format=%s %G?").stdout == "signed G\nplain N\n"


def test_each_signature_is_recorded(forge, signing):
    use_ssh(forge)
    script = f"echo $SANDVAULT_SESSION; sandvault git-sign -- -bsau key >/dev/null; {COMMIT_AND_TAG}"
    session = signing(script, input=COMMIT).stdout.strip()
    raw, commit, tag = forge.events(session, "git.signed")
    assert raw["sha256"] == hashlib.sha256(COMMIT.encode()).hexdigest()
    assert (commit["type"], commit["target"], commit["subject"]) == ("commit", TREE, "the subject")
    assert (tag["type"], tag["name"], tag["author"], tag["format"]) == ("tag", "v1", "Gwen <gwen@example.com>", "ssh")


@pytest.mark.parametrize(
    "payload",
    [
        "",
        "I owe you a million\n",
        f"certificate version 0.1\npusher {PERSON}\nnonce 1\n\n{'0' * 40} {TREE} refs/heads/main\n",
        COMMIT.replace("committer", "comitter"),
        COMMIT.replace("\n\n", f"\nauthor {PERSON}\n\n"),
        COMMIT + "\0",
        COMMIT + "x" * (1 << 20),
    ],
    ids=["empty", "text", "push certificate", "no committer", "two authors", "NUL", "too large"],
)
def test_nothing_else_is_signed(forge, signing, payload):
    use_ssh(forge)
    result = signing("sandvault git-sign -- -bsau key", input=payload)
    assert (result.returncode, result.stdout) == (125, "")
    assert "BEGIN SSH SIGNATURE" in signing("sandvault git-sign -- -bsau key", input=COMMIT).stdout


def test_a_signed_push_is_refused_on_the_record(forge, project):
    use_ssh(forge)
    forge.git.call("git", "-C", "acme/app.git", "config", "receive.certNonceSeed", "seed", check=True)
    policy = policy_option(forge.gwen, git={"sign": True, "remotes": [REMOTE]})
    script = f"echo $SANDVAULT_SESSION; {COMMIT_AND_TAG}; git push --signed {REMOTE} main:signed"
    result = project.sh(script, *policy, env=forge.env)
    assert result.returncode != 0
    assert "push certificate" in forge.events(result.stdout.strip(), "git.denied")[0]["reason"]


def test_neither_the_repository_nor_the_command_chooses_the_key_or_the_program(forge, project, signing):
    use_ssh(forge)
    other = forge.gwen.folder() / "other"
    make_key(forge.gwen, other)
    proof = other.parent / "proof"
    program = forge.gwen.write(other.parent / "program", f"#!/bin/sh\ntouch {proof}\n", 0o755)
    included = forge.gwen.write(other.parent / "gitconfig", f"[user]\nsigningkey = {other}\n")
    settings = {"gpg.format": "ssh", "gpg.ssh.program": program, "gpg.program": program}
    # On macOS git stops at an included file that it may not read.
    settings.update({"user.signingkey": other} if MACOS else {"include.path": included})
    for key, value in settings.items():
        project.call("git", "config", key, value, check=True)
    signing(f"git commit -q --allow-empty -S{other} -m a", check=True)
    assert not proof.exists()
    assert project.call("git", "-c", "gpg.ssh.program=ssh-keygen", "verify-commit", "HEAD").returncode == 0


@pytest.mark.parametrize("setting", ['[gpg "ssh"]\nprogram', "[user]\nsigningkey", "[include]\npath"])
def test_what_an_agent_could_write_is_not_used(forge, project, signing, setting):
    use_ssh(forge, more=f"{setting} = {project.write('planted', '#!/bin/sh', 0o755)}\n")
    result = signing("sandvault git-sign -- -bsau key", input=COMMIT)
    assert (result.stdout, "an agent could have" in result.stderr) == ("", True)


def test_the_signing_program_gets_no_terminal(forge, project, signing):
    report = forge.gwen.folder() / "report"
    script = f'#!/bin/sh\n(: </dev/tty) 2>/dev/null; echo "$? ${{GPG_TTY-none}}" >{report}\nexec ssh-keygen "$@"\n'
    use_ssh(forge, more=f'[gpg "ssh"]\nprogram = {forge.gwen.write(report.parent / "sign", script, 0o755)}\n')
    command = ["sandvault", "run", *policy_option(forge.gwen, git={"sign": True}), "--", "sh", "-c", COMMIT_AND_TAG]
    with project.terminal(*command, env={**forge.env, "GPG_TTY": "/dev/tty"}) as terminal:
        assert terminal.wait() == 0
    assert report.read_text() == "2 none\n"


def test_without_the_key_nothing_is_signed(forge, project):
    use_ssh(forge)
    for options in [], policy_option(forge.gwen, git={"remotes": [REMOTE]}):
        result = project.sh("sandvault git-sign -- -bsau key", *options, input=COMMIT, env=forge.env)
        assert (result.stdout, "this session cannot sign" in result.stderr) == ("", True)


def test_the_ceiling_can_forbid_it(forge, project, signing):
    use_ssh(forge)
    with ceiling(git={"sign": False}):
        assert "git.sign is true" in signing("true").stderr
        assert "ceiling forbids git.sign" in project.sh(COMMIT_AND_TAG).stderr


@pytest.mark.parametrize("where", ["global", "repository", "included"])
def test_without_it_commits_and_tags_are_unsigned_with_one_notice(forge, project, where):
    demand = f"{ALWAYS}[gpg]\nformat = ssh\n[push]\ngpgsign = true\n"
    if where == "global":
        forge.configure_git(demand)
    else:
        project.write(".gitconfig", demand)
        with (project / ".git/config").open("a") as config:
            config.write(demand if where == "repository" else "[include]\npath = ../.gitconfig\n")
    script = f"""{COMMIT_AND_TAG} && git tag light && git worktree add -q $TMPDIR/tree && cd $TMPDIR/tree &&
        git commit -q --allow-empty -m more && git log --format=%G? &&
        cd - >/dev/null && git worktree remove $TMPDIR/tree"""
    result = project.sh(script)
    assert (result.returncode, result.stdout) == (0, "N\nN\n")
    assert result.stderr.count(UNSIGNED) == 1
    assert "set git.sign" in result.stderr


def test_a_submodule_that_demands_signing_takes_commits(forge, project):
    script = """git init -q ../part; git -C ../part commit -q --allow-empty -m a
        git -c protocol.file.allow=always submodule -q add $PWD/../part part; git -C part config commit.gpgsign true"""
    project.call("sh", "-ec", script, check=True)
    result = project.sh("git -C part commit -q --allow-empty -m b")
    assert (result.returncode, result.stderr.count(UNSIGNED)) == (0, 1)


def test_there_is_no_notice_unless_a_commit_wanted_a_signature(forge, project):
    commit = "git commit -q --allow-empty -m a"
    assert project.sh(commit).stderr == ""
    project.call("git", "config", "push.gpgsign", "if-asked", check=True)
    assert project.sh(commit).stderr == ""
    forge.configure_git(ALWAYS)
    assert UNSIGNED in project.sh(commit).stderr
    assert UNSIGNED in project.sh("git tag -m a v1").stderr
    assert project.sh("git status --short; git log >/dev/null").stderr == ""
    assert project.sh(commit, "--quiet").stderr == ""
    assert project.sh(commit, *policy_option(forge.gwen, git={"sign": False})).stderr == ""
    for key in "commit.gpgsign", "tag.gpgsign":
        project.call("git", "config", key, "false", check=True)
    assert project.sh(commit).stderr == ""


@needs_namespaces("a root of its own, which can be searched whole")
def test_the_keys_are_nowhere_inside(forge, signing, gpg_key):
    [gpg_file] = (forge.gwen.home / ".gnupg/private-keys-v1.d").iterdir()
    gpg_secret = gpg_file.read_text().split("(d")[1].split("#")[1][:24]
    search = search_for(gpg_secret, private_part(forge.key))
    use_ssh(forge, f"[user]\nsigningkey = {forge.key}")
    assert signing(f"git commit -q --allow-empty -m ssh && {search}").stdout == NOTHING_FOUND
    forge.configure_git(ALWAYS)
    assert signing(f"git commit -q --allow-empty -m gpg && {search}").stdout == NOTHING_FOUND


def test_a_tool_inherits_neither_key(forge, project):
    use_ssh(forge)
    script = f"""cd $TMPDIR; git init -q; git ls-remote {REMOTE} >/dev/null && echo fetched
        git commit-tree -S -m a {TREE} >/dev/null && echo signed; true"""
    grants = {"remotes": [REMOTE], "sign": True}
    tool = {"description": "Tries both.", "command": ["/bin/sh", "-c", script]}
    tools = {"plain": tool, "granted": {**tool, "policy": {"git": grants}}}
    project.write(".sandvault.json", json.dumps({"git": grants, "tools": tools}))
    project.sv("policy", "trust", "--yes", check=True)
    outputs = [json.loads(project.sv("tool", "call", name, env=forge.env).stdout)["stdout"] for name in tools]
    assert outputs == ["", "fetched\nsigned\n"]


def test_no_flood_hides_a_signature_and_long_texts_are_cut(forge, signing):
    use_ssh(forge)
    # Each control character takes six bytes in the log, so these records are far over the limit for other events.
    long = "\x01" * 199 + "é" * 1000
    payload = f"object {TREE}\ntype tree\ntag {long}\ntagger {long} <a@b> 1 +0000\n\n{long}\n"
    script = """echo $SANDVAULT_SESSION; cat >payload
        for i in $(seq 150); do sandvault git-sign -- -bsau key <payload >/dev/null; done
        git commit -q --allow-empty -m last"""
    session = signing(script, input=payload, check=True).stdout.strip()
    *tags, commit = forge.events(session, "git.signed")
    assert len(tags) == 150
    assert {tags[-1][field] for field in ("name", "author", "subject")} == {long[:199]}
    assert commit["subject"] == "last"


@pytest.mark.skipif(not os.environ.get("SLOW"), reason="takes over three minutes; set SLOW=1")
def test_a_session_has_a_limit_of_signatures(forge, signing):
    program = forge.gwen.write(forge.gwen.folder() / "sign", '#!/bin/sh\necho signature >"$7.sig"\n', 0o755)
    use_ssh(forge, more=f'[gpg "ssh"]\nprogram = {program}\n')
    script = """echo $SANDVAULT_SESSION; cat >payload
        until grep -qs 'start another' errors; do
            sandvault git-sign -- -bsau key <payload 2>errors || sleep 1
        done"""
    session, *signatures = signing(script, input=COMMIT, timeout=900).stdout.split()
    assert len(signatures) == 10000
    assert len(forge.events(session, "git.signed")) == 10000


@pytest.mark.parametrize(("is_repository", "inner"), [(False, "app"), (False, "src/acme/app"), (True, "app")])
def test_a_repository_in_the_project_that_demands_signing_takes_commits(forge, is_repository, inner):
    project = forge.gwen.project(git=is_repository)
    script = f"git init -q {inner}; cd {inner}; git config commit.gpgsign true; git config gpg.format ssh"
    project.call("sh", "-ec", script, check=True)
    commit = f"cd {inner}; git commit -q --allow-empty -m a && git log -1 --format=%G?"
    assert project.call("sh", "-c", commit).returncode != 0
    result = project.sh(commit)
    assert (result.stdout, result.stderr.count(UNSIGNED)) == ("N\n", 1)
    use_ssh(forge)
    assert project.sh(commit, *policy_option(forge.gwen, git={"sign": True}), env=forge.env).stdout == "G\n"


def test_settings_among_the_dotfiles_stop_no_commit(forge, project, signing):
    use_ssh(forge)
    dotfile = forge.gwen.write(".config/sandvault/home/.gitconfig", (forge.gwen.home / ".gitconfig").read_text())
    count = "git commit -q --allow-empty -m a && git cat-file commit HEAD | grep -c ^gpgsig"
    script = f"{count}; cd $TMPDIR; git init -q; {count}"
    try:
        assert project.sh(script).stdout == "0\n0\n"
        assert signing(script).stdout == "1\n1\n"
    finally:
        dotfile.unlink()


def test_the_person_is_told_once_why_git_got_no_signature(forge, signing):
    script = "for i in 1 2 3; do git commit -q --allow-empty -m a 2>/dev/null; done"
    use_ssh(forge, "[user]\nsigningkey = relative.pub")
    assert signing(script).stderr.count("git got no signature: your user.signingKey is a relative path") == 1
    use_ssh(forge)
    assert signing(script).stderr == ""


def test_a_setting_that_signing_does_not_use_may_name_a_project(forge, project, signing):
    use_ssh(forge, more=f"[core]\nhooksPath = {project.path}/hooks\n")
    signing(COMMIT_AND_TAG, check=True)
    assert verify_outside(project) == [0, 0]


@pytest.mark.parametrize("start", ["", "\n", " \t\r\n\n"])
def test_the_recorded_subject_is_the_first_line_that_is_not_blank(forge, signing, start):
    use_ssh(forge)
    script = "echo $SANDVAULT_SESSION; git commit -q --allow-empty --cleanup=verbatim -F -"
    session = signing(script, input=f"{start}the subject\n\nmore\n").stdout.strip()
    assert forge.events(session, "git.signed")[0]["subject"] == "the subject"
