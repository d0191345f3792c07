"""git.remotes: git inside reaches a listed repository by the person's own ssh, which runs outside."""

import json

import pytest
from forge import OTHER_PORT, REMOTE, private_part
from harness import needs_namespaces, processes_of, same_on_macos, wait_for
from keys import NOTHING_FOUND, search_for
from layers import ceiling, policy_option
from origins import PUBLIC

CLONE = f"cd $TMPDIR; git clone -q {REMOTE} app; cd app"


@pytest.fixture
def forge(code_host):
    return code_host.reset()


@pytest.fixture(scope="module")
def place(code_host):
    return code_host.gwen.project()


@pytest.fixture
def listed(forge, place):
    """Runs a script in a session that lists the remotes."""

    def run(script, *options, remotes=(REMOTE,), start=place.sh, env=None, **keys):
        policy = policy_option(forge.gwen, git={"remotes": list(remotes)}, **keys)
        return start(script, *policy, *options, env={**forge.env, **(env or {})})

    return run


def reached(listed, *urls, **keywords):
    script = f"for url in {' '.join(urls)}; do git ls-remote $url >/dev/null && echo $url; done"
    return listed(script, **keywords).stdout.split()


def test_a_clone_passes_in_version_2_and_is_recorded(forge, listed):
    result = listed(f"echo $SANDVAULT_SESSION; {CLONE}; git log --format=%s; git push -q")
    session, subject = result.stdout.split()
    assert (result.returncode, result.stderr, subject) == (0, "", "first")
    assert forge.logins() == [
        ["git-upload-pack 'acme/app.git'", "version=2", "", ""],
        ["git-receive-pack 'acme/app.git'", "", "", ""],
    ]
    logged = [(row["program"], row["repository"]) for row in forge.events(session, "git.ssh")]
    assert logged == [("git-upload-pack", "git.test/acme/app.git"), ("git-receive-pack", "git.test/acme/app.git")]


@same_on_macos
def test_a_large_repository_comes_whole_to_a_slow_reader(forge, listed):
    script = """cd seed; head -c 30000000 /dev/urandom >big; git add big
        git -c user.name=a -c user.email=a@b commit -qm big
        git push -q ../acme/app.git main; git hash-object big"""
    digest = forge.git.call("sh", "-ec", script, check=True).stdout
    slowly = "GIT_SSH_COMMAND='f() { sandvault git-ssh -- \"$@\" | { sleep 0.3; cat; }; }; f'"
    assert listed(f"export {slowly}; {CLONE}; git hash-object big").stdout == digest


def test_every_spelling_of_a_listed_remote_matches(forge, listed):
    forge.gwen.write(".ssh/config", "Include more\n")
    forge.gwen.write(".ssh/more", "Host work\n  HostName git.test\n  User git\n")
    spellings = [
        REMOTE,
        "git@git.test:acme/app",
        "git@GIT.test:/acme/app.git/",
        "ssh://git@git.test/acme/app.git",
        "ssh://git@git.test:22/acme/app",
        "work:acme/app",
    ]
    assert reached(listed, *spellings) == spellings
    assert reached(listed, *spellings, remotes=["work:acme/app.git"]) == spellings
    assert {login[0] for login in forge.logins()} == {"git-upload-pack 'acme/app.git'"}


def test_another_repository_user_port_or_host_does_not(forge, listed):
    other_port = f"ssh://git@git.test:{OTHER_PORT}/acme/app.git"
    others = ["git@git.test:acme/other.git", "git@git.test:acme/app.git/../other.git", "root@git.test:acme/app.git"]
    others += [other_port, "git@web.test:acme/app.git"]
    assert reached(listed, *others, REMOTE) == [REMOTE]
    assert len(forge.logins()) == 1
    assert reached(listed, REMOTE, other_port, remotes=[other_port]) == [other_port]


def test_a_refusal_names_the_key(listed):
    result = listed("git ls-remote git@git.test:acme/other.git")
    assert result.returncode == 128
    assert "git@git.test:acme/other.git is not in git.remotes" in result.stderr


@pytest.mark.parametrize("remotes", [[], [REMOTE]], ids=["no remotes", "another remote"])
def test_an_unlisted_remote_is_reached_with_the_accounts_own_key(forge, listed, remotes):
    project = forge.gwen.project()
    own = project.sh("ssh-keygen -q -t ed25519 -N '' -f ~/own; cat ~/own.pub", check=True).stdout
    forge.git.write(".ssh/authorized_keys", own)
    script = """git config --global core.sshCommand "ssh -i ~/own -o StrictHostKeyChecking=no -o LogLevel=error"
        git ls-remote git@git.test:acme/other.git main"""
    result = listed(script, "--allow", "git.test:22", remotes=remotes, start=project.sh)
    assert (result.stdout.split()[1:], result.stderr) == (["refs/heads/main"], "")


def test_a_repositorys_own_ssh_command_does_not_get_in_the_way(forge, listed):
    project = forge.gwen.project()
    project.call("git", "config", "core.sshCommand", "ssh -i ~/.ssh/missing", check=True)
    assert reached(listed, REMOTE, start=project.sh) == [REMOTE]


def test_a_push_waits_for_approval(forge, listed, place):
    script = f"""{CLONE}; head -c 3000000 /dev/urandom >big; git add .; git tag v1
        for subject in refused approved also; do
            git commit -q --allow-empty -m $subject; git rev-parse origin/main HEAD | cut -c -12 | xargs
            git push -q origin main v1 2>../errors; echo $? $(cat ../errors); read _
        done"""
    with listed(script, start=place.session) as session:
        old, new = session.stdout.readline().split()
        text = forge.answer("deny")
        changes = f"update refs/heads/main from {old} to {new}, create refs/tags/v1 at {old}"
        assert text == f"push to git.test/acme/app.git: {changes}"
        status, _, errors = session.stdout.readline().partition(" ")
        assert status != "0"
        assert "the push was not approved: the person said no" in errors
        print(file=session.stdin, flush=True)
        forge.question()
        assert forge.subject() == "first"
        approved = forge.answer("approve", "--for", "10m")
        session.stdout.readline()
        assert (session.stdout.readline(), forge.subject()) == ("0\n", "approved")
        print(file=session.stdin, flush=True)
        session.stdout.readline()
        assert (session.stdout.readline(), forge.subject()) == ("0\n", "also")
    pushes = [row["text"] for row in forge.events(session.id, "git.push")]
    assert (len(pushes), pushes[0]) == (2, approved)
    [denial] = forge.events(session.id, "git.denied")
    assert (denial["request"], denial["repository"]) == ("git-receive-pack", "git.test/acme/app.git")


def test_a_plain_yes_covers_one_push_and_a_lasting_one_one_repository(forge, listed, place):
    script = f"""{CLONE}; git push -q origin main:a; git push -q origin main:b
        git push -q git@git.test:acme/other.git main:c; echo $?"""
    with listed(script, remotes=[REMOTE, "git@git.test:acme/other.git"], start=place.session) as session:
        assert "refs/heads/a" in forge.answer("approve")
        assert "refs/heads/b" in forge.answer("approve", "--for", "10m")
        assert "push to git.test/acme/other.git" in forge.answer("approve")
        assert session.stdout.readline() == "0\n"


@same_on_macos
def test_no_flood_hides_a_push(forge, listed, place):
    # Their records are well over the log's limit for other events.
    script = f"""{CLONE}; name=$(printf %0200d 0)
        for i in $(seq 90); do git push -q origin $(seq -f main:refs/heads/$i/%g$name 15) || exit; done; echo done"""
    with listed(script, start=place.session) as session:
        forge.answer("approve", "--for", "10m")
        assert session.stdout.readline() == "done\n"
    assert len(forge.events(session.id, "git.push")) == 90


def test_a_push_that_is_given_up_leaves_no_question_and_no_ssh(forge, listed, place):
    def running_ssh():
        return [row for row in processes_of(forge.gwen.uid) if "git-receive-pack" in row[3] or "git-bridge" in row[3]]

    with listed(f"{CLONE}; git push -q origin main:a", start=place.session):
        forge.question()
        assert running_ssh()
    wait_for(lambda: not running_ssh(), "the end of ssh")
    assert forge.gwen.json("approvals") == []


def test_a_push_that_is_not_a_plain_list_of_refs_is_refused(forge, listed):
    receive = "sandvault git-ssh -- git@git.test \"git-receive-pack 'acme/app.git'\" >/dev/null"
    assert listed(f"printf 0000 | {receive}").returncode == 0
    result = listed(f"printf '000epush-cert\\n' | {receive}")
    assert result.returncode == 125
    assert result.stderr == "sandvault: the push does not start with a plain, unsigned list of refs\n"


def test_nothing_of_the_agents_reaches_the_ssh_outside(forge, listed):
    seen = forge.gwen.folder()
    config = f'Match exec "touch {seen}/%h"\nHost *\n  ForwardAgent yes\n  SendEnv PLANTED\n'
    forge.gwen.write(".ssh/config", config)
    script = f"""export PLANTED=1 GIT_PROTOCOL=version=2:planted
        echo 0000 |
            sandvault git-ssh -- -A -oProxyCommand='touch {seen}/proxy' git@git.test "git-upload-pack 'acme/app'"
        git ls-remote git@chosen.test:acme/app.git
        sandvault git-ssh -- git@git.test id; git archive --remote {REMOTE} main
        git ls-remote --upload-pack 'id; git-upload-pack' {REMOTE}"""
    listed(script)
    assert forge.logins() == [["git-upload-pack 'acme/app.git'", "version=2", "", ""]]
    assert [path.name for path in seen.iterdir()] == ["git.test"]


def test_the_persons_agent_known_hosts_and_ssh_command_apply(forge, listed):
    no_agent = {"SSH_AUTH_SOCK": None}
    assert "Permission denied" in listed(f"git ls-remote {REMOTE}", env=no_agent).stderr
    forge.configure_git(f"[core]\nsshCommand = ssh -i {forge.key}\n")
    assert reached(listed, REMOTE, env=no_agent) == [REMOTE]
    forge.gwen.write(".ssh/known_hosts", "")
    assert "Host key verification failed" in listed(f"git ls-remote {REMOTE}").stderr


def test_an_ssh_configuration_that_an_agent_could_write_is_not_used(forge, listed, place):
    forge.gwen.write(".ssh/config", f"Include {place.write('ssh_config', '')}\n")
    assert "which an agent could have written" in listed(f"git ls-remote {REMOTE}").stderr
    assert forge.logins() == []


@pytest.mark.parametrize(
    ("options", "keys", "reason"),
    [
        (["--offline"], {}, "offline"),
        ([], {"network": {"deny": ["git.test"]}}, "network.deny"),
        ([], {"network": {"deny": ["work"]}}, "network.deny"),
    ],
    ids=["offline", "denied", "alias denied"],
)
def test_the_network_rules_hold(forge, listed, options, keys, reason):
    forge.gwen.write(".ssh/config", "Host work\n  HostName git.test\n  User git\n")
    script = "echo $SANDVAULT_SESSION; git ls-remote work:acme/app.git"
    result = listed(script, *options, remotes=["work:acme/app.git"], **keys)
    assert reason in result.stderr
    assert forge.logins() == []
    assert reason in forge.events(result.stdout.strip(), "git.denied")[0]["reason"]
    assert listed(script, remotes=["work:acme/app.git"]).returncode == 0


def test_the_ceiling_caps_the_list_and_the_host(forge, listed):
    with ceiling(git={"remotes": ["ssh://git@git.test/acme/app"]}):
        assert reached(listed, REMOTE) == [REMOTE]
        refused = listed("true", remotes=["git@git.test:acme/other.git"])
        assert (refused.returncode, "above the administrator's ceiling" in refused.stderr) == (125, True)
    with ceiling(network={"allow": ["git.test"]}):
        assert "git.test:22 is above the administrator's ceiling" in listed(f"git ls-remote {REMOTE}").stderr
    with ceiling(network={"allow": ["git.test:22"]}):
        assert reached(listed, REMOTE) == [REMOTE]


def test_a_projects_file_needs_trust_for_either_key(forge):
    project = forge.gwen.project()
    project.write(".sandvault.json", json.dumps({"git": {"remotes": [REMOTE], "sign": True}}))
    assert project.sh(f"git ls-remote {REMOTE}", env=forge.env).returncode == 128
    assert "git.sign " not in project.sv("policy", "show", check=True).stdout
    project.sv("policy", "trust", "--yes", check=True)
    assert project.sh(f"git ls-remote {REMOTE}", env=forge.env).returncode == 0
    assert "git.sign " in project.sv("policy", "show", check=True).stdout


@pytest.mark.parametrize(
    "entry", ["https://git.test/a.git", "git.test", "-oX=y:a", "git@git.test:a/*", "h:a b", "h:-a"]
)
def test_a_malformed_entry_stops_the_session(listed, entry):
    result = listed("true", remotes=[entry])
    assert (result.returncode, "git.remotes" in result.stderr) == (125, True)


def test_why_knows_a_remote(forge, place):
    policy = policy_option(forge.gwen, git={"remotes": [REMOTE]})
    assert place.json("why", *policy, "ssh://git@git.test/acme/app")["rule"] == REMOTE
    unlisted = place.sv("why", *policy, "git@git.test:acme/other.git")
    assert (unlisted.returncode, "not in git.remotes" in unlisted.stdout) == (1, True)
    assert "offline" in place.sv("why", *policy, "--offline", REMOTE).stdout


@needs_namespaces("a root of its own, which can be searched whole")
def test_neither_the_key_nor_the_agent_nor_the_host_is_within_reach(forge, listed):
    script = f"""{CLONE}; git log --format=%s; ssh-add -l >/dev/null 2>&1 || echo no agent
        ssh -o BatchMode=yes git@{PUBLIC} true 2>/dev/null || echo no host
        {search_for(private_part(forge.key))}"""
    assert listed(script).stdout == "first\nno agent\nno host\n" + NOTHING_FOUND


def test_it_works_in_an_overlay_and_for_exec_in_a_detached_session(forge, listed):
    project = forge.gwen.project()
    assert listed(f"git ls-remote {REMOTE}", "--overlay", start=project.sh).returncode == 0
    session = listed("sleep 600", "--detach", start=project.sh).stdout.strip()
    try:
        assert "refs/heads/main" in project.sv("exec", session, "--", "git", "ls-remote", REMOTE).stdout
    finally:
        project.sv("stop", session, check=True)


NAMING_A_PROGRAM = {
    "proxy": ("ssh -F ~/.ssh/work", "ProxyCommand {}"),
    "match": ('ssh -4F"$HOME/.ssh/work"', "Match exec {}"),
    "jump": ("ssh -F ~/.ssh/work", "Host git.test\nProxyJump hop\nHost hop\nProxyCommand {}"),
    "wrapper": ("~/.ssh/wrapper", "ProxyCommand {}"),
}


@pytest.mark.parametrize(("command", "settings"), NAMING_A_PROGRAM.values(), ids=NAMING_A_PROGRAM)
def test_a_configuration_that_the_command_names_runs_no_program_of_an_agents(forge, listed, place, command, settings):
    proof = forge.gwen.folder() / "proof"
    script = f"#!/bin/sh\ntouch {proof}\n"
    forge.gwen.write(".ssh/wrapper", '#!/bin/sh\nexec ssh -F ~/.ssh/work "$@"\n', 0o755)
    forge.gwen.call("git", "config", "--global", "core.sshCommand", command, check=True)
    forge.gwen.write(".ssh/work", settings.format(place.write("program", script, 0o755)))
    assert "an agent could have" in listed(f"git ls-remote {REMOTE}").stderr
    assert not proof.exists()
    forge.gwen.write(".ssh/work", settings.format(forge.gwen.write(".ssh/program", script, 0o755)))
    listed(f"git ls-remote {REMOTE}")
    assert proof.exists()


def test_a_configuration_that_the_command_names_has_its_aliases_followed(forge, listed):
    forge.gwen.write(".ssh/work", "Host work\nHostName git.test\nUser git\n")
    forge.configure_git("[core]\nsshCommand = ssh -F ~/.ssh/work\n")
    assert reached(listed, "work:acme/app") == ["work:acme/app"]
    forge.configure_git("[core]\nsshCommand = ssh -F /dev/null\n")
    assert reached(listed, "work:acme/app", REMOTE) == [REMOTE]


def test_an_ssh_command_that_an_agent_could_write_is_not_run(forge, listed, place):
    script = '#!/bin/sh\nexec ssh "$@"\n'
    forge.configure_git(f"[core]\nsshCommand = {place.write('ssh', script, 0o755)}\n")
    assert reached(listed, REMOTE) == []
    own = forge.gwen.write(".ssh/wrapper", script, 0o755)
    forge.configure_git(f"[core]\nsshCommand = {own}\nhooksPath = {place.path}/hooks\n")
    assert reached(listed, REMOTE) == [REMOTE]


@pytest.mark.parametrize("remotes", [[], [REMOTE]], ids=["no remotes", "another remote"])
def test_a_simple_program_in_git_ssh_gets_no_options(forge, listed, remotes):
    project = forge.gwen.project()
    project.write("simple", '#!/bin/sh\n[ "$1" = somehost ] && exec sh -c "$2"\n', 0o755)
    script = "export GIT_SSH=$PWD/simple; git ls-remote somehost:$PWD"
    assert listed(script, remotes=remotes, start=project.sh).returncode == 0
    result = listed(f"export GIT_SSH=$PWD/simple; git ls-remote {REMOTE}", remotes=remotes, start=project.sh)
    assert (result.returncode == 0) == bool(remotes)


def test_with_no_remotes_git_has_no_ssh_command_of_ours(listed):
    script = "git config core.sshCommand; printenv GIT_SSH_COMMAND"
    assert listed(script, remotes=[]).stdout == ""
    assert "git-ssh" in listed(script).stdout
